/* Nothing from the archive is ever written under its own name, and an entry counts only if it is a regular
 * file that was asked for. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "run_private.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define BLOCK_BYTES 65536
#define TOO_LARGE "they are larger than the limit of 2 GiB"

bool vr_bundle_fall_short(VrBundle *bundle, const char *cause)
{
    if (!bundle->shortfall)
        bundle->shortfall = g_strdup(cause);
    return false;
}

/* Counts what comes out, since a sparse file is larger than its archive. */
static bool copy_content(VrBundle *bundle, struct archive *tar, int64_t room, int64_t *size)
{
    char bytes[BLOCK_BYTES];
    la_ssize_t count;
    for (*size = 0; (count = archive_read_data(tar, bytes, sizeof bytes)) > 0 && !bundle->cancelled;
         *size += count) {
        if (*size + count > room)
            return vr_bundle_fall_short(bundle, TOO_LARGE);
        if (!vr_write_all(bundle->file, bytes, (size_t)count))
            return vr_bundle_fall_short(bundle, g_strerror(errno));
    }
    return count == 0 || vr_bundle_fall_short(bundle, "the node's archive of them was cut short");
}

static const char *without_dot(const char *name)
{
    return name && g_str_has_prefix(name, "./") ? name + 2 : name ?: "";
}

static void take_entries(VrBundle *bundle, struct archive *tar, json_t *taken)
{
    struct archive_entry *entry;
    int64_t room = VR_BUNDLE_MAX_BYTES;
    for (int status; !bundle->cancelled && ((status = archive_read_next_header(tar, &entry)) == ARCHIVE_OK ||
                                            status == ARCHIVE_WARN);) {
        const char *path = without_dot(archive_entry_pathname(entry) ?: archive_entry_pathname_utf8(entry));
        const char *twin = archive_entry_hardlink(entry) ?: archive_entry_hardlink_utf8(entry);
        const json_t *earlier = json_object_get(taken, without_dot(twin));
        if (!json_object_get(bundle->wanted, path) || json_object_get(taken, path) ||
            (twin ? !earlier : archive_entry_filetype(entry) != AE_IFREG))
            continue;
        int64_t offset = earlier ? vr_json_int(earlier, "offset") : bundle->length,
                size = vr_json_int(earlier, "size");
        if (!earlier && !copy_content(bundle, tar, room, &size))
            return;
        /* A hard link is stored once, but is read and downloaded like any other file. */
        if ((room -= size) < 0) {
            vr_bundle_fall_short(bundle, TOO_LARGE);
            return;
        }
        bundle->length += earlier ? 0 : size;
        json_object_set_new(taken, path,
                            json_pack("{ss sI sI sb}", "path", path, "size", (json_int_t)size, "offset",
                                      (json_int_t)offset, "executable",
                                      (archive_entry_perm(entry) & 0100) != 0));
    }
}

void vr_bundle_make(VrBundle *bundle)
{
    json_auto_t *taken = json_object();
    struct archive *tar = archive_read_new();
    archive_read_support_format_tar(tar);
    archive_read_set_options(tar, "tar:read_concatenated_archives");
    if (lseek(bundle->archive, 0, SEEK_SET) == 0 &&
        archive_read_open_fd(tar, bundle->archive, BLOCK_BYTES) == ARCHIVE_OK)
        take_entries(bundle, tar, taken);
    archive_read_free(tar);

    const char *path;
    json_t *is_report;
    json_object_foreach (bundle->wanted, path, is_report) {
        if (json_array_append(bundle->index, json_object_get(taken, path)) < 0 && !bundle->shortfall)
            bundle->shortfall = g_strdup_printf("the node could not read %s", path);
    }
    void *content =
        bundle->length ? mmap(NULL, (size_t)bundle->length, PROT_READ, MAP_SHARED, bundle->file, 0) : "";
    if (content == MAP_FAILED) {
        vr_bundle_fall_short(bundle, g_strerror(errno));
        return;
    }
    vr_bundle_read_reports(bundle, content);
    if (bundle->length)
        munmap(content, (size_t)bundle->length);
}

/* The one reader of what users upload. */
#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "cache.h"
#include "varroa/base/text.h"

#define MAX_WINDOW_LOG 23 /* zstd would let a sender ask for 128 MiB of memory */

typedef struct {
    struct archive *archive;
    int fd;
    off_t offset;
    const atomic_bool *cancelled;
    GError *error;
    ZSTD_DCtx *zstd; /* NULL for gzip, which libarchive undoes */
    ZSTD_inBuffer compressed;

    VrCachedLayer *layer;
    unsigned depth;
    const GPtrArray *base;
    VrUploadIndex *index;
    VrUploadHash *hash;
    char block[VR_UPLOAD_BLOCK_BYTES], expanded[VR_UPLOAD_BLOCK_BYTES], content[VR_UPLOAD_BLOCK_BYTES];
} Unpacker;

static ssize_t read_upload(Unpacker *unpacker)
{
    ssize_t count =
        TEMP_FAILURE_RETRY(pread(unpacker->fd, unpacker->block, sizeof unpacker->block, unpacker->offset));
    if (count < 0)
        vr_fail_errno(&unpacker->error, "cannot read the upload");
    else
        unpacker->offset += count;
    return count;
}

static ssize_t expand(Unpacker *unpacker)
{
    ZSTD_outBuffer out = {unpacker->expanded, sizeof unpacker->expanded};
    for (;;) {
        size_t status = ZSTD_decompressStream(unpacker->zstd, &out, &unpacker->compressed);
        if (ZSTD_isError(status)) {
            archive_set_error(unpacker->archive, -1, "%s", ZSTD_getErrorName(status));
            return -1;
        }
        if (out.pos > 0)
            return (ssize_t)out.pos;
        if (unpacker->compressed.pos < unpacker->compressed.size)
            continue;
        ssize_t count = read_upload(unpacker);
        if (count == 0 && status != 0)
            archive_set_error(unpacker->archive, -1, "it ends early");
        if (count <= 0)
            return status == 0 ? count : -1;
        unpacker->compressed = (ZSTD_inBuffer){unpacker->block, (size_t)count};
    }
}

static la_ssize_t read_block(struct archive *archive, void *data, const void **block)
{
    Unpacker *unpacker = data;
    *block = unpacker->zstd ? unpacker->expanded : unpacker->block;
    if (unpacker->error || !vr_check_not_cancelled(unpacker->cancelled, &unpacker->error))
        return -1;
    /* What libarchive skips is counted nowhere else. Headers may take as much as content. */
    if (unpacker->offset > VR_UPLOAD_MAX_BYTES || archive_filter_bytes(archive, 0) > 2 * VR_TREE_MAX_BYTES) {
        vr_fail(&unpacker->error, VR_ERROR_TOO_LARGE,
                "the upload is larger than the limit of %d GiB, or %d GiB unpacked",
                (int)(VR_UPLOAD_MAX_BYTES >> 30), (int)(VR_TREE_MAX_BYTES >> 30));
        return -1;
    }
    return unpacker->zstd ? expand(unpacker) : read_upload(unpacker);
}

static bool unreadable(const Unpacker *unpacker, GError **error)
{
    if (unpacker->error)
        return vr_fail(error, unpacker->error->code, "%s", unpacker->error->message);
    g_autofree char *why = vr_text_printable(archive_error_string(unpacker->archive) ?: "", -1, 200);
    return vr_fail(error, VR_ERROR_INVALID, "the upload is not a whole %s tar%s%s",
                   unpacker->zstd ? "zstd" : "gzipped", *why ? ": " : "", why);
}

static bool store(Unpacker *unpacker, const void *bytes, size_t length, GError **error)
{
    EVP_DigestUpdate(unpacker->hash, bytes, length);
    return vr_check_not_cancelled(unpacker->cancelled, error) &&
           vr_cached_layer_append(unpacker->layer, bytes, length, error);
}

static bool store_file(Unpacker *unpacker, const VrUploadEntry *entry, GError **error)
{
    for (int64_t left = entry->size; left > 0;) {
        ssize_t count = archive_read_data(unpacker->archive, unpacker->content,
                                          (size_t)MIN((int64_t)sizeof unpacker->content, left));
        if (count <= 0)
            return unreadable(unpacker, error);
        if (!store(unpacker, unpacker->content, (size_t)count, error))
            return false;
        left -= count;
    }
    return true;
}

static bool take_content(Unpacker *unpacker, struct archive_entry *header, VrUploadEntry *entry,
                         GError **error)
{
    const char *target = S_ISLNK(entry->mode) ? archive_entry_symlink(header) ?: "" : NULL;
    if (target && (!*target || strlen(target) >= PATH_MAX))
        return vr_upload_refuse(entry->path, "is a link whose target is empty or too long", error);
    entry->size = target ? (int64_t)strlen(target) : archive_entry_size(header);
    entry->layer = unpacker->depth;
    entry->offset = unpacker->layer->size;
    if (!vr_tree_size_add(&(VrTreeSize){.bytes = entry->offset}, entry->size, error) ||
        !vr_cached_layer_reserve(unpacker->layer, entry->size, error))
        return false;
    if (target ? !store(unpacker, target, (size_t)entry->size, error) : !store_file(unpacker, entry, error))
        return false;
    vr_upload_hash_finish(unpacker->hash, entry->id);
    return true;
}

static bool take_from_base(const Unpacker *unpacker, struct archive_entry *header, VrUploadEntry *entry,
                           GError **error)
{
    if (unpacker->depth == 0)
        return vr_upload_refuse(entry->path, "is a hard link; pack the upload with tar --hard-dereference",
                                error);
    const VrUploadEntry *source = vr_upload_view_find(unpacker->base, archive_entry_hardlink(header));
    if (!source || !S_ISREG(source->mode))
        return vr_upload_refuse(entry->path, "is a hard link to something that is no file of the base",
                                error);
    VrUploadEntry copy = *source;
    copy.path = entry->path;
    copy.mtime = entry->mtime;
    copy.mode = vr_upload_mode_of(S_IFREG | archive_entry_perm(header));
    *entry = copy;
    return true;
}

static bool describe(Unpacker *unpacker, struct archive_entry *header, VrUploadEntry *entry, GError **error)
{
    if (archive_entry_hardlink(header))
        return take_from_base(unpacker, header, entry, error);
    if (S_ISREG(entry->mode) || S_ISLNK(entry->mode))
        return take_content(unpacker, header, entry, error);
    return S_ISDIR(entry->mode) || (entry->mode == VR_UPLOAD_REMOVED && unpacker->depth > 0) ||
           vr_upload_refuse(entry->path, "is not a file, a directory or a symbolic link", error);
}

static bool take_entry(Unpacker *unpacker, struct archive_entry *header, GError **error)
{
    const char *name = archive_entry_pathname(header) ?: "";
    while (g_str_has_prefix(name, "./"))
        name += 2;
    g_autofree char *path = g_strndup(name, strlen(name) - g_str_has_suffix(name, "/"));
    VrUploadEntry entry = {.path = path,
                           .mode = vr_upload_mode_of(archive_entry_mode(header)),
                           .mtime = MAX(archive_entry_mtime(header), 0)};
    if (S_ISDIR(entry.mode) && (!*name || vr_str_equal(name, ".")))
        return true;
    return describe(unpacker, header, &entry, error) && vr_upload_index_add(unpacker->index, &entry, error);
}

static bool take_entries(Unpacker *unpacker, GError **error)
{
    /* Exactly one compression: each further one could multiply the work by a thousand. */
    if (archive_read_open(unpacker->archive, unpacker, NULL, read_block, NULL) != ARCHIVE_OK ||
        archive_filter_count(unpacker->archive) != (unpacker->zstd ? 1 : 2))
        return unreadable(unpacker, error);
    for (;;) {
        struct archive_entry *header;
        int status = archive_read_next_header(unpacker->archive, &header);
        if (status == ARCHIVE_EOF)
            return vr_upload_index_sort(unpacker->index, error);
        /* A pax name outside ASCII gives a warning in the C locale, and keeps its bytes. */
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return unreadable(unpacker, error);
        if (!take_entry(unpacker, header, error))
            return false;
    }
}

static bool is_zstd(int upload)
{
    guint32 magic = 0;
    return pread(upload, &magic, sizeof magic, 0) == sizeof magic &&
           GUINT32_FROM_LE(magic) == ZSTD_MAGICNUMBER;
}

VrUploadIndex *vr_upload_unpack(int upload, VrCachedLayer *layer, unsigned depth, const GPtrArray *base,
                                const atomic_bool *cancelled, GError **error)
{
    g_autoptr(VrUploadIndex) index = vr_upload_index_new();
    g_autoptr(VrUploadHash) hash = vr_upload_hash_new();
    g_autofree Unpacker *unpacker = g_new0(Unpacker, 1);
    unpacker->archive = archive_read_new();
    unpacker->fd = upload;
    unpacker->cancelled = cancelled;
    unpacker->layer = layer;
    unpacker->depth = depth;
    unpacker->base = base;
    unpacker->index = index;
    unpacker->hash = hash;
    if (is_zstd(upload)) {
        unpacker->zstd = ZSTD_createDCtx();
        ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    } else {
        archive_read_support_filter_gzip(unpacker->archive);
    }
    archive_read_support_format_tar(unpacker->archive);
    bool taken = take_entries(unpacker, error);
    archive_read_free(unpacker->archive);
    ZSTD_freeDCtx(unpacker->zstd);
    g_clear_error(&unpacker->error);
    return taken ? g_steal_pointer(&index) : NULL;
}

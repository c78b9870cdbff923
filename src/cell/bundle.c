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
#include "varroa/report/report.h"

#define BLOCK_BYTES 65536
#define MAX_FILE_NOTES 20
#define MAX_SHOWN_FAILURES 20
#define MAX_WHY_BYTES 400
#define MAX_PARSED_BYTES (INT64_C(512) << 20) /* of all the reports of a run */
#define TOO_LARGE "they are larger than the limit of 2 GiB"

G_GNUC_PRINTF(2, 3) static void note(VrBundle *bundle, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_ptr_array_add(bundle->notes, g_strdup_vprintf(format, values));
    va_end(values);
}

static bool fall_short(VrBundle *bundle, const char *cause)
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
            return fall_short(bundle, TOO_LARGE);
        if (!vr_write_all(bundle->file, bytes, (size_t)count))
            return fall_short(bundle, g_strerror(errno));
    }
    return count == 0 || fall_short(bundle, "the node's archive of them was cut short");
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
            fall_short(bundle, TOO_LARGE);
            return;
        }
        bundle->length += earlier ? 0 : size;
        json_object_set_new(taken, path,
                            json_pack("{ss sI sI sb}", "path", path, "size", (json_int_t)size, "offset",
                                      (json_int_t)offset, "executable",
                                      (archive_entry_perm(entry) & 0100) != 0));
    }
}

static char *scrub(void *masker, const char *text)
{
    return vr_masker_scrub(masker, text);
}

/* Some tools' message only counts the assertions that failed, and the reason is in a few lines of details. */
static char *why_it_failed(const json_t *test)
{
    const char *message = vr_json_text(test, "message"), *details = vr_json_text(test, "details");
    bool details_help = strlen(message) + strlen(details) < MAX_WHY_BYTES && !strstr(details, message) &&
                        !strchr(message, '\n');
    g_autofree char *whole = g_strconcat(message, details_help ? " " : NULL, details, NULL);
    return vr_text_printable(whole, -1, MAX_WHY_BYTES);
}

static void note_results(VrBundle *bundle, unsigned report_count)
{
    const json_t *tests = json_object_get(bundle->report, "tests");
    int64_t failed = vr_json_int(tests, "failed"), findings = vr_json_int(bundle->report, "findings.total");
    int64_t passed = vr_json_int(tests, "passed"), skipped = vr_json_int(tests, "skipped");
    for (int64_t i = 0; i < MIN(failed, MAX_SHOWN_FAILURES); i++) {
        const json_t *test = json_array_get(json_object_get(tests, "items"), (size_t)i);
        g_autofree char *why = why_it_failed(test);
        note(bundle, "FAILED %.400s%s%s", vr_json_text(test, "name"), *why ? ": " : "", why);
    }
    if (failed > MAX_SHOWN_FAILURES)
        note(bundle, "... and %" G_GINT64_FORMAT " more", failed - MAX_SHOWN_FAILURES);
    if (passed + failed + skipped > 0 || findings == 0)
        note(bundle,
             "Tests: %" G_GINT64_FORMAT " passed, %" G_GINT64_FORMAT " failed, %" G_GINT64_FORMAT
             " skipped, in %u report%s",
             passed, failed, skipped, report_count, report_count == 1 ? "" : "s");
    if (findings > 0)
        note(bundle, "Findings: %" G_GINT64_FORMAT, findings);
}

static void note_broken(VrBundle *bundle, json_t *broken, VrMasker *masker, const char *path, const char *why)
{
    note(bundle, "%s is a broken report, and was skipped: %s", path, why);
    g_autofree char *shown_path = scrub(masker, path), *shown_why = scrub(masker, why);
    json_t *item = json_object();
    vr_json_put_str(item, "path", shown_path);
    vr_json_put_str(item, "message", shown_why);
    json_array_append_new(broken, item);
}

static void read_reports(VrBundle *bundle, const char *content)
{
    g_autoptr(VrMasker) masker = vr_masker_for(bundle->bindings);
    g_autoptr(VrReport) report = vr_report_new(bundle->workspace ?: "", scrub, masker);
    json_auto_t *listed = json_array();
    unsigned read = 0, broken = 0, others = 0;
    int64_t parsed = 0;
    for (size_t i = 0; i < json_array_size(bundle->index) && !bundle->cancelled; i++) {
        const json_t *file = json_array_get(bundle->index, i);
        const char *path = vr_json_text(file, "path");
        g_autoptr(GError) error = NULL;
        if (!json_is_true(json_object_get(bundle->wanted, path)))
            continue;
        /* One that is too large by itself is refused unparsed. */
        int64_t size = vr_json_int(file, "size");
        if ((size_t)size <= VR_REPORT_MAX_FILE_BYTES && (parsed += size) > MAX_PARSED_BYTES) {
            fall_short(bundle,
                       "the --results files are larger than the limit of 512 MiB, so some were not read");
            break;
        }
        if (vr_report_add(report, path, content + vr_json_int(file, "offset"), (size_t)size, &error))
            read++;
        else if (error->code == VR_ERROR_NOT_FOUND && others++ < MAX_FILE_NOTES)
            note(bundle, "%s is not a report that Varroa reads, and is only kept as an artifact", path);
        else if (error->code != VR_ERROR_NOT_FOUND && broken++ < MAX_FILE_NOTES)
            note_broken(bundle, listed, masker, path, error->message);
    }
    unsigned unsaid = others - MIN(others, MAX_FILE_NOTES) + broken - MIN(broken, MAX_FILE_NOTES);
    if (unsaid > 0)
        note(bundle, "%u more files could not be read as reports", unsaid);
    if (read + broken > 0)
        bundle->report = vr_report_document(report);
    if (broken > 0)
        vr_json_put(bundle->report, "broken",
                    json_pack("{sI sO}", "total", (json_int_t)broken, "items", listed));
    if (read > 0)
        note_results(bundle, read);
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
        fall_short(bundle, g_strerror(errno));
        return;
    }
    read_reports(bundle, content);
    if (bundle->length)
        munmap(content, (size_t)bundle->length);
}

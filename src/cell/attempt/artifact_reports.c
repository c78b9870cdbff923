/* Reading the reports among a bundle's files. */
#include <string.h>

#include "cell/core/run_private.h"
#include "varroa/base/text.h"

#define MAX_FILE_NOTES 20
#define MAX_SHOWN_FAILURES 20
#define MAX_WHY_BYTES 400
#define MAX_PARSED_BYTES (INT64_C(512) << 20) /* of all the reports of a run */

G_GNUC_PRINTF(2, 3) static void note(VrBundle *bundle, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_ptr_array_add(bundle->notes, g_strdup_vprintf(format, values));
    va_end(values);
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

static void note_results(VrBundle *bundle, const json_t *document)
{
    unsigned report_count = bundle->reports_read;
    const json_t *tests = json_object_get(document, "tests");
    int64_t failed = vr_json_int(tests, "failed"), findings = vr_json_int(document, "findings.total");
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

static void note_other(VrBundle *bundle, const char *path, const char *why)
{
    if (bundle->request)
        note(bundle, "%s is %s, and was skipped", path, why);
    else
        note(bundle, "%s is not a report that Varroa reads, and is only kept as an artifact", path);
}

/* Here, so that no loop has to write or read the items. */
static void pack_report(VrBundle *bundle, VrReport *report)
{
    json_t *taken = bundle->report_room ? vr_report_fit(report, bundle->report_room) : NULL;
    json_t *document = vr_report_document(report);
    bundle->report_part = vr_json_line(document);
    vr_json_put(document, "tests.items", NULL);
    vr_json_put(document, "findings.items", NULL);
    vr_json_put(document, "room", taken);
    bundle->report = document;
}

static void read_files(VrBundle *bundle, VrReport *report, const char *content)
{
    unsigned broken = 0, others = 0;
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
            vr_bundle_fall_short(bundle,
                                 "the reports are larger than the limit of 512 MiB, so some were not read");
            break;
        }
        const char *format =
            vr_report_add(report, path, content + vr_json_int(file, "offset"), (size_t)size, &error);
        if (format) {
            bundle->reports_read++;
            bundle->has_analysis |= !vr_str_equal(format, VR_REPORT_JUNIT);
        } else if (error->code != VR_ERROR_NOT_FOUND) {
            vr_report_add_broken(report, path, error->message);
            if (broken++ < MAX_FILE_NOTES)
                note(bundle, "%s is a broken report, and was skipped: %s", path, error->message);
        } else if (others++ < MAX_FILE_NOTES) {
            note_other(bundle, path, error->message);
        }
    }
    unsigned unsaid = others - MIN(others, MAX_FILE_NOTES) + broken - MIN(broken, MAX_FILE_NOTES);
    if (unsaid > 0)
        note(bundle, "%u more files could not be read as reports", unsaid);
}

void vr_bundle_read_reports(VrBundle *bundle, const char *content)
{
    g_autoptr(VrReport) report = vr_report_new(bundle->workspace, vr_bundle_scrub, bundle->masker);
    if (bundle->request)
        vr_report_expect(report, vr_json_str(bundle->request, "format") ?: VR_REPORT_JUNIT,
                         vr_json_str(bundle->request, "encoding"));
    read_files(bundle, report, content);
    json_auto_t *document = vr_report_document(report);
    if (bundle->reports_read > 0)
        note_results(bundle, document);
    if (bundle->reports_read > 0 || vr_json_at(document, "broken"))
        pack_report(bundle, report);
    /* A pipeline's step does not keep the files. */
    if (!bundle->request)
        vr_bundle_mask_reports(bundle, content);
}

void vr_bundle_forget_report(VrBundle *bundle)
{
    if (bundle->report_room)
        vr_report_room_give_back(bundle->report_room, json_object_get(bundle->report, "room"));
    g_clear_pointer(&bundle->report, json_decref);
    g_clear_pointer(&bundle->report_part, g_bytes_unref);
    bundle->reports_read = 0;
    bundle->has_analysis = false;
}

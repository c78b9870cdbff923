/* Each file is read into a listing of its own, which joins the report only if the whole file was good. */
#include "varroa/report/report.h"

#include <string.h>

#include "coverage.h"
#include "decode.h"
#include "sarif.h"
#include "varroa/base/text.h"
#include "warnings.h"
#include "xml.h"

#define MAX_LISTED_BROKEN 20

struct VrReport {
    VrListing *listing;
    char *workspace;
    VrScrub scrub;
    void *data;
    const char *format, *encoding;
    GHashTable *fingerprints;
    json_int_t broken_count;
    json_t *broken;
    GPtrArray *filters;
    GString *marks;
    VrCoverage *coverage;
};

struct VrReportRoom {
    GMutex mutex;
    size_t bytes[VR_RANKS];
    size_t broken;
};

VrReport *vr_report_new(const char *workspace, VrScrub scrub, void *data)
{
    VrReport *report = g_new(VrReport, 1);
    *report = (VrReport){vr_listing_new(NULL),
                         vr_sink_canonical(workspace),
                         scrub,
                         data,
                         .fingerprints = g_hash_table_new(NULL, NULL),
                         .broken = json_array(),
                         .marks = g_string_new(NULL),
                         .coverage = vr_coverage_new()};
    return report;
}

void vr_report_expect(VrReport *report, const char *format, const char *encoding)
{
    report->format = format;
    report->encoding = encoding;
}

void vr_report_filter(VrReport *report, const json_t *filters)
{
    g_clear_pointer(&report->filters, g_ptr_array_unref);
    report->filters = vr_filters_new(filters);
}

json_t *vr_report_measures(const VrReport *report)
{
    return json_pack("{ss* so*}", "marks", report->marks->len ? report->marks->str : NULL, "coverage",
                     vr_coverage_totals(report->coverage));
}

void vr_report_free(VrReport *report)
{
    if (!report)
        return;
    vr_listing_free(report->listing);
    g_hash_table_unref(report->fingerprints);
    json_decref(report->broken);
    g_clear_pointer(&report->filters, g_ptr_array_unref);
    g_string_free(report->marks, TRUE);
    vr_coverage_free(report->coverage);
    g_free(report->workspace);
    g_free(report);
}

static const VrXmlFormat *find_format(const char *name)
{
    const VrXmlFormat *const lists[] = {vr_xunit_formats, vr_analyser_formats, vr_coverage_formats};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (const VrXmlFormat *format = lists[i]; format->name; format++) {
            if (vr_str_equal(format->name, name))
                return format;
        }
    }
    return vr_str_equal(name, VR_REPORT_JUNIT) ? &vr_junit_format : NULL;
}

/* The name never picks the format. It only tells a broken report from a file that was never one. */
static const char *read_file(const VrReport *report, VrSink *sink, const char *path, const void *bytes,
                             size_t length, GError **error)
{
    g_autofree char *name = g_ascii_strdown(path, -1);
    bool named_sarif = g_str_has_suffix(name, ".sarif") || g_str_has_suffix(name, ".sarif.json");
    const VrXmlFormat *wanted = find_format(report->format);
    char first = vr_decode_first(bytes, length);
    bool is_lcov = vr_str_equal(report->format, "LCOV");
    bool is_text = vr_report_reads_text(report->format) && !(wanted && first == '<');
    bool expected = wanted || is_lcov || is_text || named_sarif || g_str_has_suffix(name, ".xml");
    if (!expected && first != '<' && first != '{')
        return NULL;
    if (!first && !is_text) {
        vr_error_set(error, VR_ERROR_INVALID, "it ends at line 1: the file is empty");
        return NULL;
    }
    if (length > VR_REPORT_MAX_FILE_BYTES) {
        vr_error_set(error, VR_ERROR_TOO_LARGE, "it is larger than the limit of %zu MiB",
                     VR_REPORT_MAX_FILE_BYTES >> 20);
        return NULL;
    }
    g_autofree char *text = vr_decode(bytes, length, report->encoding, error);
    if (!text)
        return NULL;
    if (is_text) {
        vr_warnings_read(sink, report->format, text);
        return report->format;
    }
    if (is_lcov)
        return vr_lcov_read(sink, text, error) ? report->format : NULL;
    if (!wanted && (first == '{' || (first != '<' && named_sarif)))
        return vr_sarif_read(sink, text, expected, error);
    return vr_xml_read(sink, text, expected, wanted, error);
}

static void add_fingerprint(void *fingerprint, void *unused, void *fingerprints)
{
    g_hash_table_add(fingerprints, fingerprint);
}

const char *vr_report_add(VrReport *report, const char *path, const void *bytes, size_t length,
                          GError **error)
{
    g_autoptr(VrListing) listing = vr_listing_new(report->listing);
    g_autoptr(GHashTable) fingerprints = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) marks = g_string_new(NULL);
    g_autoptr(VrCoverage) coverage = vr_coverage_new();
    VrSink sink = {listing,
                   report->workspace,
                   NULL,
                   report->scrub,
                   report->data,
                   fingerprints,
                   report->fingerprints,
                   report->filters,
                   marks,
                   coverage};
    g_autofree char *shown_path = vr_sink_path(&sink, path);
    sink.report = shown_path;

    GError *fault = NULL;
    const char *format = read_file(report, &sink, path, bytes, length, &fault);
    if (fault) {
        g_propagate_error(error, fault);
        return NULL;
    }
    if (!format || (report->format && !vr_str_equal(format, report->format))) {
        vr_error_set(error, VR_ERROR_NOT_FOUND, "not a %s report",
                     report->format ?: "JUnit, Checkstyle, PMD, CPD, SpotBugs or SARIF");
        return NULL;
    }
    if (!vr_coverage_merge(report->coverage, coverage, error))
        return NULL;
    size_t room = VR_REPORT_MAX_MARKS * VR_REPORT_MARK_BYTES - report->marks->len;
    g_string_append_len(report->marks, marks->str, (gssize)MIN(marks->len, room));
    vr_listing_merge(report->listing, listing);
    g_hash_table_foreach(fingerprints, add_fingerprint, report->fingerprints);
    return format;
}

static void cut_broken(VrReport *report, size_t count)
{
    while (json_array_size(report->broken) > count)
        json_array_remove(report->broken, json_array_size(report->broken) - 1);
}

void vr_report_add_broken(VrReport *report, const char *path, const char *why)
{
    const VrSink sink = {.scrub = report->scrub, .data = report->data};
    g_autofree char *shown_path = vr_sink_text(&sink, path, VR_MAX_NAME_BYTES);
    g_autofree char *shown_why = vr_sink_text(&sink, why, VR_MAX_MESSAGE_BYTES);
    report->broken_count++;
    json_array_append_new(report->broken, json_pack("{ss ss}", "path", shown_path, "message", shown_why));
    cut_broken(report, MAX_LISTED_BROKEN);
}

void vr_report_add_document(VrReport *report, const json_t *document)
{
    vr_listing_add_document(report->listing, document);
    report->broken_count += vr_json_int(document, "broken.total");
    json_array_extend(report->broken, vr_json_at(document, "broken.items"));
    cut_broken(report, MAX_LISTED_BROKEN);
}

json_t *vr_report_document(const VrReport *report)
{
    json_t *document = vr_listing_document(report->listing);
    if (report->broken_count > 0)
        vr_json_put(
            document, "broken",
            json_pack("{sI so}", "total", report->broken_count, "items", json_deep_copy(report->broken)));
    return document;
}

VrReportRoom *vr_report_room_new(void)
{
    VrReportRoom *room = g_atomic_rc_box_new0(VrReportRoom);
    g_mutex_init(&room->mutex);
    return room;
}

VrReportRoom *vr_report_room_ref(VrReportRoom *room)
{
    return room ? g_atomic_rc_box_acquire(room) : NULL;
}

static void room_clear(void *room)
{
    g_mutex_clear(&((VrReportRoom *)room)->mutex);
}

void vr_report_room_unref(VrReportRoom *room)
{
    if (room)
        g_atomic_rc_box_release_full(room, room_clear);
}

/* With its mutex held. */
static void take_room(VrReportRoom *room, const json_t *taken, int sign)
{
    for (size_t rank = 0; rank < VR_RANKS; rank++)
        room->bytes[rank] +=
            (size_t)(sign * json_integer_value(json_array_get(json_object_get(taken, "bytes"), rank)));
    room->broken += (size_t)(sign * vr_json_int(taken, "broken"));
}

json_t *vr_report_fit(VrReport *report, VrReportRoom *room)
{
    size_t bytes[VR_RANKS];
    g_mutex_lock(&room->mutex);
    vr_listing_fit(report->listing, room->bytes, bytes);
    cut_broken(report, MAX_LISTED_BROKEN - MIN(room->broken, MAX_LISTED_BROKEN));
    json_t *taken = json_pack("{s[] sI}", "bytes", "broken", (json_int_t)json_array_size(report->broken));
    for (size_t rank = 0; rank < VR_RANKS; rank++)
        json_array_append_new(json_object_get(taken, "bytes"), json_integer((json_int_t)bytes[rank]));
    take_room(room, taken, 1);
    g_mutex_unlock(&room->mutex);
    return taken;
}

void vr_report_room_restore(VrReportRoom *room, const json_t *taken)
{
    g_mutex_lock(&room->mutex);
    take_room(room, taken, 1);
    g_mutex_unlock(&room->mutex);
}

void vr_report_room_give_back(VrReportRoom *room, const json_t *taken)
{
    g_mutex_lock(&room->mutex);
    take_room(room, taken, -1);
    g_mutex_unlock(&room->mutex);
}

char *vr_report_scrub_decoded(const void *bytes, size_t length, VrScrub scrub, void *data)
{
    g_autofree char *text = vr_decode(bytes, length, NULL, NULL);
    if (!text)
        return NULL;
    vr_xml_resolve_references(text);
    g_autofree char *scrubbed = scrub(data, text);
    if (vr_str_equal(scrubbed, text))
        return NULL;
    /* Its declaration may name the encoding that it had. */
    const char *end = g_str_has_prefix(scrubbed, "<?xml ") ? strstr(scrubbed, "?>") : NULL;
    return g_strdup(end ? end + strlen("?>") : scrubbed);
}

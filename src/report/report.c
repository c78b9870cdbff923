/* Each file is read into a listing of its own, which joins the report only if the whole file was good. */
#include "varroa/report/report.h"

#include "decode.h"
#include "sarif.h"
#include "varroa/base/text.h"
#include "xml.h"

struct VrReport {
    VrListing *listing;
    char *workspace;
    VrScrub scrub;
    void *data;
    const char *format, *encoding;
    GHashTable *fingerprints;
};

VrReport *vr_report_new(const char *workspace, VrScrub scrub, void *data)
{
    VrReport *report = g_new(VrReport, 1);
    *report = (VrReport){vr_listing_new(NULL), vr_sink_canonical(workspace), scrub, data,
                         .fingerprints = g_hash_table_new(NULL, NULL)};
    return report;
}

void vr_report_expect(VrReport *report, const char *format, const char *encoding)
{
    report->format = format;
    report->encoding = encoding;
}

void vr_report_free(VrReport *report)
{
    if (!report)
        return;
    vr_listing_free(report->listing);
    g_hash_table_unref(report->fingerprints);
    g_free(report->workspace);
    g_free(report);
}

/* The name never picks the format. It only tells a broken report from a file that was never one. */
static const char *read_file(const VrReport *report, VrSink *sink, const char *path, const void *bytes,
                             size_t length, GError **error)
{
    g_autofree char *name = g_ascii_strdown(path, -1);
    bool named_sarif = g_str_has_suffix(name, ".sarif") || g_str_has_suffix(name, ".sarif.json");
    bool wants_tests = vr_str_equal(report->format, VR_REPORT_JUNIT);
    bool expected = wants_tests || named_sarif || g_str_has_suffix(name, ".xml");
    char first = vr_decode_first(bytes, length);
    if (!expected && first != '<' && first != '{')
        return NULL;
    if (!first) {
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
    if (!wants_tests && (first == '{' || (first != '<' && named_sarif)))
        return vr_sarif_read(sink, text, expected, error);
    return vr_xml_read(sink, text, expected, wants_tests ? &vr_junit_format : NULL, error);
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
    VrSink sink = {listing,      report->workspace,   NULL, report->scrub, report->data,
                   fingerprints, report->fingerprints};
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
    vr_listing_merge(report->listing, listing);
    g_hash_table_foreach(fingerprints, add_fingerprint, report->fingerprints);
    return format;
}

void vr_report_add_document(VrReport *report, const json_t *document)
{
    vr_listing_add_document(report->listing, document);
}

json_t *vr_report_document(const VrReport *report)
{
    return vr_listing_document(report->listing);
}

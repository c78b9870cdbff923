/* Each file is read into a listing of its own, which joins the report only if the whole file was good. */
#include "varroa/report/report.h"

#include "decode.h"
#include "sarif.h"
#include "xml.h"

struct VrReport {
    VrListing *listing;
    char *workspace;
    VrScrub scrub;
    void *data;
};

VrReport *vr_report_new(const char *workspace, VrScrub scrub, void *data)
{
    VrReport *report = g_new(VrReport, 1);
    char *canonical = workspace && *workspace == '/' ? g_canonicalize_filename(workspace, "/") : NULL;
    *report = (VrReport){vr_listing_new(NULL), canonical, scrub, data};
    return report;
}

void vr_report_free(VrReport *report)
{
    if (!report)
        return;
    vr_listing_free(report->listing);
    g_free(report->workspace);
    g_free(report);
}

/* The name never picks the format. It only tells a broken report from a file that was never one. */
static const char *read_file(VrSink *sink, const char *path, const void *bytes, size_t length, GError **error)
{
    g_autofree char *name = g_ascii_strdown(path, -1);
    bool named_sarif = g_str_has_suffix(name, ".sarif") || g_str_has_suffix(name, ".sarif.json");
    bool expected = named_sarif || g_str_has_suffix(name, ".xml");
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
    g_autofree char *text = vr_decode(bytes, length, error);
    if (!text)
        return NULL;
    bool is_json = first == '{' || (first != '<' && named_sarif);
    return (is_json ? vr_sarif_read : vr_xml_read)(sink, text, expected, error);
}

const char *vr_report_add(VrReport *report, const char *path, const void *bytes, size_t length,
                          GError **error)
{
    g_autoptr(VrListing) listing = vr_listing_new(report->listing);
    VrSink sink = {listing, report->workspace, NULL, report->scrub, report->data};
    g_autofree char *shown_path = vr_sink_path(&sink, path);
    sink.report = shown_path;

    GError *fault = NULL;
    const char *format = read_file(&sink, path, bytes, length, &fault);
    if (format)
        vr_listing_merge(report->listing, listing);
    else if (fault)
        g_propagate_error(error, fault);
    else
        vr_error_set(error, VR_ERROR_NOT_FOUND,
                     "not a JUnit, Checkstyle, PMD, CPD, SpotBugs or SARIF report");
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

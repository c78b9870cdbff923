/* The XML of PMD's copy-and-paste detector: a finding for each copy, which names the first few others. */
#include "varroa/base/text.h"
#include "xml.h"

#define MAX_NAMED 5

typedef struct {
    char *file;
    VrRegion region;
    bool is_absolute;
} Copy;

typedef struct {
    Copy named[MAX_NAMED];
    int count;   /* of those */
    bool listed; /* they were, when one more came */
    int lines;
} Cpd;

static void add_copy(const Cpd *cpd, VrSink *sink, const Copy *copy)
{
    g_autoptr(GString) message = g_string_new("Duplicated code");
    if (cpd->lines > 1)
        g_string_append_printf(message, " (%d lines)", cpd->lines);
    const char *joint = ", also at ";
    for (const Copy *other = cpd->named; other < cpd->named + cpd->count; other++) {
        if (other == copy)
            continue;
        g_string_append_printf(message, "%s%s:%d", joint, other->file, other->region.start_line);
        joint = ", ";
    }
    vr_sink_finding(sink, &(VrReportFinding){vr_cpd_format.name, copy->file, .rule = "DuplicatedCode",
                                             .message = message->str, .region = copy->region,
                                             .had_absolute_path = copy->is_absolute});
}

static void add_named(const Cpd *cpd, VrSink *sink)
{
    for (int i = 0; i < cpd->count && !cpd->listed; i++)
        add_copy(cpd, sink, &cpd->named[i]);
}

static void read_copy(Cpd *cpd, VrSink *sink, const VrXmlElement *element)
{
    Copy copy = {vr_sink_path(sink, vr_xml_attribute(element, "path")),
                 {vr_xml_position(element, "line"), vr_xml_position(element, "endline"),
                  vr_xml_position(element, "column"), vr_xml_position(element, "endcolumn")},
                 vr_sink_is_absolute(vr_xml_attribute(element, "path"))};
    VrRegion *region = &copy.region;
    if (!region->end_line && region->start_line && cpd->lines && cpd->lines <= G_MAXINT - region->start_line)
        region->end_line = region->start_line + cpd->lines - 1;
    if (cpd->count < MAX_NAMED) {
        cpd->named[cpd->count++] = copy;
        return;
    }
    add_named(cpd, sink);
    cpd->listed = true;
    add_copy(cpd, sink, &copy);
    g_free(copy.file);
}

static VrXmlStep on_open(void *state, VrSink *sink, const VrXmlElement *element)
{
    Cpd *cpd = state;
    if (element->depth == 1 && vr_str_equal(element->name, "duplication")) {
        cpd->lines = vr_xml_position(element, "lines");
        return VR_XML_ENTER;
    }
    if (element->depth == 2 && vr_str_equal(element->name, "file"))
        read_copy(cpd, sink, element);
    vr_pmd_read_error(sink, vr_cpd_format.name, element);
    return element->depth == 0 ? VR_XML_ENTER : VR_XML_SKIP;
}

static void clear(void *state)
{
    Cpd *cpd = state;
    while (cpd->count > 0)
        g_free(cpd->named[--cpd->count].file);
    cpd->listed = false;
}

static void on_close(void *state, VrSink *sink, const char *name, const char *text)
{
    add_named(state, sink);
    clear(state);
}

const VrXmlFormat vr_cpd_format = {"CPD", {"pmd-cpd"}, sizeof(Cpd), on_open, on_close, clear};

/* PMD's XML. */
#include "varroa/base/text.h"
#include "xml.h"

typedef struct {
    char *file, *rule, *ruleset, *priority;
    VrRegion region;
    bool is_absolute;
} Pmd;

void vr_pmd_read_error(VrSink *sink, const char *tool, const VrXmlElement *element)
{
    if (element->depth != 1 || !vr_str_equal(element->name, "error"))
        return;
    g_autofree char *file = vr_sink_path(sink, vr_xml_attribute(element, "filename"));
    vr_sink_unanalysed(sink, tool, file, vr_xml_attribute(element, "msg"));
}

static VrXmlStep on_open(void *state, VrSink *sink, const VrXmlElement *element)
{
    Pmd *pmd = state;
    if (element->depth == 1 && vr_str_equal(element->name, "file")) {
        g_free(pmd->file);
        pmd->file = vr_sink_path(sink, vr_xml_attribute(element, "name"));
        pmd->is_absolute = vr_sink_is_absolute(vr_xml_attribute(element, "name"));
        return VR_XML_ENTER;
    }
    vr_pmd_read_error(sink, vr_pmd_format.name, element);
    if (element->depth == 2 && vr_str_equal(element->name, "violation")) {
        vr_str_set(&pmd->rule, vr_xml_attribute(element, "rule"));
        vr_str_set(&pmd->ruleset, vr_xml_attribute(element, "ruleset"));
        vr_str_set(&pmd->priority, vr_xml_attribute(element, "priority"));
        pmd->region =
            (VrRegion){vr_xml_position(element, "beginline"), vr_xml_position(element, "endline"),
                       vr_xml_position(element, "begincolumn"), vr_xml_position(element, "endcolumn")};
        return VR_XML_TEXT;
    }
    return element->depth == 0 ? VR_XML_ENTER : VR_XML_SKIP;
}

static void on_close(void *state, VrSink *sink, const char *name, const char *text)
{
    const Pmd *pmd = state;
    if (vr_str_equal(name, "violation"))
        vr_sink_finding(sink, &(VrReportFinding){vr_pmd_format.name, pmd->file, pmd->rule, pmd->ruleset,
                                                 pmd->priority, text, pmd->region, NULL, pmd->is_absolute});
}

static void clear(void *state)
{
    Pmd *pmd = state;
    g_free(pmd->file);
    g_free(pmd->rule);
    g_free(pmd->ruleset);
    g_free(pmd->priority);
}

const VrXmlFormat vr_pmd_format = {"PMD", {"pmd"}, sizeof(Pmd), on_open, on_close, clear};

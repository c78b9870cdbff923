/* Checkstyle's XML, which many other linters write as well. */
#include <string.h>

#include "varroa/base/text.h"
#include "xml.h"

typedef struct {
    char *file;
    bool is_absolute;
} Checkstyle;

/* Ends @text at its last dot, and returns what followed; NULL if it has none. */
static const char *split_last(char *text)
{
    char *dot = strrchr(text, '.');
    if (dot)
        *dot++ = '\0';
    return dot;
}

static void list_error(const Checkstyle *checkstyle, VrSink *sink, const VrXmlElement *element)
{
    g_autofree char *source = vr_sink_text(sink, vr_xml_attribute(element, "source"), VR_MAX_NAME_BYTES);
    const char *rule = split_last(source);
    const char *category = rule ? split_last(source) ?: source : NULL;
    VrReportFinding finding = {
        .tool = vr_checkstyle_format.name,
        .file = checkstyle->file,
        .rule = rule ?: source,
        .category = vr_str_equal(category, "checks") ? "miscellaneous" : category,
        .priority = vr_xml_attribute(element, "severity"),
        .message = vr_xml_attribute(element, "message"),
        .region = {vr_xml_position(element, "line"), .start_column = vr_xml_position(element, "column")},
        .had_absolute_path = checkstyle->is_absolute,
    };
    vr_sink_finding(sink, &finding);
}

static VrXmlStep on_open(void *state, VrSink *sink, const VrXmlElement *element)
{
    Checkstyle *checkstyle = state;
    if (element->depth == 1 && vr_str_equal(element->name, "file")) {
        g_free(checkstyle->file);
        checkstyle->file = vr_sink_path(sink, vr_xml_attribute(element, "name"));
        checkstyle->is_absolute = vr_sink_is_absolute(vr_xml_attribute(element, "name"));
        return VR_XML_ENTER;
    }
    if (element->depth == 2 && vr_str_equal(element->name, "error") &&
        !vr_str_equal(vr_xml_attribute(element, "severity"), "ignore"))
        list_error(checkstyle, sink, element);
    if (element->depth == 2 && vr_str_equal(element->name, "exception"))
        vr_sink_unanalysed(sink, vr_checkstyle_format.name, checkstyle->file, NULL);
    return element->depth == 0 ? VR_XML_ENTER : VR_XML_SKIP;
}

static void clear(void *state)
{
    g_free(((Checkstyle *)state)->file);
}

const VrXmlFormat vr_checkstyle_format = {"Checkstyle", {"checkstyle"}, sizeof(Checkstyle),
                                          on_open,      NULL,           clear};

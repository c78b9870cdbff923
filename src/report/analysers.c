/* The XML of Eclipse's compiler, of Cppcheck, and of Jenkins' own findings. */
#include "varroa/base/text.h"
#include "xml.h"

typedef struct {
    char *file, *rule, *category, *priority, *message;
    int line;
    bool has_place;
} Finding;

static void clear(void *state)
{
    Finding *finding = state;
    g_free(finding->file);
    g_free(finding->rule);
    g_free(finding->category);
    g_free(finding->priority);
    g_free(finding->message);
    *finding = (Finding){0};
}

static void list(const Finding *finding, VrSink *sink, const char *tool)
{
    g_autofree char *file = vr_sink_path(sink, finding->file);
    vr_sink_finding(sink, &(VrReportFinding){tool,
                                             file,
                                             finding->rule,
                                             finding->category,
                                             finding->priority,
                                             finding->message,
                                             {finding->line},
                                             .had_absolute_path = vr_sink_is_absolute(finding->file)});
}

/* A file's name is used for each of its findings, so it is cut once. */
static void set_file(Finding *finding, const char *name)
{
    g_free(finding->file);
    finding->file = g_strndup(name, VR_MAX_DIRECTORY_BYTES);
}

static VrXmlStep on_eclipse_open(void *state, VrSink *sink, const VrXmlElement *element)
{
    Finding *finding = state;
    if (vr_str_equal(element->name, "source"))
        set_file(finding, vr_xml_attribute(element, "path"));
    if (vr_str_equal(element->name, "problem")) {
        vr_str_set(&finding->rule, vr_xml_attribute(element, "id"));
        vr_str_set(&finding->priority, vr_xml_attribute(element, "severity"));
        vr_str_set(&finding->message, NULL);
        finding->line = vr_xml_position(element, "line");
    }
    if (vr_str_equal(element->name, "message"))
        vr_str_set(&finding->message, vr_xml_attribute(element, "value"));
    return vr_str_equal(element->name, "tasks") ? VR_XML_SKIP : VR_XML_ENTER;
}

static void on_eclipse_close(void *state, VrSink *sink, const char *name, const char *text)
{
    if (vr_str_equal(name, "problem"))
        list(state, sink, "eclipse");
}

static VrXmlStep on_cppcheck_open(void *state, VrSink *sink, const VrXmlElement *element)
{
    Finding *finding = state;
    if (vr_str_equal(element->name, "error")) {
        const char *severity = vr_xml_attribute(element, "severity");
        clear(finding);
        finding->rule = g_strdup(vr_xml_attribute(element, "id"));
        finding->category = g_strdup(severity);
        finding->priority = g_strdup(vr_str_equal(severity, "error") ? "high" : severity);
        finding->message = g_strdup(vr_xml_attribute(element, "msg"));
    }
    if (vr_xml_attribute(element, "file") && !finding->has_place) {
        set_file(finding, vr_xml_attribute(element, "file"));
        finding->line = vr_xml_position(element, "line");
        finding->has_place = true;
    }
    return VR_XML_ENTER;
}

static void on_cppcheck_close(void *state, VrSink *sink, const char *name, const char *text)
{
    if (vr_str_equal(name, "error"))
        list(state, sink, "Cppcheck");
}

static VrXmlStep on_native_open(void *state, VrSink *sink, const VrXmlElement *element)
{
    if (vr_str_equal(element->name, "issue"))
        clear(state);
    return element->depth < 2 ? VR_XML_ENTER : VR_XML_TEXT;
}

static void on_native_close(void *state, VrSink *sink, const char *name, const char *text)
{
    static const char *const names[] = {"fileName", "type", "category", "severity", "message"};
    Finding *finding = state;
    char **fields[] = {&finding->file, &finding->rule, &finding->category, &finding->priority,
                       &finding->message};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (vr_str_equal(name, names[i]))
            vr_str_set(fields[i], text);
    }
    int64_t line;
    if (vr_str_equal(name, "lineStart") && vr_text_to_int(text, 1, G_MAXINT, &line))
        finding->line = (int)line;
    if (vr_str_equal(name, "issue"))
        list(finding, sink, "Issues");
}

const VrXmlFormat vr_analyser_formats[] = {
    {"eclipse", {"compiler"}, sizeof(Finding), on_eclipse_open, on_eclipse_close, clear},
    {"Cppcheck", {"results"}, sizeof(Finding), on_cppcheck_open, on_cppcheck_close, clear},
    {"Issues", {"report"}, sizeof(Finding), on_native_open, on_native_close, clear},
    {0},
};

/* The XML of SpotBugs and FindBugs: a finding for each bug, at the most exact place that it gives. */
#include <string.h>

#include "varroa/base/text.h"
#include "xml.h"

typedef struct {
    char *type, *category, *priority, *message, *path;
    VrRegion region;
    int exactness; /* of that place */
    GString *particulars;
    int annotations;
} Bug;

typedef struct {
    char *source_directory;
    bool in_bug;
    int part_exactness; /* of a place in the open Class, Field or Method */
    Bug bug;
} SpotBugs;

static void bug_clear(Bug *bug)
{
    g_free(bug->type);
    g_free(bug->category);
    g_free(bug->priority);
    g_free(bug->message);
    g_free(bug->path);
    if (bug->particulars)
        g_string_free(bug->particulars, TRUE);
    *bug = (Bug){0};
}

/* A bug also names the methods that it calls, so the primary one wins, or else the first. */
static int exactness_of(const VrXmlElement *element)
{
    static const char *const parts[] = {"Class", "Field", "Method", "SourceLine"};
    for (int i = 0; i < (int)G_N_ELEMENTS(parts); i++) {
        if (vr_str_equal(element->name, parts[i]))
            return 2 * i + 1 + vr_str_equal(vr_xml_attribute(element, "primary"), "true");
    }
    return 0;
}

static void read_place(Bug *bug, const VrXmlElement *element, int exactness)
{
    const char *path = vr_xml_attribute(element, "sourcepath") ?: vr_xml_attribute(element, "sourcefile");
    if (!path || exactness <= bug->exactness)
        return;
    vr_str_set(&bug->path, path);
    bug->region = (VrRegion){vr_xml_position(element, "start"), vr_xml_position(element, "end")};
    bug->exactness = exactness;
}

/* A report may have no messages, so bugs are told apart by what they name. As in Jenkins, a text after the
 * first two annotations is only a remark. */
static void read_annotation(Bug *bug, const VrXmlElement *element)
{
    static const char *const attributes[] = {"classname",  "name",       "signature", "value",
                                             "descriptor", "sourcepath", "start",     "end"};
    if (g_str_has_suffix(element->name, "Message") ||
        (bug->annotations++ >= 2 && vr_str_equal(element->name, "String")))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++)
        g_string_append_c(g_string_append(bug->particulars, vr_xml_attribute(element, attributes[i]) ?: ""),
                          '\n');
}

static VrXmlStep open_in_bug(SpotBugs *spotbugs, const VrXmlElement *element)
{
    if (element->depth == 2)
        read_annotation(&spotbugs->bug, element);
    if (vr_str_equal(element->name, "SourceLine")) {
        read_place(&spotbugs->bug, element,
                   element->depth == 2 ? exactness_of(element) : spotbugs->part_exactness);
        return VR_XML_SKIP;
    }
    if (element->depth > 2)
        return VR_XML_SKIP;
    if (vr_str_equal(element->name, "LongMessage") ||
        (vr_str_equal(element->name, "ShortMessage") && !spotbugs->bug.message))
        return VR_XML_TEXT;
    spotbugs->part_exactness = exactness_of(element);
    return spotbugs->part_exactness ? VR_XML_ENTER : VR_XML_SKIP;
}

static VrXmlStep on_open(void *state, VrSink *sink, const VrXmlElement *element)
{
    SpotBugs *spotbugs = state;
    if (spotbugs->in_bug)
        return open_in_bug(spotbugs, element);
    if (element->depth == 1 && vr_str_equal(element->name, "BugInstance")) {
        spotbugs->bug.particulars = g_string_new(NULL);
        spotbugs->in_bug = true;
        spotbugs->bug.type = g_strdup(vr_xml_attribute(element, "type"));
        spotbugs->bug.category = g_strdup(vr_xml_attribute(element, "category"));
        spotbugs->bug.priority = g_strdup(vr_xml_attribute(element, "priority"));
        return VR_XML_ENTER;
    }
    if (vr_str_equal(element->name, "SrcDir") && !spotbugs->source_directory)
        return VR_XML_TEXT;
    return element->depth == 0 || vr_str_equal(element->name, "Project") ? VR_XML_ENTER : VR_XML_SKIP;
}

/* Gradle lists the resources first, and some of its versions list files. */
static void read_source_directory(SpotBugs *spotbugs, const char *text)
{
    g_autofree char *directory = g_strstrip(g_strdup(text));
    if (*directory && strlen(directory) <= VR_MAX_DIRECTORY_BYTES &&
        !g_str_has_suffix(directory, "/resources") && !g_str_has_suffix(directory, ".java"))
        spotbugs->source_directory = g_steal_pointer(&directory);
}

static void close_bug(SpotBugs *spotbugs, VrSink *sink)
{
    Bug *bug = &spotbugs->bug;
    g_autofree char *whole = spotbugs->source_directory && bug->path && *bug->path != '/'
                                 ? g_build_filename(spotbugs->source_directory, bug->path, NULL)
                                 : NULL;
    g_autofree char *file = vr_sink_path(sink, whole ?: bug->path);
    vr_sink_finding(sink, &(VrReportFinding){vr_spotbugs_format.name, file, bug->type, bug->category,
                                             bug->priority, bug->message ?: bug->type, bug->region,
                                             bug->particulars->str, vr_sink_is_absolute(whole ?: bug->path)});
    bug_clear(bug);
    spotbugs->in_bug = false;
}

static void on_close(void *state, VrSink *sink, const char *name, const char *text)
{
    SpotBugs *spotbugs = state;
    if (vr_str_equal(name, "BugInstance"))
        close_bug(spotbugs, sink);
    else if (vr_str_equal(name, "SrcDir"))
        read_source_directory(spotbugs, text);
    else if (*text)
        vr_str_set(&spotbugs->bug.message, text);
}

static void clear(void *state)
{
    SpotBugs *spotbugs = state;
    g_free(spotbugs->source_directory);
    bug_clear(&spotbugs->bug);
}

const VrXmlFormat vr_spotbugs_format = {"SpotBugs", {"BugCollection"}, sizeof(SpotBugs),
                                        on_open,    on_close,          clear};

/* readMavenPom. As in Jenkins, it gives what the file says: nothing is inherited or interpolated. */
#include <expat.h>
#include <string.h>

#include "jenkinsfile/flow.h"

#define MAX_DEPTH 64
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct Element {
    struct Element *parent, *first, *last, *next;
    const char *name, *text;
} Element;

typedef struct {
    VrFlow *flow;
    XML_Parser parser;
    Element *open;
    GString *text;
    int depth;
} Reader;

static void on_open(void *data, const char *name, const char **attributes)
{
    Reader *reader = data;
    Element *parent = reader->open, *element = vr_groovy_alloc(reader->flow->groovy, sizeof *element);
    *element = (Element){parent, .name = vr_keep(reader->flow, "%s", name), .text = ""};
    *(parent->last ? &parent->last->next : &parent->first) = element;
    reader->open = parent->last = element;
    g_string_truncate(reader->text, 0);
    if (++reader->depth > MAX_DEPTH || vr_thrown(vr_groovy_halted(reader->flow->groovy)))
        XML_StopParser(reader->parser, XML_FALSE);
}

static void on_text(void *data, const char *text, int length)
{
    g_string_append_len(((Reader *)data)->text, text, length);
}

static void on_close(void *data, const char *name)
{
    Reader *reader = data;
    reader->open->text = vr_keep(reader->flow, "%s", g_strstrip(reader->text->str));
    reader->open = reader->open->parent;
    reader->depth--;
    g_string_truncate(reader->text, 0);
}

/* Its entities could make it any size. */
static void on_doctype(void *data, const char *name, const char *system, const char *public, int has_subset)
{
    if (has_subset)
        XML_StopParser(((Reader *)data)->parser, XML_FALSE);
}

static const Element *child_named(const Element *element, const char *name)
{
    const Element *child = element ? element->first : NULL;
    while (child && !vr_str_equal(child->name, name))
        child = child->next;
    return child;
}

static const char *text_at(const Element *element, const char *name, const char *otherwise)
{
    const Element *child = child_named(element, name);
    return child ? child->text : otherwise;
}

static const VrObjectClass model_class;

static VrValue value_of(VrGroovy *groovy, const Element *element)
{
    return !element         ? VR_NULL
           : element->first ? vr_object_new(groovy, &model_class, (void *)element)
                            : vr_value_string(groovy, element->text);
}

static const char *model_text(VrGroovy *groovy, void *self)
{
    const Element *element = self;
    return vr_keep(vr_groovy_data(groovy), "%s:%s:%s:%s", text_at(element, "groupId", "[inherited]"),
                   text_at(element, "artifactId", "null"),
                   text_at(element, "packaging", vr_str_equal(element->name, "parent") ? "pom" : "jar"),
                   text_at(element, "version", "[inherited]"));
}

static VrValue model_get(VrGroovy *groovy, void *self, const char *name)
{
    const Element *element = self, *child = child_named(element, name);
    bool is_project = vr_str_equal(element->name, "project"), is_map = vr_str_equal(name, "properties");
    if (is_map || g_strv_contains(NAMES("modules", "dependencies", "plugins", "profiles", "repositories",
                                        "developers", "licenses"),
                                  name)) {
        VrValue all = is_map ? vr_map_new(groovy) : vr_list_new(groovy);
        for (const Element *item = child ? child->first : NULL; item; item = item->next) {
            if (is_map)
                vr_map_put(groovy, all, item->name, vr_value_string(groovy, item->text));
            else
                vr_list_add(groovy, all, value_of(groovy, item));
        }
        return all;
    }
    if (!child && vr_str_equal(name, is_project ? "packaging" : "type"))
        return vr_value_string(groovy, "jar");
    if (is_project && vr_str_equal(name, "id"))
        return vr_value_string(groovy, model_text(groovy, self));
    bool may_be_absent =
        g_strv_contains(NAMES("groupId", "artifactId", "version", "name", "description", "url", "parent",
                              "build", "finalName", "scm", "scope", "classifier", "distributionManagement"),
                        name);
    return child || may_be_absent ? value_of(groovy, child) : VR_MISSING;
}

static VrValue model_call(VrGroovy *groovy, void *self, const VrInvocation *call)
{
    const char *property = call->count ? NULL : vr_getter_property(vr_groovy_data(groovy), call->name);
    return property ? model_get(groovy, self, property) : VR_MISSING;
}

static const VrObjectClass model_class = {"Model", .get = model_get, .call = model_call, .text = model_text};

static VrValue run_read_pom(VrStepCall *step)
{
    const char *file = vr_argument_text(step->arguments, "file") ?: "pom.xml";
    g_autoptr(GBytes) bytes = NULL;
    vr_try(vr_flow_read_file(step->flow, file, &bytes));
    g_autoptr(GString) text = g_string_new(NULL);
    Element *document = vr_groovy_alloc(step->groovy, sizeof *document);
    Reader reader = {step->flow, XML_ParserCreate(NULL), document, text};
    XML_SetHashSalt(reader.parser, 1); /* the interpreter reads no random source */
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_open, on_close);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
    bool is_xml = XML_Parse(reader.parser, g_bytes_get_data(bytes, NULL), (int)g_bytes_get_size(bytes),
                            XML_TRUE) == XML_STATUS_OK;
    const char *why = is_xml ? "its root is not <project>" : XML_ErrorString(XML_GetErrorCode(reader.parser));
    unsigned long line = XML_GetCurrentLineNumber(reader.parser);
    XML_ParserFree(reader.parser);
    const Element *project = is_xml ? child_named(document, "project") : NULL;
    return project ? vr_object_new(step->groovy, &model_class, (void *)project)
                   : vr_abort(step->flow, "%s:%lu: this is not a POM: %s", file, line, why);
}

static const VrSymbol steps[] = {{"readMavenPom", "file", VR_NEEDS_NODE, run_read_pom}, {0}};

const VrFamily vr_pom_symbols[] = {{VR_STEPS, "step", steps}, {0}};

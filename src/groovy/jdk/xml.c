/* XmlSlurper and XmlParser, whose documents can be read and not changed. */
#include <expat.h>

#include "groovy/methods/tables.h"

#define NAMESPACE_END '\1'

/* A Node, or the one of a NodeChild. */
typedef struct Element {
    const Class *class;
    struct Element *parent;
    const char *name;
    VrValue attributes, children; /* which are strings and elements */
    bool has_namespace;
} Element;

/* A GPathResult. Its items are elements, or the values of attributes. */
typedef struct {
    const Class *class;
    const char *name;
    VrValue items;
} Result;

typedef struct {
    VrGroovy *groovy;
    XML_Parser parser;
    Element *open;
    Buffer text;
    unsigned depth;
    bool slurps, has_doctype;
} Reader;

static VrValue element_value(const Element *element)
{
    return builtin(TYPE_NATIVE, element);
}

static void flush_text(Reader *reader)
{
    const char *text = reader->text.bytes ?: "";
    if (text[strspn(text, " \t\r\n")])
        vr_list_add(reader->groovy, reader->open->children, vr_buffer_finish(&reader->text));
    reader->text = (Buffer){reader->groovy};
}

static void on_open(void *data, const char *name, const char **attributes)
{
    Reader *reader = data;
    VrGroovy *groovy = reader->groovy;
    flush_text(reader);
    const char *local = strrchr(name, NAMESPACE_END);
    Element element = {NULL,
                       reader->open,
                       vr_value_text(groovy, vr_value_string(groovy, local ? local + 1 : name)),
                       reader->slurps ? vr_collection_named(groovy, "HashMap") : vr_map_new(groovy),
                       vr_list_new(groovy),
                       local != NULL};
    for (; *attributes; attributes += 2) {
        g_autofree char *key =
            strchr(*attributes, NAMESPACE_END) ? g_strconcat("{", *attributes, NULL) : g_strdup(*attributes);
        vr_map_put(groovy, element.attributes, g_strdelimit(key, (char[]){NAMESPACE_END, '\0'}, '}'),
                   vr_value_string(groovy, attributes[1]));
    }
    VrValue value = vr_native_new(groovy, "Node", element);
    vr_list_add(groovy, reader->open->children, value);
    reader->open = value.pointer;
    if (!vr_groovy_may_nest(groovy, ++reader->depth))
        XML_StopParser(reader->parser, XML_FALSE);
}

static void on_text(void *data, const char *text, int length)
{
    vr_buffer_add(&((Reader *)data)->text, text, length);
}

static void on_close(void *data, const char *name)
{
    Reader *reader = data;
    flush_text(reader);
    reader->open = reader->open->parent;
    reader->depth--;
}

/* Its entities could make it any size. */
static void on_doctype(void *data, const char *name, const char *system, const char *public, int has_subset)
{
    Reader *reader = data;
    reader->has_doctype = true;
    XML_StopParser(reader->parser, XML_FALSE);
}

static VrValue result_of(VrGroovy *groovy, const char *class, const char *name, VrValue items)
{
    return vr_native_new(groovy, class, (Result){NULL, name, items});
}

/* One item as a script gets it. */
static VrValue single(VrGroovy *groovy, const char *name, VrValue item)
{
    bool is_element = item.variant == TYPE_NATIVE;
    return result_of(groovy, is_element ? "NodeChild" : "Attribute",
                     is_element ? ((const Element *)item.pointer)->name : name,
                     vr_list_of(groovy, TYPE_LIST, &item, 1));
}

/* The parser's ordinal says whether it ignores namespaces. */
static VrValue parse(VrGroovy *groovy, const Call *call)
{
    Text text = vr_text_of(groovy, TRY(vr_read_rest(groovy, call->at[0])));
    Element document = {.children = vr_list_new(groovy)};
    XML_Parser parser =
        ordinal_of(call->self) ? XML_ParserCreate("UTF-8") : XML_ParserCreateNS("UTF-8", NAMESPACE_END);
    Reader reader = {groovy, parser, &document, {groovy}, .slurps = vr_is_a(call->self, "XmlSlurper")};
    XML_SetHashSalt(parser, 1); /* the interpreter reads no random source */
    XML_SetUserData(parser, &reader);
    XML_SetElementHandler(parser, on_open, on_close);
    XML_SetCharacterDataHandler(parser, on_text);
    XML_SetStartDoctypeDeclHandler(parser, on_doctype);
    bool is_right = XML_Parse(parser, text.bytes, (int)text.length, true) == XML_STATUS_OK;
    const char *why =
        reader.has_doctype ? "DOCTYPE is disallowed" : XML_ErrorString(XML_GetErrorCode(parser));
    unsigned long line = XML_GetCurrentLineNumber(parser);
    XML_ParserFree(parser);
    if (!vr_groovy_spend(groovy, text.length / 16) || !is_right)
        return vr_throw(groovy, "SAXParseException", "line %lu: %s", line, why);
    VrValue root = vr_list_at(groovy, document.children, 0);
    ((Element *)root.pointer)->parent = NULL;
    return reader.slurps ? single(groovy, NULL, root) : root;
}

static VrValue new_parser(VrGroovy *groovy, const Call *call)
{
    return call->at[0].boolean ? vr_unsupported(groovy, "validating XML")
                               : vr_native_new(groovy, vr_class_called(call),
                                               (Constant){.ordinal = call->count && !call->at[1].boolean});
}

const Method vr_xml_parser_methods[] = {{"parseText", "s", parse}, {"parse", "R", parse}, {NULL}};

static bool is_result(VrValue value)
{
    return vr_is_a(value, "GPathResult");
}

static VrValue items_in(VrGroovy *groovy, VrValue value)
{
    return is_result(value)              ? ((const Result *)value.pointer)->items
           : value.kind == VR_VALUE_LIST ? value
                                         : vr_list_of(groovy, TYPE_LIST, &value, 1);
}

static const Element *element_in(VrValue item)
{
    return vr_is_a(item, "Node") ? item.pointer : NULL;
}

static void add_text(Buffer *out, VrValue items, int levels)
{
    VrValue item;
    vr_list_foreach (out->groovy, items, i, item) {
        if (!element_in(item))
            vr_buffer_add_value(out, item);
        else if (levels)
            add_text(out, element_in(item)->children, levels - 1);
    }
}

static VrValue text(VrGroovy *groovy, const Call *call)
{
    Buffer out = {groovy};
    add_text(&out, items_in(groovy, call->self), -1);
    return vr_buffer_finish(&out);
}

static bool is_named(const Element *element, const char *name)
{
    return element && (vr_str_equal(name, "*") || vr_str_equal(element->name, name));
}

static void add_descendants(VrGroovy *groovy, VrValue all, VrValue items, bool with_text)
{
    VrValue item;
    vr_list_foreach (groovy, items, i, item) {
        if (element_in(item) || (with_text && vr_list_size(items) > 1))
            vr_list_add(groovy, all, item);
        if (element_in(item))
            add_descendants(groovy, all, element_in(item)->children, with_text);
    }
}

static VrValue singles(VrGroovy *groovy, const char *name, VrValue items)
{
    VrValue item, all = vr_list_new(groovy);
    vr_list_foreach (groovy, items, i, item)
        vr_list_add(groovy, all, single(groovy, name, item));
    return all;
}

static VrValue depth_first(VrGroovy *groovy, const Call *call)
{
    VrValue all = vr_collection_named(groovy, "NodeList");
    add_descendants(groovy, all, items_in(groovy, call->self), !is_result(call->self));
    return is_result(call->self) ? vr_iterator_new(groovy, singles(groovy, NULL, all)) : all;
}

VrValue vr_xml_get(VrGroovy *groovy, VrValue self, const char *name)
{
    if (vr_str_equal(name, "**"))
        return depth_first(groovy, &(Call){self});
    if (strchr(name, ':') || vr_str_equal(name, ".."))
        return vr_unsupported(groovy, "the step \"%s\" in a path through XML", name);
    VrValue item, child, items = items_in(groovy, self), found = vr_collection_named(groovy, "NodeList");
    vr_list_foreach (groovy, items, i, item) {
        const Element *element = element_in(item);
        if (element && *name == '@' && vr_map_has(element->attributes, name + 1))
            vr_list_add(groovy, found, vr_map_get(element->attributes, name + 1));
        vr_list_foreach (groovy, element && *name != '@' ? element->children : VR_NULL, k, child)
            if (is_named(element_in(child), name) || (!is_result(self) && vr_str_equal(name, "*")))
                vr_list_add(groovy, found, child);
    }
    if (is_result(self))
        return result_of(groovy, *name == '@' ? "Attributes" : "NodeChildren",
                         vr_value_text(groovy, vr_value_string(groovy, name + (*name == '@'))), found);
    return *name == '@' && element_in(self) ? vr_list_at(groovy, found, 0) : found;
}

static VrValue get(VrGroovy *groovy, const Call *call)
{
    return vr_xml_get(groovy, call->self, call->count ? vr_value_text(groovy, call->at[0]) : "*");
}

static const Element *only_element(VrGroovy *groovy, VrValue self)
{
    return vr_is_a(self, "Node NodeChild") ? vr_list_at(groovy, items_in(groovy, self), 0).pointer : NULL;
}

static VrValue name(VrGroovy *groovy, const Call *call)
{
    const Element *element = element_in(call->self);
    if (element && element->has_namespace)
        return vr_unsupported(
            groovy, "the name() of a Node in a namespace, unlike with new XmlParser(false, false),");
    return element                 ? vr_value_string(groovy, element->name)
           : is_result(call->self) ? vr_value_string(groovy, ((const Result *)call->self.pointer)->name)
                                   : VR_MISSING;
}

static VrValue attributes(VrGroovy *groovy, const Call *call)
{
    const Element *element = only_element(groovy, call->self);
    return !element      ? VR_MISSING
           : call->count ? vr_map_read(groovy, element->attributes, call->at[0])
                         : element->attributes;
}

static VrValue parent(VrGroovy *groovy, const Call *call)
{
    const Element *element = only_element(groovy, call->self);
    if (element && is_result(call->self))
        return single(groovy, NULL, element_value(element->parent ?: element));
    return !element ? VR_MISSING : element->parent ? element_value(element->parent) : VR_NULL;
}

static VrValue local_text(VrGroovy *groovy, const Call *call)
{
    const Element *element = only_element(groovy, call->self);
    VrValue child, texts = vr_list_new(groovy);
    vr_list_foreach (groovy, element ? element->children : VR_NULL, i, child)
        if (!element_in(child))
            vr_list_add(groovy, texts, child);
    return element ? texts : VR_MISSING;
}

const Method vr_xml_methods[] = {
    {"text", "", text},
    {"name", "", name},
    {"attributes", "", attributes},
    {"attribute", "s", attributes},
    {"children", "", get},
    {"value", "", get},
    {"get", "s", get},
    {"parent", "", parent},
    {"depthFirst", "", depth_first},
    {"localText", "", local_text},
    {NULL},
};

const Method vr_node_list_methods[] = {{"text", "", text}, {NULL}};

static VrValue items_of(VrGroovy *groovy, VrValue self)
{
    const Element *element = element_in(self);
    return element ? element->children
                   : singles(groovy, ((const Result *)self.pointer)->name, items_in(groovy, self));
}

static VrValue size(VrGroovy *groovy, const Call *call)
{
    size_t count = vr_list_size(items_in(groovy, call->self));
    return call->variant ? vr_value_boolean(!count) : vr_value_integer((int64_t)count);
}

static VrValue list(VrGroovy *groovy, const Call *call)
{
    return items_of(groovy, call->self);
}

static VrValue nothing(VrGroovy *groovy)
{
    return result_of(groovy, "NoChildren", "", vr_list_new(groovy));
}

static VrValue item_at(VrGroovy *groovy, const Call *call)
{
    const Result *self = call->self.pointer;
    VrValue item = TRY(vr_subscript(groovy, self->items, call->at[0]));
    return is_null(item) ? nothing(groovy) : single(groovy, self->name, item);
}

/* With the variant, it is findAll(). */
static VrValue find(VrGroovy *groovy, const Call *call)
{
    const Result *self = call->self.pointer;
    VrValue item, found = vr_list_new(groovy);
    vr_list_foreach (groovy, self->items, i, item) {
        VrValue one = single(groovy, self->name, item);
        if (!vr_value_truth(TRY(vr_closure_call(groovy, call->at[0], &one, 1))))
            continue;
        if (!call->variant)
            return one;
        vr_list_add(groovy, found, item);
    }
    return call->variant ? result_of(groovy, "NodeChildren", self->name, found) : nothing(groovy);
}

static VrValue convert(VrGroovy *groovy, const Call *call)
{
    VrValue string = text(groovy, call);
    return call->variant == TYPE_BOOLEAN
               ? vr_invoke_named(groovy, string, "toBoolean", NULL, 0)
               : vr_number_parse(groovy, call->variant,
                                 vr_value_text(groovy, TRY(vr_invoke_named(groovy, string, "trim", NULL, 0))),
                                 10);
}

static VrValue concatenate(VrGroovy *groovy, const Call *call)
{
    return vr_unsupported(groovy, "adding to XML, unlike adding to its text(),");
}

const Method vr_gpath_methods[] = {
    {"size", "", size},
    {"isEmpty", "", size, true},
    {"list", "", list},
    {"toList", "", list},
    {"getAt", "i", item_at},
    {"find", "c", find},
    {"findAll", "c", find, true},
    {"toInteger", "", convert, TYPE_INTEGER},
    {"toLong", "", convert, TYPE_LONG},
    {"toFloat", "", convert, TYPE_FLOAT},
    {"toDouble", "", convert, TYPE_DOUBLE},
    {"toBigDecimal", "", convert, TYPE_DECIMAL},
    {"toBoolean", "", convert, TYPE_BOOLEAN},
    {"plus", "o", concatenate},
    {NULL},
};

static void print_result(Buffer *out, const void *self)
{
    add_text(out, ((const Result *)self)->items, -1);
}

static void print_element(Buffer *out, const void *data)
{
    const Element *self = data;
    if (!vr_groovy_may_nest(out->groovy, 0))
        return;
    vr_buffer_printf(out, "%s[attributes=%s; value=", self->name,
                     vr_value_text(out->groovy, vr_java_string_of(out->groovy, self->attributes)));
    vr_buffer_add_value(out, self->children);
    vr_buffer_add_text(out, "]");
}

static bool is_something(const void *self)
{
    return !vr_str_equal(((const Result *)self)->class->name, "NoChildren");
}

static const Method statics[] = {{"new", "", new_parser}, {"new", "bb", new_parser}, {NULL}};
static const Native node = {print_element, .items = items_of, .get = vr_xml_get};
static const Native result = {print_result,          .is_value = true,  .equals_its_text = true,
                              .truth = is_something, .items = items_of, .get = vr_xml_get};

#define RESULT(name)                                                                                         \
    {                                                                                                        \
        name, "groovy.util.slurpersupport", NATIVE = &result, .supertypes = "GPathResult"                    \
    }

const Class vr_xml_classes[] = {
    {"XmlSlurper", "groovy.util", NATIVE = &vr_plain_native, .statics = statics},
    {"XmlParser", "groovy.util", NATIVE = &vr_plain_native, .statics = statics},
    {"Node", "groovy.util", NATIVE = &node},
    {"NodeList", "groovy.util", 0, TYPE_LIST, .supertypes = "List ArrayList"},
    {"GPathResult", "groovy.util.slurpersupport"},
    RESULT("NodeChild"),
    RESULT("NodeChildren"),
    RESULT("NoChildren"),
    RESULT("Attribute"),
    RESULT("Attributes"),
    {NULL},
};

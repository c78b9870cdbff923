/* Values as JSON. */
#include <math.h>

#include "groovy/methods/tables.h"
#include "varroa/base/json.h"

/* jansson's memory is not counted, so it is paid for in steps. */
#define STEPS_PER_NODE 10

static json_t *to_json(VrGroovy *groovy, VrValue value, unsigned depth)
{
    if (is_null(value) || !vr_groovy_may_nest(groovy, depth) || !vr_groovy_spend(groovy, STEPS_PER_NODE))
        return json_null();
    const Object *host = value.kind == VR_VALUE_OBJECT ? value.pointer : NULL;
    if (host && host->class->fields)
        return to_json(groovy, host->class->fields(groovy, host->self), depth + 1);
    if (value.kind == VR_VALUE_BOOLEAN)
        return json_boolean(value.boolean);
    if (value.kind == VR_VALUE_INTEGER)
        return json_integer(value.integer);
    if (value.kind == VR_VALUE_DECIMAL && isfinite(vr_value_to_double(value)))
        return json_real(vr_value_to_double(value));
    if (value.kind != VR_VALUE_MAP && !is_one_of(value, SEQUENCES)) {
        Text text = vr_text_of(groovy, value);
        vr_groovy_spend(groovy, text.length / 8);
        return json_stringn(text.bytes, text.length);
    }
    json_t *json = value.kind == VR_VALUE_MAP ? json_object() : json_array();
    VrValue item;
    vr_list_foreach (groovy, value, i, item)
        json_array_append_new(json, to_json(groovy, item, depth + 1));
    for (size_t i = 0; i < vr_map_size(value) && vr_groovy_spend(groovy, 1); i++) {
        Text key = vr_text_of(groovy, vr_map_key_at(value, i));
        vr_groovy_spend(groovy, key.length / 8);
        json_object_set_new(json, key.bytes, to_json(groovy, vr_map_value_at(value, i), depth + 1));
    }
    return json;
}

json_t *vr_value_to_json(VrGroovy *groovy, VrValue value)
{
    json_auto_t *json = to_json(groovy, value, 0);
    return is_null(groovy->halted) ? json_incref(json) : NULL;
}

void vr_json_escape(Buffer *out, Text text, bool in_capitals)
{
    static const char special[] = "\"\\\b\f\n\r\t", written[] = "\"\\bfnrt";
    for (const char *at = text.bytes; at < text.bytes + text.length; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        const char *found = c && c < 0x80 ? strchr(special, *at) : NULL;
        if (found)
            vr_buffer_add(out, (char[]){'\\', written[found - special]}, 2);
        else if (c >= 0x10000)
            vr_buffer_printf(out, in_capitals ? "\\u%04X\\u%04X" : "\\u%04x\\u%04x", 0xd7c0 + (c >> 10),
                             0xdc00 + (c & 0x3ff));
        else if (c < ' ' || c > '~')
            vr_buffer_printf(out, in_capitals ? "\\u%04X" : "\\u%04x", c);
        else
            vr_buffer_add(out, at, 1);
    }
}

static void write_string(Buffer *out, Text text)
{
    vr_buffer_add_text(out, "\"");
    vr_json_escape(out, text, false);
    vr_buffer_add_text(out, "\"");
}

/* Layout is for a negative @indent none, and else JsonOutput's. */
static void break_line(Buffer *out, int indent)
{
    vr_buffer_add(out, "\n", indent >= 0);
    vr_buffer_repeat(out, "    ", 4, indent);
}

static VrValue build(VrGroovy *groovy, VrValue closure, const VrValue *arguments, size_t count);

/* What a builder makes of the arguments of a name. */
static VrValue built_value(VrGroovy *groovy, const VrValue *arguments, size_t count)
{
    VrValue item, last = count ? arguments[count - 1] : VR_NULL;
    if (count == 1)
        return last.kind == VR_VALUE_CLOSURE ? build(groovy, last, NULL, 0) : last;
    if (count != 2 || !is_one_of(*arguments, SEQUENCES) || last.kind != VR_VALUE_CLOSURE)
        return vr_list_of(groovy, TYPE_LIST, arguments, count);
    VrValue all = vr_list_new(groovy);
    vr_list_foreach (groovy, *arguments, i, item)
        vr_list_add(groovy, all, TRY(build(groovy, last, &item, 1)));
    return all;
}

static VrValue add_member(VrGroovy *groovy, void *map, const VrInvocation *call)
{
    VrValue value = TRY(built_value(groovy, call->arguments, call->count));
    vr_map_put(groovy, (VrValue){VR_VALUE_MAP, TYPE_MAP, .pointer = map}, call->name, value);
    return value;
}

/* The map that has an entry for each call that @closure makes. */
static VrValue build(VrGroovy *groovy, VrValue closure, const VrValue *arguments, size_t count)
{
    static const VrObjectClass class = {"JsonDelegate", .call = add_member};
    VrValue map = vr_map_new(groovy);
    TRY(vr_closure_call(
        groovy, vr_closure_with_delegate(groovy, closure, vr_object_new(groovy, &class, map.pointer), true),
        arguments, count));
    return map;
}

static VrValue write_value(Buffer *out, VrValue value, bool is_pretty, int depth);

static VrValue write_collection(Buffer *out, VrValue value, bool is_pretty, int depth)
{
    bool is_map = value.kind == VR_VALUE_MAP;
    int inner = is_pretty ? depth + 1 : -1;
    vr_buffer_add_text(out, is_map ? "{" : "[");
    break_line(out, inner);
    for (size_t i = 0; i < vr_map_size(value) + vr_list_size(value); i++) {
        if (i) {
            vr_buffer_add_text(out, ",");
            break_line(out, inner);
        }
        if (is_map && is_null(vr_map_key_at(value, i)))
            return vr_throw(out->groovy, "IllegalArgumentException",
                            "Maps with null keys can't be converted to JSON");
        if (is_map) {
            write_string(out, vr_text_of(out->groovy, vr_map_key_at(value, i)));
            vr_buffer_add_text(out, is_pretty ? ": " : ":");
        }
        TRY(write_value(out, is_map ? vr_map_value_at(value, i) : vr_list_at(out->groovy, value, i),
                        is_pretty, depth + 1));
    }
    break_line(out, inner - 1);
    vr_buffer_add_text(out, is_map ? "}" : "]");
    return VR_NULL;
}

static VrValue write_value(Buffer *out, VrValue value, bool is_pretty, int depth)
{
    VrGroovy *groovy = out->groovy;
    if (!vr_groovy_may_nest(groovy, depth))
        return groovy->halted;
    const Object *object = value.kind == VR_VALUE_OBJECT ? value.pointer : NULL;
    if (object && object->class->fields)
        return write_value(out, TRY(object->class->fields(groovy, object->self)), is_pretty, depth);
    if (vr_is_a(value, "Iterator"))
        value = vr_items_of(groovy, value);
    if (value.kind == VR_VALUE_CLOSURE)
        value = TRY(build(groovy, value, NULL, 0));
    if (is_one_of(value, SEQUENCES | ONLY(TYPE_MAP)))
        return write_collection(out, value, is_pretty, depth);
    if (value.kind == VR_VALUE_DATE)
        value = vr_date_text(groovy, value, "yyyy-MM-dd'T'HH:mm:ssZ");
    if (is_one_of(value, REALS) && !isfinite(value.real))
        return vr_throw(groovy, "JsonException", "Number %s can't be serialized as JSON",
                        vr_value_text(groovy, value));
    if (is_one_of(value, STRINGS | ONLY(TYPE_BUILDER)) || vr_is_a(value, "UUID URL Enum"))
        write_string(out, vr_text_of(groovy, value));
    else if (is_one_of(value, NUMBERS | ONLY(TYPE_BOOLEAN) | ONLY(TYPE_NULL)))
        vr_buffer_add_value(out, value);
    else
        return vr_unsupported(groovy, "%s as JSON", vr_value_class(value));
    return VR_NULL;
}

static VrValue json_text(VrGroovy *groovy, VrValue value, bool is_pretty)
{
    Buffer out = {groovy};
    TRY(write_value(&out, value, is_pretty, 0));
    return vr_buffer_finish(&out);
}

static VrValue output_json(VrGroovy *groovy, const Call *call)
{
    return json_text(groovy, call->at[0], false);
}

static VrValue output_pretty(VrGroovy *groovy, const Call *call)
{
    return json_text(groovy, TRY(vr_json_read(groovy, call->at[0], "LinkedHashMap")), true);
}

static const Method output_statics[] = {
    {"toJson", "o", output_json}, {"prettyPrint", "s", output_pretty}, {NULL}};

typedef struct {
    const Class *class;
    VrValue content;
} Builder;

static VrValue *content_of(VrValue builder)
{
    return &((Builder *)builder.pointer)->content;
}

static VrValue new_builder(VrGroovy *groovy, const Call *call)
{
    return vr_native_new(groovy, "JsonBuilder", (Builder){NULL, call->at[0]});
}

static void print_builder(Buffer *out, const void *self)
{
    VrValue written = write_value(out, ((const Builder *)self)->content, false, 0);
    if (vr_thrown(written))
        vr_groovy_defer(out->groovy, written);
}

static VrValue builder_text(VrGroovy *groovy, const Call *call)
{
    return json_text(groovy, *content_of(call->self), call->variant);
}

static VrValue builder_content(VrGroovy *groovy, const Call *call)
{
    return *content_of(call->self);
}

static VrValue builder_call(VrGroovy *groovy, const Call *call)
{
    VrValue given = call->at[0];
    bool is_whole = call->count != 1 || is_one_of(given, SEQUENCES | ONLY(TYPE_MAP) | ONLY(TYPE_CLOSURE));
    return *content_of(call->self) = is_whole ? TRY(built_value(groovy, call->at, call->count))
                                              : vr_list_of(groovy, TYPE_LIST, &given, 1);
}

const Method vr_json_builder_methods[] = {{"toString", "", builder_text},
                                          {"toPrettyString", "", builder_text, true},
                                          {"getContent", "", builder_content},
                                          {"call", "*", builder_call},
                                          {NULL}};

/* Any other method names the root. */
static VrValue build_root(VrGroovy *groovy, VrValue self, const VrInvocation *call)
{
    VrValue first = call->count ? *call->arguments : vr_map_new(groovy), root = vr_map_new(groovy);
    if (vr_word_in(call->name, "call with equals is") ||
        (!call->count && g_str_has_prefix(call->name, "get")) ||
        (!call->count && vr_word_in(call->name, "toString toPrettyString hashCode asBoolean")))
        return VR_MISSING;
    bool is_simple = call->count < 2 && is_one_of(first, ONLY(TYPE_MAP) | ONLY(TYPE_CLOSURE));
    if (!is_simple &&
        !(call->count == 2 && is_one_of(first, SEQUENCES) && call->arguments[1].kind == VR_VALUE_CLOSURE))
        return VR_MISSING;
    vr_map_put(groovy, root, call->name,
               call->count ? TRY(built_value(groovy, call->arguments, call->count)) : first);
    return *content_of(self) = root;
}

static const Method builder_statics[] = {{"new", "|o", new_builder}, {NULL}};
static const Native builder = {print_builder, .call = build_root};

const Class vr_json_write_classes[] = {
    {"JsonOutput", "groovy.json", .statics = output_statics},
    {"JsonBuilder", "groovy.json", NATIVE = &builder, .statics = builder_statics},
    {NULL},
};

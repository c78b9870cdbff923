/* Values as JSON. */
#include <math.h>

#include "groovy/methods.h"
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

VrValue vr_json_lib_text(VrGroovy *groovy, VrValue value)
{
    bool is_json = value.kind == VR_VALUE_MAP
                       ? ((const Map *)value.pointer)->is_json
                       : value.kind == VR_VALUE_LIST && ((const List *)value.pointer)->is_json;
    if (!is_json)
        return VR_MISSING;
    json_auto_t *json = vr_value_to_json(groovy, value);
    g_autofree char *text = json ? vr_json_dump(json, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;
    return vr_value_string(groovy, text);
}

static void write_string(Buffer *out, Text text)
{
    static const char special[] = "\"\\\b\f\n\r\t", written[] = "\"\\bfnrt";
    vr_buffer_add_text(out, "\"");
    for (const char *at = text.bytes; at < text.bytes + text.length; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        const char *found = c && c < 0x80 ? strchr(special, *at) : NULL;
        if (found)
            vr_buffer_add(out, (char[]){'\\', written[found - special]}, 2);
        else if (c >= 0x10000)
            vr_buffer_printf(out, "\\u%04x\\u%04x", 0xd7c0 + (c >> 10), 0xdc00 + (c & 0x3ff));
        else if (c < ' ' || c > '~')
            vr_buffer_printf(out, "\\u%04x", c);
        else
            vr_buffer_add(out, at, 1);
    }
    vr_buffer_add_text(out, "\"");
}

/* Layout is for a negative @indent none, and else JsonOutput's. */
static void break_line(Buffer *out, int indent)
{
    vr_buffer_add(out, "\n", indent >= 0);
    vr_buffer_repeat(out, "    ", 4, indent);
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
    if (is_one_of(value, SEQUENCES | ONLY(TYPE_MAP)))
        return write_collection(out, value, is_pretty, depth);
    if (value.kind == VR_VALUE_DATE)
        value = TRY(vr_date_format(groovy, value.integer, "yyyy-MM-dd'T'HH:mm:ssZ", NULL, false));
    if (is_one_of(value, REALS) && !isfinite(value.real))
        return vr_throw(groovy, "JsonException", "Number %s can't be serialized as JSON",
                        vr_value_text(groovy, value));
    if (is_one_of(value, STRINGS | ONLY(TYPE_UUID) | ONLY(TYPE_BUILDER)))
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
    return json_text(groovy, TRY(vr_json_read(groovy, call->at[0])), true);
}

const Method vr_json_output_statics[] = {
    {"toJson", "o", output_json}, {"prettyPrint", "s", output_pretty}, {NULL}};

VrValue vr_json_builder_text(VrGroovy *groovy, VrValue builder)
{
    VrValue text = json_text(groovy, *(const VrValue *)builder.pointer, false);
    return vr_thrown(text) ? vr_groovy_halt(groovy, "%s", vr_exception_message(text)) : text;
}

static VrValue new_builder(VrGroovy *groovy, const Call *call)
{
    VrValue *content = vr_groovy_alloc(groovy, sizeof *content);
    *content = call->at[0];
    return builtin(TYPE_JSON_BUILDER, content);
}

static VrValue builder_text(VrGroovy *groovy, const Call *call)
{
    return json_text(groovy, *(const VrValue *)call->self.pointer, call->variant);
}

static VrValue builder_content(VrGroovy *groovy, const Call *call)
{
    return *(const VrValue *)call->self.pointer;
}

const Method vr_json_builder_statics[] = {{"new", "o", new_builder}, {NULL}};
const Method vr_json_builder_methods[] = {{"toString", "", builder_text},
                                          {"toPrettyString", "", builder_text, true},
                                          {"getContent", "", builder_content},
                                          {NULL}};

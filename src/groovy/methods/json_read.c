/* JSON as values. JsonSlurper has its own reader, since jansson's doubles would turn 1.10 into 1.1. */
#include "groovy/methods.h"
#include "groovy/syntax/lexer.h"
#include "varroa/groovy/json_lib.h"

static VrValue json_null_call(VrGroovy *groovy, void *self, const VrInvocation *call)
{
    bool asks_if_null = vr_str_equal(call->name, "equals") && call->count == 1 && is_null(call->arguments[0]);
    return asks_if_null ? vr_value_boolean(true) : VR_MISSING;
}

static const char *json_null_text(VrGroovy *groovy, void *self)
{
    return "null";
}

static VrValue json_null_fields(VrGroovy *groovy, void *self)
{
    return VR_NULL;
}

static const VrObjectClass json_null_class = {"JSONNull", .call = json_null_call, .text = json_null_text,
                                              .fields = json_null_fields};

static VrValue from_json(VrGroovy *groovy, const json_t *json, bool is_json_lib, unsigned depth)
{
    if (is_json_lib && json_is_null(json))
        return vr_object_new(groovy, &json_null_class, NULL);
    if (!json || json_is_null(json) || !vr_groovy_may_nest(groovy, depth))
        return VR_NULL;
    if (json_is_string(json))
        return vr_value_string_sized(groovy, json_string_value(json), json_string_length(json));
    if (json_is_number(json))
        return json_is_real(json) ? vr_value_double(json_real_value(json))
                                  : vr_value_integer(json_integer_value(json));
    if (json_is_boolean(json))
        return vr_value_boolean(json_is_true(json));
    VrValue result = json_is_array(json) ? vr_list_new(groovy) : vr_map_new(groovy);
    if (json_is_array(json))
        ((List *)result.pointer)->is_json = is_json_lib;
    else
        ((Map *)result.pointer)->is_json = is_json_lib;
    size_t i;
    const char *key;
    json_t *item;
    json_array_foreach (json, i, item)
        vr_list_add(groovy, result, from_json(groovy, item, is_json_lib, depth + 1));
    json_object_foreach ((json_t *)json, key, item)
        vr_map_put(groovy, result, key, from_json(groovy, item, is_json_lib, depth + 1));
    return result;
}

VrValue vr_value_from_json(VrGroovy *groovy, const json_t *json)
{
    return from_json(groovy, json, false, 0);
}

VrValue vr_value_from_json_lib(VrGroovy *groovy, const json_t *json)
{
    return from_json(groovy, json, true, 0);
}

typedef struct {
    VrGroovy *groovy;
    const char *start, *at;
} Reader;

static VrValue malformed(const Reader *reader)
{
    return vr_throw(reader->groovy, "JsonException", "this is not JSON, at byte %td",
                    reader->at - reader->start + 1);
}

static bool take(Reader *reader, const char *word)
{
    reader->at += strspn(reader->at, " \t\r\n");
    bool is_there = strncmp(reader->at, word, strlen(word)) == 0;
    reader->at += is_there ? strlen(word) : 0;
    return is_there;
}

/* After its opening quote. */
static VrValue read_string(Reader *reader)
{
    Buffer text = {reader->groovy};
    for (;;) {
        size_t plain = strcspn(reader->at, "\"\\");
        vr_buffer_add(&text, reader->at, plain);
        reader->at += plain;
        if (*reader->at != '\\')
            return take(reader, "\"") ? vr_buffer_finish(&text) : malformed(reader);
        static const char written[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";
        const char *simple = reader->at[1] ? strchr(written, reader->at[1]) : NULL;
        int code = simple ? meant[simple - written] : vr_read_unicode_escape(&reader->at);
        char bytes[6];
        if (code < 0)
            return malformed(reader);
        reader->at += simple ? 2 : 0;
        vr_buffer_add(&text, bytes, g_unichar_to_utf8(code, bytes));
    }
}

static VrValue read_number(Reader *reader)
{
    g_autofree char *text = g_strndup(reader->at, strspn(reader->at, "+-.0123456789eE"));
    VrValue number =
        vr_number_parse(reader->groovy, strpbrk(text, ".eE") ? TYPE_DECIMAL : TYPE_BIG_INTEGER, text, 10);
    if (vr_thrown(number))
        return vr_exception_is_catchable(number) ? malformed(reader) : number;
    reader->at += strlen(text);
    return number.kind == VR_VALUE_INTEGER ? vr_value_integer(number.integer) : number;
}

static VrValue read_value(Reader *reader, unsigned depth);

static VrValue read_collection(Reader *reader, VrValue collection, unsigned depth)
{
    const char *closer = collection.kind == VR_VALUE_MAP ? "}" : "]";
    if (take(reader, closer))
        return collection;
    do {
        if (collection.kind == VR_VALUE_LIST) {
            vr_list_add(reader->groovy, collection, TRY(read_value(reader, depth + 1)));
            continue;
        }
        VrValue key = TRY(take(reader, "\"") ? read_string(reader) : malformed(reader));
        vr_map_set(reader->groovy, collection, key,
                   TRY(take(reader, ":") ? read_value(reader, depth + 1) : malformed(reader)));
    } while (take(reader, ","));
    return take(reader, closer) ? collection : malformed(reader);
}

static VrValue read_value(Reader *reader, unsigned depth)
{
    if (!vr_groovy_may_nest(reader->groovy, depth))
        return reader->groovy->halted;
    if (take(reader, "\""))
        return read_string(reader);
    if (take(reader, "["))
        return read_collection(reader, vr_list_new(reader->groovy), depth);
    if (take(reader, "{"))
        return read_collection(reader, vr_map_new(reader->groovy), depth);
    if (take(reader, "true"))
        return vr_value_boolean(true);
    if (take(reader, "false"))
        return vr_value_boolean(false);
    return take(reader, "null") ? VR_NULL : read_number(reader);
}

VrValue vr_json_read(VrGroovy *groovy, VrValue string)
{
    Text text = vr_text_of(groovy, string);
    if (!text.length)
        return vr_throw(groovy, "IllegalArgumentException", "Text must not be null or empty");
    vr_groovy_spend(groovy, text.length / 32);
    return read_value(&(Reader){groovy, text.bytes, text.bytes}, 0);
}

static VrValue parse_text(VrGroovy *groovy, const Call *call)
{
    return vr_json_read(groovy, call->at[0]);
}

static VrValue new_slurper(VrGroovy *groovy, const Call *call)
{
    return builtin(TYPE_SLURPER, NULL);
}

const Method vr_slurper_statics[] = {{"new", "", new_slurper}, {NULL}};
const Method vr_slurper_methods[] = {{"parseText", "s", parse_text}, {NULL}};

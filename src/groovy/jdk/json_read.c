/* JsonSlurper. It has its own reader, since jansson's doubles would turn 1.10 into 1.1. */
#include "groovy/methods/tables.h"
#include "groovy/syntax/lexer.h"

typedef struct {
    VrGroovy *groovy;
    const char *start, *at, *map_class;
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
        return read_collection(reader, vr_collection_named(reader->groovy, reader->map_class), depth);
    if (take(reader, "true"))
        return vr_value_boolean(true);
    if (take(reader, "false"))
        return vr_value_boolean(false);
    return take(reader, "null") ? VR_NULL : read_number(reader);
}

VrValue vr_json_read(VrGroovy *groovy, VrValue string, const char *map_class)
{
    Text text = vr_text_of(groovy, string);
    if (!text.length)
        return vr_throw(groovy, "IllegalArgumentException", "Text must not be null or empty");
    vr_groovy_spend(groovy, text.length / 32);
    return read_value(&(Reader){groovy, text.bytes, text.bytes, map_class}, 0);
}

static VrValue parse(VrGroovy *groovy, const Call *call)
{
    VrValue given = call->at[0];
    VrValue text =
        TRY(given.variant == TYPE_ARRAY ? vr_method_decode_bytes(groovy, call) : vr_read_rest(groovy, given));
    return is_missing(text)
               ? text
               : vr_json_read(groovy, text, vr_is_a(call->self, "JsonSlurper") ? "LazyMap" : "HashMap");
}

const Method vr_slurper_methods[] = {
    {"parseText", "s", parse}, {"parse", "R", parse}, {"parse", "a", parse}, {NULL}};

static const Method statics[] = {{"new", "", vr_method_new}, {NULL}};

const Class vr_json_read_classes[] = {
    {"JsonSlurper", "groovy.json", NATIVE = &vr_plain_native, .statics = statics},
    {"JsonSlurperClassic", "groovy.json", NATIVE = &vr_plain_native, .statics = statics},
    {"LazyMap", "groovy.json.internal", 0, TYPE_MAP, .ordering = ORDER_SORTED},
    {NULL},
};

/* The usual methods of Apache's StringUtils, which Jenkins has, and of StringEscapeUtils. */
#include "groovy/methods/tables.h"

enum {
    OF_BLANK = 1,
    NEGATES = 2
};

static VrValue is_empty(VrGroovy *groovy, const Call *call)
{
    VrValue text = call->at[0];
    if (!is_null(text) && text.kind != VR_VALUE_STRING)
        return VR_MISSING;
    bool is =
        is_null(text) ||
        TRY(vr_invoke_named(groovy, text, call->variant & OF_BLANK ? "isBlank" : "isEmpty", NULL, 0)).boolean;
    return vr_value_boolean(is != !!(call->variant & NEGATES));
}

static VrValue or_default(VrGroovy *groovy, const Call *call)
{
    VrValue is = TRY(is_empty(groovy, call));
    return is_missing(is) ? is : call->at[is.boolean];
}

enum {
    CAPITALIZE,
    UNCAPITALIZE,
    TRIM,
    LOWER,
    UPPER,
    JOIN,
    CONTAINS,
    STARTS,
    ENDS
};

/* For one that is a method of its first argument, unless that is null. */
static VrValue forward(VrGroovy *groovy, const Call *call)
{
    static const char *const names[] = {"capitalize",  "uncapitalize", "trim",
                                        "toLowerCase", "toUpperCase",  "join",
                                        "contains",    "startsWith",   "endsWith"};
    if (is_null(call->at[0]))
        return call->variant < CONTAINS ? VR_NULL : vr_value_boolean(false);
    if (call->variant == JOIN && vr_list_has(groovy, call->at[0], VR_NULL))
        return VR_MISSING;
    return vr_invoke_named(groovy, call->at[0], names[call->variant], call->at + 1, call->count - 1);
}

enum {
    AFTER = 1,
    LAST = 2,
    AT_EDGE = 4
};

static VrValue cut(VrGroovy *groovy, const Call *call)
{
    VrValue text = call->at[0];
    if (text.kind != VR_VALUE_STRING || !vr_string_units(call->at[1]))
        return is_null(text) ? text : VR_MISSING;
    int64_t at =
        TRY(vr_invoke_named(groovy, text, call->variant & LAST ? "lastIndexOf" : "indexOf", call->at + 1, 1))
            .integer;
    int64_t end = at + (int64_t)vr_string_units(call->at[1]), size = (int64_t)vr_string_units(text);
    if (call->variant & AT_EDGE && (at < 0 || (call->variant & LAST ? end < size : at > 0)))
        return as_type(text, TYPE_STRING);
    return call->variant & AFTER ? vr_string_slice(groovy, text, at < 0 ? size : end, size)
                                 : vr_string_slice(groovy, text, 0, at < 0 ? size : at);
}

static const Method statics[] = {
    {"isEmpty", "o", is_empty},
    {"isNotEmpty", "o", is_empty, NEGATES},
    {"isBlank", "o", is_empty, OF_BLANK},
    {"isNotBlank", "o", is_empty, OF_BLANK | NEGATES},
    {"defaultIfEmpty", "oo", or_default},
    {"defaultIfBlank", "oo", or_default, OF_BLANK},
    {"capitalize", "o", forward, CAPITALIZE},
    {"uncapitalize", "o", forward, UNCAPITALIZE},
    {"trim", "o", forward, TRIM},
    {"lowerCase", "o", forward, LOWER},
    {"upperCase", "o", forward, UPPER},
    {"join", "ls", forward, JOIN},
    {"contains", "os", forward, CONTAINS},
    {"startsWith", "os", forward, STARTS},
    {"endsWith", "os", forward, ENDS},
    {"substringBefore", "os", cut},
    {"substringAfter", "os", cut, AFTER},
    {"substringBeforeLast", "os", cut, LAST},
    {"substringAfterLast", "os", cut, AFTER | LAST},
    {"removeStart", "os", cut, AT_EDGE | AFTER},
    {"removeEnd", "os", cut, AT_EDGE | LAST},
    {NULL},
};

static VrValue escape_java(VrGroovy *groovy, const Call *call)
{
    Buffer out = {groovy};
    vr_json_escape(&out, vr_text_of(groovy, call->at[0]), true);
    return vr_buffer_finish(&out);
}

static const Method escape_statics[] = {{"escapeJava", "s", escape_java}, {NULL}};

const Class vr_text_utility_classes[] = {
    {"StringUtils", "org.apache.commons.lang", .statics = statics},
    {"StringUtils", "org.apache.commons.lang3", .statics = statics},
    {"StringEscapeUtils", "groovy.json", .statics = escape_statics},
    {NULL},
};

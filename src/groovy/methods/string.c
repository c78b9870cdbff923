/* Searching, cutting and converting strings. */
#include "tables.h"

static VrValue length(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer((int64_t)vr_string_units(call->self));
}

static VrValue is_empty(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(!vr_string_units(call->self));
}

enum {
    BY_UNICODE = 1, /* its spaces count, as for strip(), and not control characters */
    KEEPS_START = 2,
    KEEPS_END = 4
};

static bool is_space(const char *at, bool by_unicode)
{
    gunichar c = g_utf8_get_char(at);
    return by_unicode ? vr_is_java_space(c) : c <= ' ';
}

static VrValue trim(VrGroovy *groovy, const Call *call)
{
    Text text = vr_text_of(groovy, call->self);
    const char *start = text.bytes, *end = start + text.length;
    while (start < end && !(call->variant & KEEPS_START) && is_space(start, call->variant))
        start = g_utf8_next_char(start);
    while (start < end && !(call->variant & KEEPS_END) && is_space(g_utf8_prev_char(end), call->variant))
        end = g_utf8_prev_char(end);
    vr_groovy_spend(groovy, (text.length - (end - start)) / 16);
    return vr_value_string_sized(groovy, start, end - start);
}

static VrValue is_blank(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(!vr_string_units(trim(groovy, call)));
}

static VrValue with_case(VrGroovy *groovy, VrValue string, bool upper)
{
    Text text = vr_text_of(groovy, string);
    Buffer buffer = {groovy};
    for (const char *at = text.bytes; at < text.bytes + text.length; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        char bytes[6];
        if (upper && c == 0xdf)
            vr_buffer_add_text(&buffer, "SS");
        else
            vr_buffer_add(&buffer, bytes,
                          g_unichar_to_utf8(upper ? g_unichar_toupper(c) : g_unichar_tolower(c), bytes));
    }
    return vr_buffer_finish(&buffer);
}

static VrValue change_case(VrGroovy *groovy, const Call *call)
{
    return with_case(groovy, call->self, call->variant);
}

static VrValue capitalize(VrGroovy *groovy, const Call *call)
{
    int64_t units = (int64_t)vr_string_units(call->self), first = MIN(units, 1);
    return vr_string_concat(
        groovy, with_case(groovy, TRY(vr_string_slice(groovy, call->self, 0, first)), call->variant),
        TRY(vr_string_slice(groovy, call->self, first, units)));
}

static VrValue compare_ignoring_case(VrGroovy *groovy, const Call *call)
{
    return vr_value_compare(groovy, with_case(groovy, call->self, false),
                            with_case(groovy, call->at[0], false));
}

static VrValue equals_ignoring_case(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(call->at[0].kind == VR_VALUE_STRING &&
                            TRY(compare_ignoring_case(groovy, call)).integer == 0);
}

static VrValue has_affix(VrGroovy *groovy, const Call *call)
{
    Text text = vr_text_of(groovy, call->self), affix = vr_text_of(groovy, call->at[0]);
    return vr_value_boolean(affix.length <= text.length &&
                            memcmp(text.bytes + (call->variant ? text.length - affix.length : 0), affix.bytes,
                                   affix.length) == 0);
}

static VrValue contains(VrGroovy *groovy, const Call *call)
{
    Text text = vr_text_of(groovy, call->self), part = vr_text_of(groovy, call->at[0]);
    return vr_value_boolean(memmem(text.bytes, text.length, part.bytes, part.length) != NULL);
}

static VrValue index_of(VrGroovy *groovy, const Call *call)
{
    Text text = vr_text_of(groovy, call->self), part = vr_text_of(groovy, call->at[0]);
    size_t from = call->count > 1 ? vr_string_offset(groovy, call->self, MAX(call->at[1].integer, 0)) : 0;
    const char *found = memmem(text.bytes + from, text.length - from, part.bytes, part.length);
    return vr_value_integer(found ? (int64_t)vr_count_units(text.bytes, found - text.bytes) : -1);
}

static VrValue last_index_of(VrGroovy *groovy, const Call *call)
{
    Text text = vr_text_of(groovy, call->self), part = vr_text_of(groovy, call->at[0]);
    int64_t at = (int64_t)text.length - (int64_t)part.length;
    if (call->count > 1)
        at = call->at[1].integer < 0
                 ? -1
                 : MIN(at, (int64_t)vr_string_offset(groovy, call->self, call->at[1].integer));
    for (; at >= 0 && vr_groovy_spend(groovy, (at % 16 == 0) + part.length / BYTES_PER_STEP); at--)
        if (memcmp(text.bytes + at, part.bytes, part.length) == 0)
            return vr_value_integer((int64_t)vr_count_units(text.bytes, at));
    return vr_value_integer(-1);
}

static VrValue count(VrGroovy *groovy, const Call *call)
{
    Text text = vr_text_of(groovy, call->self), part = vr_text_of(groovy, call->at[0]);
    const char *end = text.bytes + text.length;
    int64_t found = 0;
    for (const char *at = text.bytes;
         at <= end && vr_groovy_spend(groovy, 1 + part.length / BYTES_PER_STEP) &&
         (at = memmem(at, end - at, part.bytes, part.length));
         at++)
        found++;
    return vr_value_integer(found);
}

static VrValue substring(VrGroovy *groovy, const Call *call)
{
    return vr_string_slice(groovy, call->self, call->at[0].integer,
                           call->count > 1 ? call->at[1].integer : (int64_t)vr_string_units(call->self));
}

static VrValue char_at(VrGroovy *groovy, const Call *call)
{
    int64_t index = (int32_t)call->at[0].integer;
    return as_type(TRY(vr_string_slice(groovy, call->self, index, index + 1)), TYPE_CHARACTER);
}

static VrValue cut(VrGroovy *groovy, const Call *call)
{
    int64_t from, to;
    vr_cut_bounds(call, (int64_t)vr_string_units(call->self), &from, &to);
    return vr_string_slice(groovy, call->self, from, to);
}

static VrValue replace(VrGroovy *groovy, const Call *call)
{
    Text text = vr_text_of(groovy, call->self), old = vr_text_of(groovy, call->at[0]),
         new = vr_text_of(groovy, call->at[1]);
    const char *at = text.bytes, *end = at + text.length;
    Buffer buffer = {groovy};
    vr_buffer_add(&buffer, new.bytes, old.length ? 0 : new.length);
    while (at < end && vr_groovy_spend(groovy, 1)) {
        const char *found = old.length ? memmem(at, end - at, old.bytes, old.length) : g_utf8_next_char(at);
        if (!found)
            break;
        vr_buffer_add(&buffer, at, found - at);
        vr_buffer_add(&buffer, new.bytes, new.length);
        at = found + old.length;
    }
    vr_buffer_add(&buffer, at, end - at);
    return vr_buffer_finish(&buffer);
}

static VrValue reverse(VrGroovy *groovy, const Call *call)
{
    Text text = vr_text_of(groovy, call->self);
    Buffer buffer = {groovy};
    for (const char *end = text.bytes + text.length, *at; end > text.bytes; end = at) {
        at = g_utf8_prev_char(end);
        vr_buffer_add(&buffer, at, end - at);
    }
    return vr_buffer_finish(&buffer);
}

static VrValue concat(VrGroovy *groovy, const Call *call)
{
    return vr_string_concat(groovy, call->self, call->at[0]);
}

static const char *trimmed(VrGroovy *groovy, VrValue string)
{
    return vr_value_text(groovy, trim(groovy, &(Call){string}));
}

static VrValue to_number(VrGroovy *groovy, const Call *call)
{
    return vr_number_parse(groovy, call->variant, trimmed(groovy, call->self), 10);
}

static VrValue is_number(VrGroovy *groovy, const Call *call)
{
    VrValue number = to_number(groovy, call);
    return vr_value_boolean(!vr_thrown(number) || !vr_exception_is_catchable(number));
}

static VrValue to_boolean(VrGroovy *groovy, const Call *call)
{
    const char *text = trimmed(groovy, call->self);
    return vr_value_boolean(!g_ascii_strcasecmp(text, "true") || !g_ascii_strcasecmp(text, "y") ||
                            !strcmp(text, "1"));
}

static VrValue to_characters(VrGroovy *groovy, const Call *call)
{
    VrValue item, items = vr_items_of(groovy, call->self),
                  characters = vr_list_of(groovy, call->variant, NULL, 0);
    vr_list_foreach (groovy, items, i, item)
        vr_list_add(groovy, characters, call->variant == TYPE_ARRAY ? as_type(item, TYPE_CHARACTER) : item);
    return characters;
}

static VrValue formatted(VrGroovy *groovy, const Call *call)
{
    return vr_format(groovy, vr_value_text(groovy, call->self), call->at, call->count);
}

static VrValue starts_at(VrGroovy *groovy, const Call *call)
{
    int64_t from = call->at[1].integer, units = (int64_t)vr_string_units(call->self);
    return from < 0 || from > units
               ? vr_value_boolean(false)
               : has_affix(groovy, &(Call){TRY(vr_string_slice(groovy, call->self, from, units)), call->at});
}

static VrValue code_point_at(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer(vr_string_code(TRY(char_at(groovy, call))));
}

static VrValue to_character(VrGroovy *groovy, const Call *call)
{
    return char_at(groovy, &(Call){call->self, (VrValue[]){vr_value_integer(0)}});
}

static VrValue content_equals(VrGroovy *groovy, const Call *call)
{
    return is_one_of(call->at[0], STRINGS | ONLY(TYPE_BUILDER))
               ? vr_value_boolean(vr_value_equal(groovy, call->self, vr_string_of(groovy, call->at[0])))
               : VR_MISSING;
}

const Method vr_string_methods[] = {
    {"length", "", length},
    {"size", "", length},
    {"isEmpty", "", is_empty},
    {"trim", "", trim},
    {"strip", "", trim, true},
    {"isBlank", "", is_blank, true},
    {"isAllWhitespace", "", is_blank, true},
    {"toLowerCase", "|L", change_case},
    {"toUpperCase", "|L", change_case, true},
    {"capitalize", "", capitalize, true},
    {"uncapitalize", "", capitalize},
    {"equalsIgnoreCase", "o", equals_ignoring_case},
    {"compareToIgnoreCase", "s", compare_ignoring_case},
    {"startsWith", "s", has_affix},
    {"endsWith", "s", has_affix, true},
    {"contains", "s", contains},
    {"indexOf", "s|i", index_of},
    {"lastIndexOf", "s|i", last_index_of},
    {"count", "s", count},
    {"substring", "i|i", substring},
    {"subSequence", "ii", substring},
    {"charAt", "i", char_at},
    {"take", "i", cut, CUT_TAKES},
    {"drop", "i", cut},
    {"takeRight", "i", cut, CUT_TAKES | CUT_RIGHT},
    {"dropRight", "i", cut, CUT_RIGHT},
    {"replace", "ss", replace},
    {"reverse", "", reverse},
    {"concat", "s", concat},
    {"toInteger", "", to_number, TYPE_INTEGER},
    {"toLong", "", to_number, TYPE_LONG},
    {"toFloat", "", to_number, TYPE_FLOAT},
    {"toDouble", "", to_number, TYPE_DOUBLE},
    {"toBigInteger", "", to_number, TYPE_BIG_INTEGER},
    {"toBigDecimal", "", to_number, TYPE_DECIMAL},
    {"isInteger", "", is_number, TYPE_INTEGER},
    {"isLong", "", is_number, TYPE_LONG},
    {"isFloat", "", is_number, TYPE_FLOAT},
    {"isDouble", "", is_number, TYPE_DOUBLE},
    {"isBigInteger", "", is_number, TYPE_BIG_INTEGER},
    {"isBigDecimal", "", is_number, TYPE_DECIMAL},
    {"isNumber", "", is_number, TYPE_DECIMAL},
    {"toBoolean", "", to_boolean},
    {"toList", "", to_characters, TYPE_LIST},
    {"toSet", "", to_characters, TYPE_SET},
    {"toCharArray", "", to_characters, TYPE_ARRAY},
    {"getChars", "", to_characters, TYPE_ARRAY},
    {"format", "s*", vr_method_format},
    {"formatted", "*", formatted},
    {"startsWith", "si", starts_at},
    {"codePointAt", "i", code_point_at},
    {"toCharacter", "", to_character},
    {"contentEquals", "o", content_equals},
    {"stripLeading", "", trim, BY_UNICODE | KEEPS_END},
    {"stripTrailing", "", trim, BY_UNICODE | KEEPS_START},
    {"intern", "", vr_method_text},
    {NULL},
};

static VrValue value_of(VrGroovy *groovy, const Call *call)
{
    return call->count ? vr_java_string_of(groovy, call->at[0]) : vr_value_string(groovy, "");
}

static VrValue join(VrGroovy *groovy, const Call *call)
{
    bool is_list = call->count == 2 && is_one_of(call->at[1], SEQUENCES);
    return vr_invoke_named(
        groovy, is_list ? call->at[1] : vr_list_of(groovy, TYPE_LIST, call->at + 1, call->count - 1), "join",
        call->at, 1);
}

static VrValue format_for_locale(VrGroovy *groovy, const Call *call)
{
    TRY(vr_locale_require_english(groovy, call->at[0]));
    return vr_method_format(groovy, &(Call){call->self, call->at + 1, call->count - 1});
}

const Method vr_string_statics[] = {
    {"new", "|s", value_of},
    {"new", "a|C", vr_method_decode_bytes},
    {"format", "Ls*", format_for_locale},
    {"CASE_INSENSITIVE_ORDER", NULL, vr_case_insensitive_order},
    {"valueOf", "o", value_of},
    {"format", "s*", vr_method_format},
    {"join", "s*", join},
    {NULL},
};

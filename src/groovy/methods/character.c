/* Character. Each method is also a static one. */
#include "tables.h"

enum {
    DIGIT,
    LETTER,
    LETTER_OR_DIGIT,
    UPPER,
    LOWER,
    SPACE
};

static VrValue subject_of(const Call *call)
{
    VrValue value = call->count ? call->at[0] : call->self;
    return value.variant == TYPE_CHARACTER ? value : VR_MISSING;
}

static VrValue test(VrGroovy *groovy, const Call *call)
{
    if (is_missing(subject_of(call)))
        return VR_MISSING;
    gunichar c = vr_string_code(subject_of(call));
    const bool answers[] = {
        g_unichar_isdigit(c), g_unichar_isalpha(c), g_unichar_isdigit(c) || g_unichar_isalpha(c),
        g_unichar_isupper(c), g_unichar_islower(c), vr_is_java_space(c)};
    return vr_value_boolean(answers[call->variant]);
}

static VrValue change_case(VrGroovy *groovy, const Call *call)
{
    if (is_missing(subject_of(call)))
        return VR_MISSING;
    return vr_string_character(groovy, (call->variant == UPPER ? g_unichar_toupper : g_unichar_tolower)(
                                           vr_string_code(subject_of(call))));
}

#define ROWS(parameters)                                                                                     \
    {"isDigit", parameters, test, DIGIT}, {"isLetter", parameters, test, LETTER},                            \
        {"isLetterOrDigit", parameters, test, LETTER_OR_DIGIT}, {"isUpperCase", parameters, test, UPPER},    \
        {"isLowerCase", parameters, test, LOWER}, {"isWhitespace", parameters, test, SPACE},                 \
        {"toUpperCase", parameters, change_case, UPPER},                                                     \
    {                                                                                                        \
        "toLowerCase", parameters, change_case, LOWER                                                        \
    }

const Method vr_character_methods[] = {ROWS(""), {"charValue", "", vr_method_self}, {NULL}};
const Method vr_character_statics[] = {ROWS("s"), {NULL}};

/* Which tables each type has, and which row a call takes. */
#include "groovy/methods.h"

#define ITERABLE (~(CLASSES | ONLY(TYPE_SCRIPT) | ONLY(TYPE_OBJECT)))

__attribute__((weak)) const MethodTable vr_method_tables[] = {
    {STRINGS, vr_string_methods},
    {STRINGS, vr_text_methods},
    {STRINGS, vr_string_regex_methods},
    {STRINGS, vr_encoding_methods},
    {NUMBERS, vr_number_methods},
    {ONLY(TYPE_RANGE), vr_range_methods},
    {ONLY(TYPE_ARRAY), vr_bytes_methods},
    {SEQUENCES, vr_list_methods},
    {SEQUENCES, vr_list_changing_methods},
    {ONLY(TYPE_MAP), vr_map_methods},
    {SEQUENCES | ONLY(TYPE_MAP), vr_ordering_methods},
    {ONLY(TYPE_ENTRY), vr_entry_methods},
    {ONLY(TYPE_CLOSURE), vr_closure_methods},
    {ONLY(TYPE_PATTERN), vr_pattern_methods},
    {ONLY(TYPE_MATCHER), vr_matcher_methods},
    {ONLY(TYPE_EXCEPTION), vr_exception_methods},
    {ONLY(TYPE_SCRIPT), vr_script_methods},
    {ONLY(TYPE_BINDING), vr_binding_methods},
    {ONLY(TYPE_BUILDER), vr_builder_methods},
    {ONLY(TYPE_RANDOM), vr_random_methods},
    {ONLY(TYPE_SLURPER), vr_slurper_methods},
    {ONLY(TYPE_JSON_BUILDER), vr_json_builder_methods},
    {ONLY(TYPE_DATE), vr_date_methods},
    {ONLY(TYPE_DATE_FORMAT), vr_date_format_methods},
    {ONLY(TYPE_LOCAL_TIME) | ONLY(TYPE_LOCAL_DATE), vr_local_time_methods},
    {ONLY(TYPE_TIME_FORMAT), vr_time_format_methods},
    {ITERABLE, vr_iteration_methods},
    {ANYTHING, vr_object_methods},
    {0},
};

static const Types letters['z' + 1] = {
    ['b'] = ONLY(TYPE_BOOLEAN),
    ['c'] = ONLY(TYPE_CLOSURE),
    ['d'] = ONLY(TYPE_DATE),
    ['e'] = ONLY(TYPE_EXCEPTION),
    ['f'] = ONLY(TYPE_TIME_FORMAT),
    ['i'] = WHOLE_NUMBERS,
    ['l'] = SEQUENCES,
    ['m'] = ONLY(TYPE_MAP),
    ['n'] = NUMBERS,
    ['o'] = ANYTHING,
    ['p'] = STRINGS | ONLY(TYPE_PATTERN),
    ['s'] = STRINGS,
    ['t'] = CLASSES,
    ['z'] = ONLY(TYPE_ZONE),
};

__attribute__((weak)) bool vr_method_takes(const Method *method, size_t count)
{
    const char *parameters = method->parameters;
    return parameters && count >= strcspn(parameters, "|*") &&
           (strchr(parameters, '*') || count <= strlen(parameters) - (strchr(parameters, '|') != NULL));
}

static bool fits(const Method *method, const VrInvocation *call)
{
    if (*method->name != *call->name || strcmp(method->name, call->name) != 0 ||
        !vr_method_takes(method, call->count))
        return false;
    const char *letter = method->parameters;
    for (size_t i = 0; i < call->count && *letter != '*'; i++, letter++) {
        letter += *letter == '|';
        if (!is_one_of(call->arguments[i], letters[(int)*letter]))
            return false;
    }
    return true;
}

__attribute__((weak)) VrValue vr_method_try(VrGroovy *groovy, const Method *rows, VrValue self,
                                            const VrInvocation *call)
{
    for (; rows && rows->name; rows++) {
        if (!fits(rows, call))
            continue;
        VrValue padded[MAX_PARAMETERS] = {0};
        for (size_t i = 0; i < MIN(call->count, MAX_PARAMETERS); i++)
            padded[i] = call->arguments[i];
        VrValue result =
            rows->run(groovy, &(Call){self, call->count > MAX_PARAMETERS ? call->arguments : padded,
                                      call->count, rows->variant});
        return vr_groovy_spend(groovy, 0) ? result : groovy->halted;
    }
    return VR_MISSING;
}

VrValue vr_invoke_builtin(VrGroovy *groovy, VrValue object, const VrInvocation *call)
{
    VrValue result = VR_MISSING;
    vr_groovy_spend(groovy,
                    4 + (object.kind == VR_VALUE_STRING ? vr_string_units(object) / BYTES_PER_STEP : 0));
    for (const MethodTable *table = vr_method_tables; table->rows && is_missing(result); table++)
        if (is_one_of(object, table->receivers))
            result = vr_method_try(groovy, table->rows, object, call);
    return is_missing(result) && object.variant == TYPE_BUILDER
               ? vr_invoke_builtin(groovy, vr_string_of(groovy, object), call)
               : result;
}

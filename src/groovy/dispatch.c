#include "scope.h"

#define ITERABLE (~(CLASSES | ONLY(TYPE_SCRIPT) | ONLY(TYPE_OBJECT)))

const MethodTable vr_method_tables[] = {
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

bool vr_method_takes(const Method *method, size_t count)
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

VrValue vr_method_try(VrGroovy *groovy, const Method *rows, VrValue self, const VrInvocation *call)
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

static VrValue invoke_builtin(VrGroovy *groovy, VrValue object, const VrInvocation *call)
{
    VrValue result = VR_MISSING;
    vr_groovy_spend(groovy,
                    4 + (object.kind == VR_VALUE_STRING ? vr_string_units(object) / BYTES_PER_STEP : 0));
    for (const MethodTable *table = vr_method_tables; table->rows && is_missing(result); table++)
        if (is_one_of(object, table->receivers))
            result = vr_method_try(groovy, table->rows, object, call);
    return result;
}

/* What the host has added to an exception has getters, too. */
static VrValue invoke_added_getter(VrValue exception, const VrInvocation *call)
{
    if (call->count || !g_str_has_prefix(call->name, "get") || !call->name[3])
        return VR_MISSING;
    g_autofree char *name = g_strdup(call->name + 3);
    *name = g_ascii_tolower(*name);
    VrValue properties = ((const Exception *)exception.pointer)->properties;
    return vr_map_has(properties, name) ? vr_map_get(properties, name) : VR_MISSING;
}

VrValue vr_invoke_if_known(VrGroovy *groovy, VrValue object, const VrInvocation *call)
{
    if (!vr_groovy_may_nest(groovy, 0))
        return groovy->halted;
    const Object *host = object.kind == VR_VALUE_OBJECT ? object.pointer : NULL;
    VrValue result = VR_MISSING;
    if (host && host->class->call)
        result = host->class->call(groovy, host->self, call);
    else if (object.variant == TYPE_SCRIPT)
        result = vr_script_call(groovy, object.pointer, call);
    else if (is_one_of(object, CLASSES))
        result = vr_method_try(groovy, vr_class_statics(object), object, call);
    else if (object.kind == VR_VALUE_EXCEPTION)
        result = invoke_added_getter(object, call);
    if (is_missing(result))
        result = invoke_builtin(groovy, object, call);
    if (is_missing(result) && object.variant == TYPE_BUILDER)
        result = invoke_builtin(groovy, vr_string_of(groovy, object), call);
    VrValue held = is_missing(result) ? vr_map_get(object, call->name) : VR_NULL;
    return held.kind == VR_VALUE_CLOSURE ? vr_closure_call(groovy, held, call->arguments, call->count)
                                         : result;
}

const char *vr_invocation_text(VrGroovy *groovy, const VrInvocation *call)
{
    Buffer buffer = {groovy};
    vr_buffer_printf(&buffer, "%s(", call->name);
    for (size_t i = 0; i < call->count; i++)
        vr_buffer_printf(&buffer, "%s%s", i ? ", " : "", vr_value_class(call->arguments[i]));
    vr_buffer_add_text(&buffer, ")");
    return vr_value_text(groovy, vr_buffer_finish(&buffer));
}

static const char *class_name_of(VrValue object)
{
    if (object.variant == TYPE_EXCEPTION_CLASS)
        return ((const ExceptionClass *)object.pointer)->name;
    return object.variant == TYPE_CLASS ? vr_class_row(object)->name : vr_value_class(object);
}

VrValue vr_groovy_invoke(VrGroovy *groovy, VrValue object, const VrInvocation *call)
{
    VrValue result = vr_invoke_if_known(groovy, object, call);
    if (!is_missing(result))
        return result;
    if (is_null(object))
        return vr_throw(groovy, "NullPointerException", "Cannot invoke method %s() on null object",
                        call->name);
    for (size_t i = 0; i < call->count; i++)
        if (is_null(call->arguments[i]))
            return vr_throw(groovy, "NullPointerException", "%s.%s cannot take null", class_name_of(object),
                            vr_invocation_text(groovy, call));
    return vr_unsupported(groovy, "the method %s.%s", class_name_of(object),
                          vr_invocation_text(groovy, call));
}

VrValue vr_invoke_named(VrGroovy *groovy, VrValue object, const char *name, const VrValue *arguments,
                        size_t count)
{
    return vr_groovy_invoke(groovy, object, &(VrInvocation){name, arguments, count});
}

const char *vr_accessor_name(char name[MAX_ACCESSOR], const char *prefix, const char *property)
{
    g_snprintf(name, MAX_ACCESSOR, "%s%c%.100s", prefix, g_ascii_toupper(*property),
               *property ? property + 1 : "");
    return name;
}

/* A property of a list is that of each item. */
static VrValue property_of_each(VrGroovy *groovy, VrValue list, const char *name)
{
    VrValue item, values = vr_list_new(groovy);
    vr_list_foreach (groovy, list, i, item) {
        if (is_null(item))
            continue;
        VrValue value = TRY(vr_property_if_known(groovy, item, name));
        if (is_missing(value))
            return value;
        vr_list_add(groovy, values, value);
    }
    return values;
}

/* A map's property is its entry, and most reads need no key of their own. */
static VrValue property_of_map(VrGroovy *groovy, VrValue map, const char *name)
{
    size_t length = strlen(name);
    if (!is_null(((const Map *)map.pointer)->fallback))
        return vr_map_read(groovy, map, vr_value_string(groovy, name));
    String key = {(char *)name, length, vr_count_units(name, length)};
    return vr_map_read(groovy, map, (VrValue){VR_VALUE_STRING, TYPE_STRING, .pointer = &key});
}

VrValue vr_property_if_known(VrGroovy *groovy, VrValue object, const char *name)
{
    if (!vr_groovy_may_nest(groovy, 0))
        return groovy->halted;
    const Object *host = object.kind == VR_VALUE_OBJECT ? object.pointer : NULL;
    if (host)
        return host->class->get ? host->class->get(groovy, host->self, name) : VR_MISSING;
    if (object.kind == VR_VALUE_MAP)
        return property_of_map(groovy, object, name);
    if (object.variant == TYPE_SCRIPT)
        return vr_script_get(groovy, object.pointer, name);
    if (object.variant == TYPE_ARRAY && vr_str_equal(name, "length"))
        return vr_value_integer((int64_t)vr_list_size(object));
    char getter[MAX_ACCESSOR];
    VrValue value = is_one_of(object, CLASSES) ? vr_class_constant(groovy, object, name) : VR_MISSING;
    if (is_missing(value) && *name)
        value = vr_invoke_if_known(groovy, object, &(VrInvocation){vr_accessor_name(getter, "get", name)});
    if (is_missing(value) && *name)
        value = vr_invoke_if_known(groovy, object, &(VrInvocation){vr_accessor_name(getter, "is", name)});
    return is_missing(value) && is_one_of(object, SEQUENCES) ? property_of_each(groovy, object, name) : value;
}

VrValue vr_groovy_property(VrGroovy *groovy, VrValue object, const char *name)
{
    if (is_null(object))
        return vr_throw(groovy, "NullPointerException", "Cannot get property '%s' on null object", name);
    VrValue value = vr_property_if_known(groovy, object, name);
    if (!is_missing(value))
        return value;
    if (object.variant == TYPE_SCRIPT)
        return vr_throw(groovy, "MissingPropertyException", "No such property: %s for class: Script", name);
    return vr_unsupported(groovy, "the property %s.%s", class_name_of(object), name);
}

VrValue vr_property_assign_if_known(VrGroovy *groovy, VrValue object, const char *name, VrValue value)
{
    const Object *host = object.kind == VR_VALUE_OBJECT ? object.pointer : NULL;
    if (host)
        return host->class->set ? host->class->set(groovy, host->self, name, value) : VR_MISSING;
    if (object.kind == VR_VALUE_MAP)
        return vr_subscript_assign(groovy, object, vr_value_string(groovy, name), value);
    if (object.variant == TYPE_SCRIPT)
        return vr_script_set(groovy, object.pointer, name, value);
    char setter[MAX_ACCESSOR];
    return invoke_builtin(groovy, object, &(VrInvocation){vr_accessor_name(setter, "set", name), &value, 1});
}

VrValue vr_property_assign(VrGroovy *groovy, VrValue object, const char *name, VrValue value)
{
    if (is_null(object))
        return vr_throw(groovy, "NullPointerException", "Cannot set property '%s' on null object", name);
    if (is_missing(TRY(vr_property_assign_if_known(groovy, object, name, value))))
        return vr_unsupported(groovy, "assigning to %s.%s", class_name_of(object), name);
    return value;
}

#include "groovy/objects/objects.h"

bool vr_rows_have(const Method *rows, const char *name)
{
    for (; rows && rows->name; rows++)
        if (vr_str_equal(rows->name, name))
            return true;
    return false;
}

static VrValue use_instance(VrGroovy *groovy, Instance *instance, const NameUse *use)
{
    return instance->self.variant == TYPE_SCRIPT ? vr_script_use(groovy, instance, use)
                                                 : vr_instance_use(groovy, instance, use);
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
    Instance *instance = vr_instance_of(object);
    VrValue result = instance ? use_instance(groovy, instance, &(NameUse){call->name, call}) : VR_MISSING;
    if (!is_missing(result) || (instance && object.variant != TYPE_SCRIPT))
        return result;
    if (host && host->class->call)
        result = host->class->call(groovy, host->self, call);
    else if (is_one_of(object, CLASSES))
        result = vr_method_try(groovy, vr_class_statics(object), object, call);
    else if (object.kind == VR_VALUE_EXCEPTION)
        result = invoke_added_getter(object, call);
    if (is_missing(result) && vr_is_class(object))
        result = vr_method_try(groovy, vr_class_methods, object, call);
    if (is_missing(result))
        result = vr_invoke_builtin(groovy, object, call);
    if (is_missing(result))
        result = vr_method_try(groovy, vr_reflection_methods, object, call);
    if (is_missing(result))
        result = vr_use_name_through(groovy, object, &(NameUse){call->name, call});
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
    if (vr_instance_of(object))
        return vr_instance_of(object)->class->name;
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
    const Instance *instance = vr_instance_of(object);
    if (instance && (object.variant != TYPE_SCRIPT || vr_class_has_method(instance->class, call->name)))
        return vr_instance_lacks_method(groovy, instance, call);
    for (size_t i = 0; i < call->count && !instance; i++)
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
    size_t length = g_strlcpy(name, prefix, MAX_ACCESSOR);
    g_strlcpy(name + length, property, MAX_ACCESSOR - length);
    name[length] = g_ascii_toupper(name[length]);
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
    Instance *instance = vr_instance_of(object);
    VrValue declared = instance ? use_instance(groovy, instance, &(NameUse){name}) : VR_MISSING;
    if (!is_missing(declared) || (instance && !is_one_of(object, SEQUENCES)))
        return declared;
    VrValue own = vr_str_equal(name, "class") ? VR_MISSING : vr_native_property(groovy, object, name);
    if (!is_missing(own))
        return own;
    if (vr_str_equal(name, "class") && object.kind != VR_VALUE_MAP)
        return vr_is_class(object) || (host && vr_str_equal(host->class->name, "Class"))
                   ? object
                   : vr_invoke_if_known(groovy, object, &(VrInvocation){"getClass"});
    if (host && !vr_is_class(object))
        return host->class->get ? host->class->get(groovy, host->self, name) : VR_MISSING;
    if (object.kind == VR_VALUE_MAP)
        return property_of_map(groovy, object, name);
    if (object.variant == TYPE_BINDING && !vr_str_equal(name, "variables"))
        return vr_invoke_named(groovy, object, "getVariable", (VrValue[]){vr_value_string(groovy, name)}, 1);
    if (object.variant == TYPE_ARRAY && vr_str_equal(name, "length"))
        return vr_value_integer((int64_t)vr_list_size(object));
    char getter[MAX_ACCESSOR];
    if (object.kind == VR_VALUE_CLOSURE) {
        VrValue value =
            vr_invoke_builtin(groovy, object, &(VrInvocation){vr_accessor_name(getter, "get", name)});
        return is_missing(value) && *name ? vr_use_name_through(groovy, object, &(NameUse){name}) : value;
    }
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
    if (vr_instance_of(object))
        return vr_instance_lacks_property(groovy, vr_instance_of(object), name);
    return vr_unsupported(groovy, "the property %s.%s", class_name_of(object), name);
}

VrValue vr_property_assign_if_known(VrGroovy *groovy, VrValue object, const char *name, VrValue value)
{
    const Object *host = object.kind == VR_VALUE_OBJECT ? object.pointer : NULL;
    Instance *instance = vr_instance_of(object);
    if (!vr_groovy_may_nest(groovy, 0))
        return groovy->halted;
    if (instance)
        return use_instance(groovy, instance, &(NameUse){name, .value = &value});
    if (host)
        return host->class->set ? host->class->set(groovy, host->self, name, value) : VR_MISSING;
    if (object.kind == VR_VALUE_MAP)
        return vr_subscript_assign(groovy, object, vr_value_string(groovy, name), value);
    if (object.variant == TYPE_BINDING)
        return vr_property_assign_if_known(groovy, vr_binding_variables(object), name, value);
    char setter[MAX_ACCESSOR];
    VrValue result =
        vr_invoke_builtin(groovy, object, &(VrInvocation){vr_accessor_name(setter, "set", name), &value, 1});
    return is_missing(result) ? vr_use_name_through(groovy, object, &(NameUse){name, .value = &value})
                              : result;
}

VrValue vr_property_assign(VrGroovy *groovy, VrValue object, const char *name, VrValue value)
{
    if (is_null(object))
        return vr_throw(groovy, "NullPointerException", "Cannot set property '%s' on null object", name);
    if (!is_missing(TRY(vr_property_assign_if_known(groovy, object, name, value))))
        return value;
    return vr_instance_of(object) ? vr_instance_lacks_property(groovy, vr_instance_of(object), name)
                                  : vr_unsupported(groovy, "assigning to %s.%s", class_name_of(object), name);
}

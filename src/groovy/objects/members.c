/* Which method or property a name means, in the order that Groovy searches. */
#include "groovy/syntax/lexer.h"
#include "objects.h"

static bool is_collection(const Instance *instance)
{
    return instance->class->collection && !instance->is_class;
}

static VrValue call_member(VrGroovy *groovy, Instance *instance, const Member *method,
                           const VrInvocation *call)
{
    if (vr_member_is_static(method))
        instance = vr_instance_of(TRY(vr_class_initialize(groovy, method->owner)));
    TRY(vr_member_usable(groovy, method));
    VrValue key = VR_NULL;
    if (vr_member_annotation(method, "Memoized")) {
        key = vr_list_of(groovy, TYPE_LIST, call->arguments, call->count);
        vr_list_add(groovy, key, vr_value_string(groovy, method->owner->name));
        vr_list_add(groovy, key, vr_value_string(groovy, method->syntax->text));
        instance->memos = is_null(instance->memos) ? vr_map_new(groovy) : instance->memos;
        const Slot *known = vr_map_find(instance->memos, key);
        if (known)
            return known->value;
    }
    VrValue result = TRY(vr_function_call(groovy, vr_instance_scope(instance, method->owner), method->syntax,
                                          call->arguments, call->count));
    if (!is_null(key))
        vr_map_set(groovy, instance->memos, key, result);
    return result;
}

/* The method of @class that fits better than @fit, which it then lowers. */
static const Member *better_in(const VrClass *class, const Instance *instance, const VrInvocation *call,
                               int *fit)
{
    const GPtrArray *overloads = g_hash_table_lookup(class->methods, call->name);
    const Member *best = NULL;
    if (overloads) {
        vr_source_admit(class->source);
        vr_groovy_spend(instance->groovy, overloads->len);
    }
    for (unsigned i = 0; overloads && i < overloads->len; i++) {
        const Member *each = overloads->pdata[i];
        if (each->syntax->flags & VR_SYNTAX_ABSTRACT || (instance->is_class && !vr_member_is_static(each)))
            continue;
        int distance = vr_function_fit(each->syntax, call->arguments, call->count);
        if (distance >= 0 && distance < *fit) {
            best = each;
            *fit = distance;
        }
    }
    return best;
}

static const Member *field_in(const VrClass *class, const Instance *instance, const char *name)
{
    const Member *field = g_hash_table_lookup(class->fields, name);
    return field && (!instance->is_class || vr_member_is_static(field)) ? field : NULL;
}

static bool is_boolean(const Member *member)
{
    return vr_str_equal(member->syntax->type, "boolean");
}

static bool is_read_only(const Member *field)
{
    return field->syntax->flags & VR_SYNTAX_FINAL || field->owner->flags & VR_SYNTAX_INTERFACE ||
           (vr_member_annotation(field->owner->head, "Immutable") && vr_member_is_property(field) &&
            !vr_member_is_static(field));
}

/* The getter or setter that Groovy gives a property of @class. */
static VrValue call_accessor(VrGroovy *groovy, Instance *instance, const VrClass *class, const char *property,
                             const VrInvocation *call)
{
    const Member *field = property ? field_in(class, instance, property) : NULL;
    if (!field || !vr_member_is_property(field) || call->count != (*call->name == 's'))
        return VR_MISSING;
    if (!call->count)
        return *call->name == 'g' || is_boolean(field) ? vr_field_read(groovy, instance, field) : VR_MISSING;
    if (is_read_only(field) || vr_declared_distance(field->syntax, call->arguments[0]) < 0)
        return VR_MISSING;
    TRY(vr_field_write(groovy, instance, field, call->arguments[0]));
    return VR_NULL;
}

VrValue vr_declared_call(VrGroovy *groovy, Instance *instance, unsigned from, const VrInvocation *call)
{
    char buffer[MAX_ACCESSOR];
    const char *property = vr_accessor_property(buffer, call->name);
    const GPtrArray *lineage = instance->class->lineage;
    const Member *best = NULL;
    int fit = INT_MAX;
    for (unsigned i = from; i < lineage->len; i++) {
        const VrClass *each = lineage->pdata[i];
        best = better_in(each, instance, call, &fit) ?: best;
        if (fit < FIT_PADDED)
            continue;
        VrValue generated = call_accessor(groovy, instance, each, property, call);
        if (is_missing(generated) && each->head->annotation_count)
            generated = vr_transform_call(groovy, instance, each, call);
        if (!is_missing(generated))
            return generated;
    }
    return best ? call_member(groovy, instance, best, call) : VR_MISSING;
}

static bool has_only_statics(const VrClass *class, const char *name)
{
    vr_lineage_foreach (class, each) {
        const GPtrArray *overloads = g_hash_table_lookup(each->methods, name);
        for (unsigned i = 0; overloads && i < overloads->len; i++)
            if (!vr_member_is_static(overloads->pdata[i]))
                return false;
    }
    return vr_class_has_method(class, name);
}

/* A subclass's method of the same name does not take the place of a private or a static one. */
VrValue vr_bound_call(VrGroovy *groovy, const VrScope *scope, const VrInvocation *call)
{
    Instance *instance = vr_instance_of(scope->self);
    if (instance->class != scope->class && has_only_statics(scope->class, call->name))
        return vr_declared_call(groovy, scope->class->statics, 0, call);
    const Member *own =
        instance->class == scope->class ? NULL : better_in(scope->class, instance, call, &(int){INT_MAX});
    return own && own->syntax->flags & VR_SYNTAX_PRIVATE ? call_member(groovy, instance, own, call)
                                                         : VR_MISSING;
}

VrValue vr_declared_get(VrGroovy *groovy, Instance *instance, unsigned from, const char *name)
{
    char getter_name[MAX_ACCESSOR], tester_name[MAX_ACCESSOR];
    const VrInvocation getter = {vr_accessor_name(getter_name, "get", name)},
                       tester = {vr_accessor_name(tester_name, "is", name)};
    const GPtrArray *lineage = instance->class->lineage;
    const Member *hidden = NULL;
    for (unsigned i = from; i < lineage->len; i++) {
        const VrClass *each = lineage->pdata[i];
        const Member *method = better_in(each, instance, &tester, &(int){FIT_PACKED});
        if (!method || !word_in(method->syntax->type ?: "", "boolean Boolean "))
            method = better_in(each, instance, &getter, &(int){FIT_PACKED});
        if (method)
            return call_member(groovy, instance, method, &getter);
        VrValue generated =
            each->head->annotation_count ? vr_transform_call(groovy, instance, each, &getter) : VR_MISSING;
        if (!is_missing(generated))
            return generated;
        const Member *field = field_in(each, instance, name);
        if (field && vr_member_is_property(field))
            return vr_field_read(groovy, instance, field);
        hidden = hidden ?: field;
    }
    return hidden ? vr_field_read(groovy, instance, hidden) : VR_MISSING;
}

static VrValue read_only(VrGroovy *groovy, const Instance *instance, const char *name)
{
    return vr_throw(groovy, "ReadOnlyPropertyException", "Cannot set readonly property: %s for class: %s",
                    name, instance->class->name);
}

/* A lone setter takes what an assignment to its parameter would. */
static VrValue call_setter(VrGroovy *groovy, Instance *instance, const VrClass *class,
                           const VrInvocation *call)
{
    const Member *setter = better_in(class, instance, call, &(int){FIT_PACKED});
    if (setter)
        return call_member(groovy, instance, setter, call);
    const GPtrArray *overloads = g_hash_table_lookup(class->methods, call->name);
    setter = overloads && overloads->len == 1 ? overloads->pdata[0] : NULL;
    if (!setter || setter->syntax->children[0]->count != 1 || setter->syntax->flags & VR_SYNTAX_ABSTRACT ||
        (instance->is_class && !vr_member_is_static(setter)))
        return VR_MISSING;
    VrValue value = TRY(vr_declared_cast(groovy, setter->syntax->children[0]->children[0], *call->arguments));
    return call_member(groovy, instance, setter, &(VrInvocation){call->name, &value, 1});
}

VrValue vr_declared_set(VrGroovy *groovy, Instance *instance, unsigned from, const char *name, VrValue value)
{
    char setter_name[MAX_ACCESSOR];
    const VrInvocation setter = {vr_accessor_name(setter_name, "set", name), &value, 1};
    const GPtrArray *lineage = instance->class->lineage;
    const Member *field = NULL;
    for (unsigned i = from; i < lineage->len && !(field && vr_member_is_property(field)); i++) {
        if (!is_missing(TRY(call_setter(groovy, instance, lineage->pdata[i], &setter))))
            return value;
        /* A property's setter comes before a subclass's field of that name. */
        const Member *own = field_in(lineage->pdata[i], instance, name);
        field = own && (!field || vr_member_is_property(own)) ? own : field;
    }
    if (!field)
        return VR_MISSING;
    return is_read_only(field) && !(field->syntax->flags & VR_SYNTAX_ACCESS)
               ? read_only(groovy, instance, name)
               : vr_field_write(groovy, instance, field, value);
}

/* Calls one of the methods by which a class answers for any name. */
static VrValue call_hook(VrGroovy *groovy, Instance *instance, unsigned from, const char *hook,
                         const char *name, const VrValue *value)
{
    const GPtrArray *lineage = instance->class->lineage;
    for (unsigned i = from; i < lineage->len; i++) {
        if (!g_hash_table_contains(((const VrClass *)lineage->pdata[i])->methods, hook))
            continue;
        const VrValue arguments[] = {vr_value_string(groovy, name), value ? *value : VR_NULL};
        return vr_declared_call(groovy, instance, from, &(VrInvocation){hook, arguments, value ? 2 : 1});
    }
    return VR_MISSING;
}

VrValue vr_method_missing(VrGroovy *groovy, Instance *instance, const VrInvocation *call)
{
    const char *hook = instance->is_class                                      ? "$static_methodMissing"
                       : vr_class_has_method(instance->class, "methodMissing") ? "methodMissing"
                                                                               : "invokeMethod";
    if (!vr_class_has_method(instance->class, hook))
        return VR_MISSING;
    VrValue arguments = vr_list_of(groovy, TYPE_ARRAY, call->arguments, call->count);
    return call_hook(groovy, instance, 0, hook, call->name, &arguments);
}

VrValue vr_property_missing(VrGroovy *groovy, Instance *instance, const char *name, const VrValue *value)
{
    if (instance->is_class)
        return call_hook(groovy, instance, 0, "$static_propertyMissing", name, value);
    VrValue result = call_hook(groovy, instance, 0, value ? "set" : "get", name, value);
    return is_missing(result) ? call_hook(groovy, instance, 0, "propertyMissing", name, value) : result;
}

/* Asks each field that has @Delegate. */
static VrValue ask_delegates(VrGroovy *groovy, Instance *instance, const NameUse *use)
{
    vr_lineage_foreach (instance->class, each) {
        for (unsigned i = 0; each->has_delegate && !instance->is_class && i < each->members->len; i++) {
            const Member *field = each->members->pdata[i];
            if (field->syntax->kind != VR_SYNTAX_DECLARE || !vr_member_annotation(field, "Delegate"))
                continue;
            VrValue result = vr_use_name_of(groovy, TRY(vr_field_read(groovy, instance, field)), use);
            if (!is_missing(result))
                return result;
        }
    }
    return VR_MISSING;
}

/* A map has any of the methods, and a closure the one that is abstract. */
static VrValue call_stand_in(VrGroovy *groovy, const Instance *instance, const VrInvocation *call)
{
    VrValue closure = vr_map_get(instance->stand_in, call->name);
    if (instance->stand_in.kind == VR_VALUE_CLOSURE && vr_class_leaves_abstract(instance->class, call->name))
        closure = instance->stand_in;
    return closure.kind == VR_VALUE_CLOSURE ? vr_closure_call(groovy, closure, call->arguments, call->count)
                                            : VR_MISSING;
}

static VrValue call_inherited(VrGroovy *groovy, Instance *instance, const VrInvocation *call)
{
    const Method *const of_instances[] = {instance->constant ? vr_enum_methods : NULL, vr_instance_methods,
                                          vr_reflection_methods},
                        *const of_classes[] = {instance->class->flags & VR_SYNTAX_ENUM ? vr_enum_statics
                                                                                       : NULL,
                                               vr_class_methods, vr_instance_methods, vr_reflection_methods};
    const Method *const *tables = instance->is_class ? of_classes : of_instances;
    size_t count = instance->is_class ? G_N_ELEMENTS(of_classes) : G_N_ELEMENTS(of_instances);
    VrValue self = instance->self, result = VR_MISSING;
    if (instance->class->exception.name && !instance->is_class)
        result = vr_method_try(groovy, vr_exception_methods, self, call);
    if (is_collection(instance))
        result = vr_invoke_builtin(groovy, self, call);
    for (size_t i = 0; i < count && is_missing(result); i++)
        result = vr_method_try(groovy, tables[i], self, call);
    if (is_missing(result) && instance->constant)
        result = vr_method_try(groovy, vr_enum_statics, self, call);
    return is_missing(result) && word_in(call->name, COMMON_METHODS) ? vr_invoke_builtin(groovy, self, call)
                                                                     : result;
}

/* What has no iterator is walked as one item. */
static VrValue call_on_items(VrGroovy *groovy, Instance *instance, const VrInvocation *call)
{
    bool walks = word_in(call->name, WALKING_METHODS);
    if (!walks && (instance->is_class || !vr_class_implements(instance->class, "Iterable")))
        return VR_MISSING;
    VrValue items = TRY(vr_instance_items(groovy, instance));
    items = is_null(items) ? vr_list_of(groovy, TYPE_LIST, &instance->self, 1) : items;
    VrValue result = vr_invoke_builtin(groovy, items, call);
    return g_str_has_prefix(call->name, "each") && vr_value_identical(result, items) ? instance->self
                                                                                     : result;
}

static VrValue call_held(VrGroovy *groovy, Instance *instance, const VrInvocation *call)
{
    VrValue held = vr_class_has_property(instance->class, call->name)
                       ? TRY(vr_declared_get(groovy, instance, 0, call->name))
                       : VR_NULL;
    return held.kind == VR_VALUE_CLOSURE ? vr_closure_call(groovy, held, call->arguments, call->count)
                                         : VR_MISSING;
}

VrValue vr_instance_call(VrGroovy *groovy, Instance *instance, unsigned from, const VrInvocation *call)
{
    VrValue result = call_stand_in(groovy, instance, call);
    if (is_missing(result))
        result = vr_declared_call(groovy, instance, from, call);
    if (is_missing(result))
        result = call_inherited(groovy, instance, call);
    if (is_missing(result))
        result = ask_delegates(groovy, instance, &(NameUse){call->name, call});
    if (is_missing(result))
        result = call_on_items(groovy, instance, call);
    if (is_missing(result))
        result = call_held(groovy, instance, call);
    return is_missing(result) ? vr_method_missing(groovy, instance, call) : result;
}

VrValue vr_instance_get(VrGroovy *groovy, Instance *instance, unsigned from, const char *name)
{
    char accessor[MAX_ACCESSOR];
    const VrInvocation getter = {vr_accessor_name(accessor, "get", name)};
    VrValue value = call_stand_in(groovy, instance, &getter);
    if (is_missing(value))
        value = vr_declared_get(groovy, instance, from, name);
    if (is_missing(value) && instance->is_class) {
        VrClass *nested = g_hash_table_lookup(instance->class->nested, name);
        if (nested)
            vr_class_link(nested);
        value = nested                        ? vr_class_value(groovy, nested)
                : vr_str_equal(name, "class") ? instance->self
                                              : VR_MISSING;
    }
    if (is_missing(value) && instance->is_class && instance->class->flags & VR_SYNTAX_ENUM)
        value = vr_method_try(groovy, vr_enum_statics, instance->self, &(VrInvocation){name});
    if (is_missing(value))
        value = call_inherited(groovy, instance, &getter);
    if (is_missing(value) && instance->is_class)
        value = call_inherited(groovy, instance, &(VrInvocation){vr_accessor_name(accessor, "is", name)});
    if (is_missing(value))
        value = ask_delegates(groovy, instance, &(NameUse){name});
    return is_missing(value) ? vr_property_missing(groovy, instance, name, NULL) : value;
}

VrValue vr_instance_set(VrGroovy *groovy, Instance *instance, unsigned from, const char *name, VrValue value)
{
    VrValue result = vr_declared_set(groovy, instance, from, name, value);
    if (is_missing(result))
        result = ask_delegates(groovy, instance, &(NameUse){name, .value = &value});
    if (is_missing(result) && !instance->is_class && vr_class_has_property(instance->class, name))
        return read_only(groovy, instance, name);
    return is_missing(result) ? vr_property_missing(groovy, instance, name, &value) : result;
}

/* A map's properties are its entries, but a setter comes first. */
static VrValue use_entry(VrGroovy *groovy, Instance *instance, const NameUse *use)
{
    char setter[MAX_ACCESSOR];
    VrValue result =
        use->value
            ? vr_declared_call(groovy, instance, 0,
                               &(VrInvocation){vr_accessor_name(setter, "set", use->name), use->value, 1})
            : VR_MISSING;
    const VrValue arguments[] = {vr_value_string(groovy, use->name), use->value ? *use->value : VR_NULL};
    return is_missing(result)
               ? vr_instance_call(groovy, instance, 0,
                                  &(VrInvocation){use->value ? "put" : "get", arguments, use->value ? 2 : 1})
               : result;
}

VrValue vr_collection_subscript(VrGroovy *groovy, Instance *instance, VrValue key, const VrValue *value)
{
    const VrValue arguments[] = {key, value ? *value : VR_NULL};
    VrInvocation call = {value ? "putAt" : "getAt", arguments, value ? 2 : 1};
    VrValue result = vr_declared_call(groovy, instance, 0, &call);
    call.name = value ? "put" : "get";
    return is_missing(result) && instance->self.kind == VR_VALUE_MAP
               ? vr_declared_call(groovy, instance, 0, &call)
               : result;
}

VrValue vr_instance_use(VrGroovy *groovy, Instance *instance, const NameUse *use)
{
    if (use->call)
        return vr_instance_call(groovy, instance, 0, use->call);
    VrValue result = instance->is_class
                         ? VR_MISSING
                         : call_hook(groovy, instance, 0, use->value ? "setProperty" : "getProperty",
                                     use->name, use->value);
    if (!is_missing(result))
        return result;
    if (instance->self.kind == VR_VALUE_MAP)
        return use_entry(groovy, instance, use);
    return use->value ? vr_instance_set(groovy, instance, 0, use->name, *use->value)
                      : vr_instance_get(groovy, instance, 0, use->name);
}

VrValue vr_instance_lacks_method(VrGroovy *groovy, const Instance *instance, const VrInvocation *call)
{
    const char *text = vr_invocation_text(groovy, call);
    if (!is_null(instance->stand_in) && vr_class_leaves_abstract(instance->class, call->name))
        return vr_throw(groovy, "UnsupportedOperationException", "%s", text);
    bool may_be_groovys = word_in(call->name, LACKING_METHODS) ||
                          (!vr_class_has_method(instance->class, call->name) &&
                           (instance->is_class ? vr_is_reflective_method(call->name)
                                               : instance->class->exception.name || is_collection(instance) ||
                                                     vr_class_implements(instance->class, "Iterable")));
    if (may_be_groovys)
        return vr_unsupported(groovy, "the method %s.%s", instance->class->name, text);
    return vr_throw(groovy, "MissingMethodException", "No signature of method: %s%s.%s is applicable",
                    instance->is_class ? "static " : "", instance->class->name, text);
}

VrValue vr_instance_lacks_property(VrGroovy *groovy, const Instance *instance, const char *name)
{
    if (word_in(name, instance->is_class ? CLASS_REFLECTION_PROPERTIES : "metaClass metaPropertyValues "))
        return vr_unsupported(groovy, "the property %s.%s", instance->class->name, name);
    return vr_throw(groovy, "MissingPropertyException", "No such property: %s for class: %s", name,
                    instance->class->name);
}

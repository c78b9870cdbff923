/* What Object and Enum give every instance, and the hooks by which the language's own methods reach a class's
 * toString(), equals() and their like. A hook that cannot return what is thrown leaves it to the evaluator.
 */
#include "objects.h"

static VrValue ask(Instance *instance, const char *method, const VrValue *argument)
{
    VrGroovy *groovy = instance->groovy;
    if (!vr_groovy_may_nest(groovy, 0))
        return groovy->halted;
    return vr_instance_call(groovy, instance, 0, &(VrInvocation){method, argument, argument != NULL});
}

static VrValue or_defer(VrGroovy *groovy, VrValue result)
{
    if (vr_thrown(result))
        vr_groovy_defer(groovy, result);
    return vr_thrown(result) ? VR_NULL : result;
}

static VrValue hook_call(VrGroovy *groovy, void *self, const VrInvocation *call)
{
    return vr_instance_call(groovy, self, 0, call);
}

static VrValue hook_get_at(VrGroovy *groovy, void *self, VrValue key)
{
    const VrInvocation call = {"getAt", &key, 1};
    VrValue value = vr_declared_call(groovy, self, 0, &call);
    if (is_missing(value) && key.kind == VR_VALUE_STRING)
        return vr_groovy_property(groovy, ((Instance *)self)->self, vr_value_text(groovy, key));
    value = is_missing(value) ? vr_method_missing(groovy, self, &call) : value;
    return is_missing(value) ? vr_instance_lacks_method(groovy, self, &call) : value;
}

static VrValue hook_put_at(VrGroovy *groovy, void *self, VrValue key, VrValue value)
{
    const VrInvocation call = {"putAt", (VrValue[]){key, value}, 2};
    VrValue result = vr_declared_call(groovy, self, 0, &call);
    if (is_missing(result) && key.kind == VR_VALUE_STRING)
        return vr_property_assign(groovy, ((Instance *)self)->self, vr_value_text(groovy, key), value);
    result = is_missing(result) ? vr_method_missing(groovy, self, &call) : result;
    return is_missing(result) ? vr_instance_lacks_method(groovy, self, &call) : result;
}

static const char *hook_text(VrGroovy *groovy, void *self)
{
    const Instance *instance = self;
    /* What ends a run is printed when no script can run any more. */
    if (!groovy->fiber && instance->text)
        return instance->text;
    VrValue text = ask(self, "toString", NULL);
    if (!vr_thrown(text))
        return vr_value_text(groovy, text);
    or_defer(groovy, text);
    return ((Instance *)self)->class->name;
}

static bool hook_equals(VrGroovy *groovy, void *self, VrValue other)
{
    return vr_value_truth(or_defer(groovy, ask(self, "equals", &other)));
}

static int32_t hook_hash(VrGroovy *groovy, void *self)
{
    VrValue hash = or_defer(groovy, ask(self, "hashCode", NULL));
    return hash.kind == VR_VALUE_INTEGER ? (int32_t)hash.integer : 0;
}

/* For a constant with a body, the enum. */
static VrClass *declaring_class(const Instance *instance)
{
    return instance->constant && instance->class->parent ? instance->class->parent : instance->class;
}

static VrValue hook_compare(VrGroovy *groovy, void *self, VrValue other)
{
    Instance *own = self;
    const Instance *theirs = vr_instance_of(other);
    if (own->is_class || !vr_class_implements(own->class, "Comparable") ||
        (own->constant && (!theirs || !theirs->constant || declaring_class(own) != declaring_class(theirs))))
        return VR_MISSING;
    VrValue order = TRY(ask(own, "compareTo", &other));
    return is_missing(order) ? order : vr_type_cast(groovy, "int", order);
}

static bool hook_truth(void *self)
{
    Instance *instance = self;
    return instance->is_class || !vr_class_has_method(instance->class, "asBoolean") ||
           vr_value_truth(or_defer(instance->groovy, ask(instance, "asBoolean", NULL)));
}

static VrValue hook_is_case(VrGroovy *groovy, void *self, VrValue candidate)
{
    return vr_value_boolean(vr_value_truth(TRY(ask(self, "isCase", &candidate))));
}

VrValue vr_instance_items(VrGroovy *groovy, Instance *instance)
{
    if (instance->is_class)
        return instance->class->flags & VR_SYNTAX_ENUM ? ask(instance, "values", NULL) : VR_NULL;
    VrValue iterator = vr_class_implements(instance->class, "Iterator")
                           ? instance->self
                           : TRY(vr_declared_call(groovy, instance, 0, &(VrInvocation){"iterator"}));
    if (is_missing(iterator))
        return VR_NULL;
    VrValue items = vr_list_new(groovy);
    while (vr_value_truth(TRY(vr_invoke_named(groovy, iterator, "hasNext", NULL, 0))))
        vr_list_add(groovy, items, TRY(vr_invoke_named(groovy, iterator, "next", NULL, 0)));
    return items;
}

static VrValue hook_items(VrGroovy *groovy, void *self)
{
    VrValue items = or_defer(groovy, vr_instance_items(groovy, self));
    return is_null(items) ? vr_list_of(groovy, TYPE_LIST, &((Instance *)self)->self, 1) : items;
}

static const char *property_of(char buffer[MAX_ACCESSOR], const Member *member)
{
    const VrSyntax *node = member->syntax;
    if (node->kind != VR_SYNTAX_FUNCTION)
        return vr_member_is_property(member) ? node->text : NULL;
    bool is_getter = !node->children[0]->count && !(node->flags & VR_SYNTAX_PRIVATE) &&
                     (*node->text == 'g' || (*node->text == 'i' && vr_str_equal(node->type, "boolean")));
    return is_getter ? vr_accessor_property(buffer, node->text) : NULL;
}

/* Groovy keeps them in a HashMap. */
VrValue vr_instance_properties(VrGroovy *groovy, Instance *instance)
{
    VrValue map = vr_collection_named(groovy, "HashMap");
    vr_lineage_foreach (instance->class, each) {
        for (unsigned i = 0; i < each->members->len; i++) {
            char buffer[MAX_ACCESSOR];
            const char *name = property_of(buffer, each->members->pdata[i]);
            VrValue value =
                name && !vr_map_has(map, name) ? TRY(vr_declared_get(groovy, instance, 0, name)) : VR_MISSING;
            if (!is_missing(value))
                vr_map_put(groovy, map, name, value);
        }
    }
    return map;
}

static VrValue hook_fields(VrGroovy *groovy, void *self)
{
    Instance *instance = self;
    if (instance->constant || instance->is_class)
        return vr_value_string(groovy, instance->constant ?: instance->class->name);
    return or_defer(groovy, vr_instance_properties(groovy, instance));
}

VrObjectClass vr_instance_hooks(const char *name)
{
    return (VrObjectClass){name,
                           .call = hook_call,
                           .get_at = hook_get_at,
                           .put_at = hook_put_at,
                           .text = hook_text,
                           .items = hook_items,
                           .fields = hook_fields,
                           .equals = hook_equals,
                           .hash = hook_hash,
                           .compare = hook_compare,
                           .truth = hook_truth,
                           .is_case = hook_is_case};
}

bool vr_are_instance_hooks(const VrObjectClass *hooks)
{
    return hooks->call == hook_call;
}

static VrValue to_string(VrGroovy *groovy, const Call *call)
{
    Instance *instance = vr_instance_of(call->self);
    const VrClass *class = instance->class;
    Buffer buffer = {groovy};
    if (instance->is_class) {
        vr_buffer_printf(&buffer, "%s %s",
                         class->flags & (VR_SYNTAX_INTERFACE | VR_SYNTAX_TRAIT) ? "interface" : "class",
                         class->name);
    } else if (instance->constant) {
        vr_buffer_add_text(&buffer, instance->constant);
    } else if (class->exception.name) {
        VrValue message = TRY(ask(instance, "getMessage", NULL));
        vr_buffer_printf(&buffer, "%s%s%s", class->name, is_null(message) ? "" : ": ",
                         is_null(message) ? "" : vr_value_text(groovy, message));
    } else {
        vr_buffer_printf(&buffer, "%s@%x", class->name, (unsigned)hook_hash(groovy, instance));
    }
    return vr_buffer_finish(&buffer);
}

static VrValue equals(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(vr_instance_of(call->self) == vr_instance_of(call->at[0]));
}

static VrValue hash_code(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer((int32_t)vr_instance_of(call->self)->identity);
}

static VrValue is_case(VrGroovy *groovy, const Call *call)
{
    Instance *instance = vr_instance_of(call->self);
    return ask(instance, instance->is_class ? "isInstance" : "equals", call->at);
}

static VrValue as_boolean(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(true);
}

static VrValue clone_instance(VrGroovy *groovy, const Call *call)
{
    const Instance *original = vr_instance_of(call->self);
    if (original->is_class || !vr_class_implements(original->class, "Cloneable"))
        return vr_throw(groovy, "CloneNotSupportedException", "%s", original->class->name);
    Instance *copy = vr_instance_new(groovy, original->class);
    size_t count = 0;
    vr_lineage_foreach (original->class, each)
        count += each->field_count;
    for (size_t i = 0; i < count; i++)
        copy->values[i] = original->values[i];
    copy->outer = original->outer;
    return copy->self;
}

static VrValue get_property(VrGroovy *groovy, const Call *call)
{
    Instance *instance = vr_instance_of(call->self);
    const char *name = vr_value_text(groovy, call->at[0]);
    VrValue result = call->count > 1 ? vr_instance_set(groovy, instance, 0, name, call->at[1])
                                     : vr_instance_get(groovy, instance, 0, name);
    return is_missing(result) ? vr_instance_lacks_property(groovy, instance, name) : result;
}

static VrValue get_properties(VrGroovy *groovy, const Call *call)
{
    Instance *instance = vr_instance_of(call->self);
    VrValue map = TRY(vr_instance_properties(groovy, instance));
    vr_map_put(groovy, map, "class", vr_class_value(groovy, instance->class));
    return map;
}

/* In a class, Jenkins writes to the controller's own log, which a build never sees. */
static VrValue print(VrGroovy *groovy, const Call *call)
{
    return VR_NULL;
}

/* In a class it counts milliseconds. */
static VrValue sleep_for(VrGroovy *groovy, const Call *call)
{
    VrValue arguments = vr_map_new(groovy);
    vr_map_put(groovy, arguments, "time", call->at[0]);
    vr_map_put(groovy, arguments, "unit", vr_value_string(groovy, "MILLISECONDS"));
    return groovy->host->call ? groovy->host->call(groovy, &(VrInvocation){"sleep", &arguments, 1}) : VR_NULL;
}

const Method vr_instance_methods[] = {
    {"toString", "", to_string},
    {"equals", "o", equals},
    {"hashCode", "", hash_code},
    {"isCase", "o", is_case},
    {"asBoolean", "", as_boolean},
    {"clone", "", clone_instance},
    {"getProperty", "s", get_property},
    {"setProperty", "so", get_property},
    {"getProperties", "", get_properties},
    {"print", "o", print},
    {"println", "|o", print},
    {"printf", "s*", print},
    {"sprintf", "s*", vr_method_format},
    {"sleep", "i", sleep_for},
    {NULL},
};

static VrValue constants_of(VrGroovy *groovy, VrValue constant_or_class)
{
    VrClass *class = declaring_class(vr_instance_of(constant_or_class));
    return vr_instance_of(TRY(vr_class_initialize(groovy, class)))->constants;
}

static VrValue constant_name(VrGroovy *groovy, const Call *call)
{
    return vr_value_string(groovy, vr_instance_of(call->self)->constant);
}

static VrValue constant_ordinal(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer(vr_instance_of(call->self)->ordinal);
}

static VrValue compare_constants(VrGroovy *groovy, const Call *call)
{
    const Instance *own = vr_instance_of(call->self), *other = vr_instance_of(call->at[0]);
    if (!other || !other->constant || declaring_class(own) != declaring_class(other))
        return vr_throw(groovy, "ClassCastException", "cannot compare %s with %s", own->class->name,
                        vr_value_class(call->at[0]));
    return vr_value_integer((int64_t)own->ordinal - other->ordinal);
}

static VrValue step_constant(VrGroovy *groovy, const Call *call)
{
    VrValue constants = TRY(constants_of(groovy, call->self));
    size_t count = MAX(vr_list_size(constants), 1);
    return vr_list_at(groovy, constants,
                      (vr_instance_of(call->self)->ordinal + count + call->variant) % count);
}

static VrValue get_declaring_class(VrGroovy *groovy, const Call *call)
{
    return vr_class_value(groovy, declaring_class(vr_instance_of(call->self)));
}

const Method vr_enum_methods[] = {
    {"name", "", constant_name},
    {"ordinal", "", constant_ordinal},
    {"compareTo", "o", compare_constants},
    {"next", "", step_constant, 1},
    {"previous", "", step_constant, -1},
    {"getDeclaringClass", "", get_declaring_class},
    {NULL},
};

static VrValue values(VrGroovy *groovy, const Call *call)
{
    return vr_list_copy(groovy, TYPE_ARRAY, TRY(constants_of(groovy, call->self)));
}

static VrValue value_of(VrGroovy *groovy, const Call *call)
{
    if (is_null(call->at[0]))
        return vr_throw(groovy, "NullPointerException", "Name is null");
    const char *name = vr_value_text(groovy, call->at[0]);
    VrValue constant, constants = TRY(constants_of(groovy, call->self));
    vr_list_foreach (groovy, constants, i, constant)
        if (vr_str_equal(vr_instance_of(constant)->constant, name))
            return constant;
    return vr_throw(groovy, "IllegalArgumentException", "No enum constant %s.%s",
                    declaring_class(vr_instance_of(call->self))->name, name);
}

static VrValue extreme(VrGroovy *groovy, const Call *call)
{
    VrValue constants = TRY(constants_of(groovy, call->self));
    return vr_list_at(groovy, constants, call->variant ? vr_list_size(constants) - 1 : 0);
}

const Method vr_enum_statics[] = {
    {"values", "", values},     {"getEnumConstants", "", values}, {"valueOf", "o", value_of},
    {"MIN_VALUE", "", extreme}, {"MAX_VALUE", "", extreme, true}, {NULL},
};

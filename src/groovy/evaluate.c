#include "groovy/objects/objects.h"

static VrValue evaluate_literal(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    if (node->kind == VR_SYNTAX_NULL || node->kind == VR_SYNTAX_BOOLEAN)
        return node->kind == VR_SYNTAX_NULL ? VR_NULL : vr_value_boolean(*node->text == 't');
    VrValue *known = g_hash_table_lookup(groovy->literals, node);
    if (!known) {
        known = vr_groovy_alloc(groovy, sizeof *known);
        *known = node->kind == VR_SYNTAX_NUMBER ? vr_number_literal(groovy, node->text)
                                                : vr_value_string_sized(groovy, node->text, node->length);
        g_hash_table_insert(groovy->literals, (void *)node, known);
    }
    return *known;
}

static VrValue evaluate_template(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    Buffer buffer = {groovy};
    for (unsigned i = 0; i < node->count; i++) {
        VrValue part = TRY(vr_evaluate(groovy, scope, node->children[i]));
        scope->flow = FLOW_ON;
        if (part.kind == VR_VALUE_CLOSURE)
            return vr_unsupported(groovy, "a closure inside a string");
        vr_buffer_add_value(&buffer, part);
    }
    return as_type(vr_buffer_finish(&buffer), TYPE_GSTRING);
}

/* The children of @node from @first on, as a list. */
static VrValue evaluate_items(VrGroovy *groovy, VrScope *scope, const VrSyntax *node, unsigned first)
{
    VrValue list = vr_list_new(groovy);
    for (unsigned i = first; i < node->count && node->children[i]->kind != VR_SYNTAX_CLASS; i++) {
        bool spreads = node->children[i]->kind == VR_SYNTAX_SPREAD;
        VrValue item =
            TRY(vr_evaluate(groovy, scope, spreads ? node->children[i]->children[0] : node->children[i]));
        if (!spreads || is_null(item))
            vr_list_add(groovy, list, item);
        else if (is_one_of(item, SEQUENCES))
            vr_list_add_all(groovy, list, item);
        else
            return vr_throw(groovy, "IllegalArgumentException", "cannot spread %s", vr_value_class(item));
    }
    return vr_groovy_spend(groovy, 0) ? list : groovy->halted;
}

static VrValue evaluate_list(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    return evaluate_items(groovy, scope, node, 0);
}

VrValue vr_evaluate_arguments(VrGroovy *groovy, VrScope *scope, const VrSyntax *call)
{
    return evaluate_items(groovy, scope, call, call->kind == VR_SYNTAX_METHOD);
}

static VrValue evaluate_map(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    VrValue map = vr_map_new(groovy);
    for (unsigned i = 0; i < node->count; i++) {
        const VrSyntax *entry = node->children[i];
        VrValue first = TRY(vr_evaluate(groovy, scope, entry->children[0]));
        if (entry->kind == VR_SYNTAX_ENTRY)
            vr_map_set(groovy, map, first, TRY(vr_evaluate(groovy, scope, entry->children[1])));
        else if (first.kind == VR_VALUE_MAP)
            vr_map_set_all(groovy, map, first);
        else
            return vr_throw(groovy, "GroovyRuntimeException", "cannot spread %s in a map",
                            vr_value_class(first));
    }
    return map;
}

static VrValue evaluate_closure(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    return vr_closure_new(groovy, scope, node);
}

/* Something that can be read and assigned, whose parts have been evaluated once. */
typedef struct {
    const VrSyntax *node;
    VrValue object, key;
} Place;

static VrValue locate(VrGroovy *groovy, VrScope *scope, const VrSyntax *node, Place *place)
{
    *place = (Place){node};
    if (node->count > 0)
        place->object = TRY(vr_evaluate(groovy, scope, node->children[0]));
    if (node->count > 1)
        place->key = TRY(vr_evaluate(groovy, scope, node->children[1]));
    return VR_NULL;
}

static bool is_word(const VrSyntax *node, const char *word)
{
    return node->kind == VR_SYNTAX_VARIABLE && vr_str_equal(node->text, word);
}

/* Where in the lineage of `this` the search for a member of `super` begins. */
static unsigned super_index(const VrScope *scope)
{
    const VrClass *own = vr_instance_of(scope->self)->class, *parent = scope->class->parent;
    return (unsigned)(parent ? vr_class_distance(own, parent) : vr_class_distance(own, scope->class) + 1);
}

static VrValue access_field(VrGroovy *groovy, const VrScope *scope, VrValue object, const NameUse *use)
{
    Instance *instance = vr_instance_of(object);
    if (!instance) {
        g_autofree char *attribute = g_strconcat("@", use->name, NULL);
        VrValue value = use->value ? VR_MISSING : vr_native_property(groovy, object, attribute);
        return is_missing(value) ? vr_unsupported(groovy, "%s.%s", vr_value_class(object), attribute) : value;
    }
    /* A subclass may have a field of the same name. */
    const Member *own =
        vr_class_distance(instance->class, scope->class) > 0 ? vr_class_field(scope->class, use->name) : NULL;
    const Member *field = own ?: vr_class_field(instance->class, use->name);
    if (!field || (instance->is_class && !vr_member_is_static(field)))
        return vr_throw(groovy, "MissingFieldException", "No such field: %s for class: %s", use->name,
                        instance->class->name);
    return use->value ? vr_field_write(groovy, instance, field, *use->value)
                      : vr_field_read(groovy, instance, field);
}

/* Outer.this */
static VrValue outer_self(const VrScope *scope, const VrClass *class)
{
    for (const Instance *each = vr_instance_of(scope->self); each; each = vr_instance_of(each->outer.self))
        if (vr_class_distance(each->class, class) >= 0)
            return each->self;
    return VR_MISSING;
}

/* What does not go by way of the object's accessors. Else VR_MISSING. */
static VrValue access_directly(VrGroovy *groovy, const VrScope *scope, const VrSyntax *node, VrValue object,
                               const NameUse *use)
{
    const VrSyntax *written = node->children[0];
    if (node->flags & VR_SYNTAX_DIRECT)
        return access_field(groovy, scope, object, use);
    if (is_word(written, "this"))
        return node->text ? vr_scope_use_field(groovy, scope, use) : VR_MISSING;
    if (written->class && vr_str_equal(node->text, "this"))
        return outer_self(scope, written->class);
    if (!is_word(written, "super"))
        return VR_MISSING;
    Instance *self = vr_instance_of(scope->self);
    return use->value ? vr_instance_set(groovy, self, super_index(scope), use->name, *use->value)
                      : vr_instance_get(groovy, self, super_index(scope), use->name);
}

/* Reads the property, or assigns @value to it. */
static VrValue access_property(VrGroovy *groovy, const VrScope *scope, const Place *place, VrValue object,
                               const VrValue *value)
{
    if (is_null(object) && place->node->flags & (VR_SYNTAX_SAFE | VR_SYNTAX_EACH))
        return VR_NULL;
    const char *name = place->node->text ? place->node->text : vr_value_text(groovy, place->key);
    VrValue result = access_directly(groovy, scope, place->node, object, &(NameUse){name, .value = value});
    if (!is_missing(result))
        return result;
    return value ? vr_property_assign(groovy, object, name, *value)
                 : vr_groovy_property(groovy, object, name);
}

static VrValue access_place(VrGroovy *groovy, VrScope *scope, const Place *place, const VrValue *value)
{
    const VrSyntax *node = groovy->thread.where = place->node;
    if (node->kind == VR_SYNTAX_VARIABLE)
        return value ? vr_scope_write(groovy, scope, node->text, *value)
                     : vr_scope_read(groovy, scope, node->text);
    Instance *instance = node->kind == VR_SYNTAX_INDEX ? vr_instance_of(place->object) : NULL;
    VrValue own = instance && instance->class->collection
                      ? TRY(vr_collection_subscript(groovy, instance, place->key, value))
                      : VR_MISSING;
    if (!is_missing(own))
        return value ? *value : own;
    if (node->kind == VR_SYNTAX_INDEX)
        return value ? vr_subscript_assign(groovy, place->object, place->key, *value)
                     : vr_subscript(groovy, place->object, place->key);
    if (!(node->flags & VR_SYNTAX_EACH) || is_null(place->object))
        return access_property(groovy, scope, place, place->object, value);
    VrValue item, items = vr_items_of(groovy, place->object), results = vr_list_new(groovy);
    vr_list_foreach (groovy, items, i, item)
        vr_list_add(groovy, results, TRY(access_property(groovy, scope, place, item, value)));
    return value ? *value : results;
}

/* The class that @node names, but for one of the language's by its simple name. Else VR_MISSING. */
static VrValue named_class(VrGroovy *groovy, const VrScope *scope, const VrSyntax *node)
{
    if (!node->class && !node->type)
        return node->kind == VR_SYNTAX_PROPERTY ? vr_class_written(node) : VR_MISSING;
    const VrSyntax *root = node;
    while (root->kind == VR_SYNTAX_PROPERTY)
        root = root->children[0];
    if (vr_scope_find(groovy, scope, root->text))
        return VR_MISSING;
    if (node->class)
        return vr_class_value(groovy, node->class);
    return vr_builtin_is_known(node->type) ? vr_class_by_name(groovy, node->type) : VR_MISSING;
}

static VrValue evaluate_place(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    VrValue class = named_class(groovy, scope, node);
    if (!is_missing(class))
        return class;
    Place place;
    TRY(locate(groovy, scope, node, &place));
    return access_place(groovy, scope, &place, NULL);
}

static VrValue assign_to(VrGroovy *groovy, VrScope *scope, const VrSyntax *target, VrValue value)
{
    Place place;
    TRY(locate(groovy, scope, target, &place));
    return access_place(groovy, scope, &place, &value);
}

static VrValue evaluate_assignment(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    const VrSyntax *target = node->children[0];
    if (target->kind == VR_SYNTAX_LIST) {
        VrValue values = TRY(vr_evaluate(groovy, scope, node->children[1]));
        for (unsigned i = 0; i < target->count; i++)
            TRY(assign_to(groovy, scope, target->children[i],
                          TRY(vr_subscript(groovy, values, vr_value_integer(i)))));
        return values;
    }
    Place place;
    TRY(locate(groovy, scope, target, &place));
    VrValue old = node->length > 1 ? TRY(access_place(groovy, scope, &place, NULL)) : VR_NULL;
    VrValue value = TRY(vr_evaluate(groovy, scope, node->children[1]));
    if (node->length > 1) {
        char sign[4] = {0};
        groovy->thread.where = node;
        value = TRY(vr_operate(groovy, memcpy(sign, node->text, node->length - 1), old, value));
    }
    return access_place(groovy, scope, &place, &value);
}

static VrValue evaluate_increment(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    Place place;
    TRY(locate(groovy, scope, node->children[0], &place));
    VrValue old = TRY(access_place(groovy, scope, &place, NULL));
    VrValue value = TRY(vr_operate_unary(groovy, node->text, old));
    TRY(access_place(groovy, scope, &place, &value));
    return node->flags & VR_SYNTAX_POSTFIX ? old : value;
}

static VrValue invoke_super(VrGroovy *groovy, const VrScope *scope, const VrInvocation *call)
{
    Instance *self = vr_instance_of(scope->self);
    VrValue result = vr_instance_call(groovy, self, super_index(scope), call);
    /* A class's traits come before its parent. */
    if (is_missing(result) && scope->class->parent)
        result = vr_declared_call(groovy, self, vr_class_distance(self->class, scope->class) + 1, call);
    return is_missing(result) ? vr_instance_lacks_method(groovy, self, call) : result;
}

static VrValue invoke(VrGroovy *groovy, VrScope *scope, VrValue object, const VrInvocation *call)
{
    if (call->syntax->kind == VR_SYNTAX_CALL)
        return vr_scope_call(groovy, scope, call);
    if (is_word(call->syntax->children[0], "super"))
        return invoke_super(groovy, scope, call);
    if (is_word(call->syntax->children[0], "this")) {
        VrValue result = vr_bound_call(groovy, scope, call);
        if (!is_missing(result))
            return result;
    }
    if (!(call->syntax->flags & VR_SYNTAX_EACH))
        return vr_groovy_invoke(groovy, object, call);
    VrValue item, items = vr_items_of(groovy, object), results = vr_list_new(groovy);
    vr_list_foreach (groovy, items, i, item)
        vr_list_add(groovy, results, is_null(item) ? item : TRY(vr_groovy_invoke(groovy, item, call)));
    return results;
}

static VrValue evaluate_call(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    VrValue object =
        node->kind == VR_SYNTAX_METHOD ? TRY(vr_evaluate(groovy, scope, node->children[0])) : VR_NULL;
    const List *arguments = TRY(vr_evaluate_arguments(groovy, scope, node)).pointer;
    groovy->thread.where = node;
    if (is_null(object) && node->flags & (VR_SYNTAX_SAFE | VR_SYNTAX_EACH))
        return VR_NULL;
    VrInvocation call = {node->text, arguments->items, arguments->count, node};
    if (node->flags & VR_SYNTAX_COMPUTED)
        call =
            (VrInvocation){vr_value_text(groovy, *call.arguments), call.arguments + 1, call.count - 1, node};
    return invoke(groovy, scope, object, &call);
}

static VrValue make_array(VrGroovy *groovy, const char *type, const VrValue *sizes, size_t count)
{
    int64_t size = TRY(vr_type_cast(groovy, "int", *sizes)).integer;
    if (size < 0)
        return vr_throw(groovy, "NegativeArraySizeException", "%" PRId64, size);
    VrValue array = vr_list_of(groovy, TYPE_ARRAY, NULL, 0);
    ((List *)array.pointer)->item_class = count > 1 ? NULL : vr_class_row(vr_class_named(type));
    VrValue empty = vr_type_default(groovy, type);
    for (; size > 0 && vr_groovy_may_nest(groovy, 0); size--)
        vr_list_add(groovy, array, count > 1 ? TRY(make_array(groovy, type, sizes + 1, count - 1)) : empty);
    return array;
}

static VrValue evaluate_new(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    const List *arguments = TRY(vr_evaluate_arguments(groovy, scope, node)).pointer;
    groovy->thread.where = node;
    return node->flags & VR_SYNTAX_ARRAY
               ? make_array(groovy, node->type, arguments->items, arguments->count)
               : vr_declared_new(groovy, node,
                                 &(VrInvocation){"new", arguments->items, arguments->count, node}, scope);
}

static VrValue evaluate_unary(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    VrValue operand = TRY(vr_evaluate(groovy, scope, node->children[0]));
    groovy->thread.where = node;
    if (node->kind == VR_SYNTAX_POINTER)
        return vr_closure_pointer(groovy, operand, node->text);
    if (node->kind == VR_SYNTAX_UNARY)
        return vr_operate_unary(groovy, node->text, operand);
    if (*node->text == 'i')
        return vr_value_boolean(vr_declared_has_instance(node, operand));
    return *node->text == 'a' ? vr_declared_convert(groovy, node, operand)
                              : vr_declared_cast(groovy, node, operand);
}

static VrValue evaluate_binary(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    const char *sign = node->text;
    VrValue left = TRY(vr_evaluate(groovy, scope, node->children[0]));
    if (*sign == '?')
        return vr_value_truth(left) ? left : vr_evaluate(groovy, scope, node->children[1]);
    bool is_logical = sign[1] == '&' || sign[1] == '|';
    if (is_logical && vr_value_truth(left) == (*sign == '|'))
        return vr_value_boolean(*sign == '|');
    VrValue right = TRY(vr_evaluate(groovy, scope, node->children[1]));
    groovy->thread.where = node;
    return is_logical ? vr_value_boolean(vr_value_truth(right)) : vr_operate(groovy, sign, left, right);
}

static VrValue evaluate_ternary(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    bool holds = vr_value_truth(TRY(vr_evaluate(groovy, scope, node->children[0])));
    return vr_evaluate(groovy, scope, node->children[holds ? 1 : 2]);
}

static VrValue (*const evaluators[VR_SYNTAX_EMPTY])(VrGroovy *groovy, VrScope *scope,
                                                    const VrSyntax *node) = {
    [VR_SYNTAX_NULL] = evaluate_literal,      [VR_SYNTAX_BOOLEAN] = evaluate_literal,
    [VR_SYNTAX_NUMBER] = evaluate_literal,    [VR_SYNTAX_STRING] = evaluate_literal,
    [VR_SYNTAX_TEMPLATE] = evaluate_template, [VR_SYNTAX_LIST] = evaluate_list,
    [VR_SYNTAX_MAP] = evaluate_map,           [VR_SYNTAX_CLOSURE] = evaluate_closure,
    [VR_SYNTAX_VARIABLE] = evaluate_place,    [VR_SYNTAX_PROPERTY] = evaluate_place,
    [VR_SYNTAX_INDEX] = evaluate_place,       [VR_SYNTAX_CALL] = evaluate_call,
    [VR_SYNTAX_METHOD] = evaluate_call,       [VR_SYNTAX_NEW] = evaluate_new,
    [VR_SYNTAX_POINTER] = evaluate_unary,     [VR_SYNTAX_UNARY] = evaluate_unary,
    [VR_SYNTAX_CAST] = evaluate_unary,        [VR_SYNTAX_INCREMENT] = evaluate_increment,
    [VR_SYNTAX_BINARY] = evaluate_binary,     [VR_SYNTAX_TERNARY] = evaluate_ternary,
    [VR_SYNTAX_ASSIGN] = evaluate_assignment,
};

VrValue vr_evaluate(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    groovy->thread.where = node;
    if (!vr_groovy_may_nest(groovy, 0))
        return groovy->halted;
    if (node->kind < VR_SYNTAX_EMPTY && !evaluators[node->kind])
        return vr_unsupported(groovy, "a spread or an entry in this place");
    VrValue value = node->kind < VR_SYNTAX_EMPTY ? evaluators[node->kind](groovy, scope, node)
                                                 : vr_execute(groovy, scope, node);
    if (vr_thrown(groovy->thread.deferred)) {
        value = groovy->thread.deferred;
        groovy->thread.deferred = VR_NULL;
    }
    return is_null(groovy->halted) ? value : groovy->halted;
}

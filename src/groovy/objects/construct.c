/* Constructors: those that a class declares, and those that Groovy gives it. */
#include "objects.h"

static VrValue run_constructor(VrGroovy *groovy, Instance *instance, VrClass *class,
                               const VrInvocation *call);

static VrValue no_constructor(VrGroovy *groovy, const char *class, const VrInvocation *call)
{
    return vr_throw(groovy, "GroovyRuntimeException", "Could not find matching constructor for: %s",
                    vr_invocation_text(groovy, &(VrInvocation){class, call->arguments, call->count}));
}

static VrValue construct_parent(VrGroovy *groovy, Instance *instance, VrClass *class,
                                const VrInvocation *call)
{
    if (class->parent)
        return run_constructor(groovy, instance, class->parent, call);
    if (class->collection) {
        VrValue model = TRY(vr_groovy_invoke(groovy, vr_class_named(class->collection), call));
        vr_collection_add_all(groovy, instance->self, model);
        return VR_NULL;
    }
    if (!class->exception.name)
        return call->count ? no_constructor(groovy, "java.lang.Object", call) : VR_NULL;
    VrValue model = TRY(vr_method_try(groovy, vr_exception_statics, vr_class_named(class->exception.parent),
                                      &(VrInvocation){"new", call->arguments, call->count}));
    if (is_missing(model))
        return no_constructor(groovy, class->exception.parent, call);
    Exception *own = instance->self.pointer;
    own->message = ((const Exception *)model.pointer)->message;
    own->cause = ((const Exception *)model.pointer)->cause;
    return VR_NULL;
}

/* What comes before a constructor's own statements. */
static VrValue begin(VrGroovy *groovy, Instance *instance, VrClass *class, const VrInvocation *for_parent)
{
    TRY(construct_parent(groovy, instance, class, for_parent));
    for (unsigned i = class->lineage->len; i-- > 0;) {
        VrClass *each = class->lineage->pdata[i];
        if (!class->parent || vr_class_distance(class->parent, each) < 0)
            TRY(vr_initialize_fields(groovy, instance, each));
    }
    return VR_NULL;
}

VrValue vr_constructor_begin(VrGroovy *groovy, VrScope *scope, const VrSyntax *constructor)
{
    Instance *instance = vr_instance_of(scope->self);
    if (constructor->count < 3)
        return begin(groovy, instance, scope->class, &(VrInvocation){"new"});
    const VrSyntax *first = constructor->children[2];
    const List *arguments = TRY(vr_evaluate_arguments(groovy, scope, first)).pointer;
    const VrInvocation call = {"new", arguments->items, arguments->count};
    return vr_str_equal(first->text, "this") ? run_constructor(groovy, instance, scope->class, &call)
                                             : begin(groovy, instance, scope->class, &call);
}

static const Member *choose(const VrClass *class, const VrInvocation *call, int limit)
{
    const Member *best = NULL;
    for (unsigned i = 0; i < class->constructors->len; i++) {
        const Member *each = class->constructors->pdata[i];
        int fit = vr_function_fit(each->syntax, call->arguments, call->count);
        if (fit >= 0 && fit < limit) {
            best = each;
            limit = fit;
        }
    }
    return best;
}

static VrValue write_given(VrGroovy *groovy, Instance *instance, const Member *field, VrValue value)
{
    bool freezes = vr_member_annotation(field->owner->head, "Immutable") &&
                   is_one_of(value, ONLY(TYPE_LIST) | ONLY(TYPE_SET) | ONLY(TYPE_MAP));
    return vr_field_write(groovy, instance, field,
                          freezes ? TRY(vr_invoke_named(groovy, value, "asImmutable", NULL, 0)) : value);
}

static VrValue construct_by_names(VrGroovy *groovy, Instance *instance, VrClass *class, VrValue map)
{
    TRY(run_constructor(groovy, instance, class, &(VrInvocation){"new"}));
    for (size_t i = 0; i < vr_map_size(map); i++) {
        const char *name = vr_value_text(groovy, vr_map_key_at(map, i));
        const Member *field = vr_class_field(class, name);
        TRY(field && vr_member_annotation(class->head, "Immutable")
                ? write_given(groovy, instance, field, vr_map_value_at(map, i))
                : vr_property_assign(groovy, instance->self, name, vr_map_value_at(map, i)));
    }
    return VR_NULL;
}

static VrValue construct_tuple(VrGroovy *groovy, Instance *instance, VrClass *class, const VrInvocation *call)
{
    g_autoptr(GPtrArray) fields = vr_transform_fields(class, TRANSFORM_TUPLE);
    bool needs_all = call->count && vr_member_annotation(class->head, "Immutable");
    if (call->count > fields->len || (needs_all && call->count < fields->len))
        return VR_MISSING;
    for (size_t i = 0; i < call->count; i++)
        if (vr_declared_distance(((const Member *)fields->pdata[i])->syntax, call->arguments[i]) < 0)
            return VR_MISSING;
    TRY(begin(groovy, instance, class, &(VrInvocation){"new"}));
    for (size_t i = 0; i < call->count; i++)
        TRY(write_given(groovy, instance, fields->pdata[i], call->arguments[i]));
    return VR_NULL;
}

static VrValue construct_generated(VrGroovy *groovy, Instance *instance, VrClass *class,
                                   const VrInvocation *call)
{
    if (class->flags & VR_SYNTAX_ANONYMOUS || vr_member_annotation(class->head, "InheritConstructors"))
        return begin(groovy, instance, class, call);
    const VrSyntax *tuple = vr_class_transform(class, TRANSFORM_TUPLE);
    bool has_default = !class->constructors->len || vr_annotation_flag(tuple, "force", false);
    if (call->count == 1 && call->arguments[0].kind == VR_VALUE_MAP &&
        (has_default || choose(class, &(VrInvocation){"new"}, FIT_PADDED)))
        return construct_by_names(groovy, instance, class, call->arguments[0]);
    if (!has_default)
        return VR_MISSING;
    if (tuple)
        return construct_tuple(groovy, instance, class, call);
    return call->count ? VR_MISSING : begin(groovy, instance, class, call);
}

static VrValue run_constructor(VrGroovy *groovy, Instance *instance, VrClass *class, const VrInvocation *call)
{
    if (!vr_groovy_may_nest(groovy, 0))
        return groovy->halted;
    const Member *declared = choose(class, call, FIT_SPREAD);
    if (declared)
        TRY(vr_member_usable(groovy, declared));
    VrValue outcome = declared ? vr_function_call(groovy, vr_instance_scope(instance, class),
                                                  declared->syntax, call->arguments, call->count)
                               : construct_generated(groovy, instance, class, call);
    return is_missing(outcome) ? no_constructor(groovy, class->name, call) : outcome;
}

static VrScope find_outer(const VrClass *class, const VrScope *scope)
{
    for (const Instance *around = vr_instance_of(scope->self); around;
         around = vr_instance_of(around->outer.self))
        if (!around->is_class && vr_class_distance(around->class, class->outer) >= 0)
            return (VrScope){NULL, around->self, class->outer};
    return (VrScope){0};
}

VrValue vr_construct(VrGroovy *groovy, VrClass *class, const VrInvocation *call, const VrScope *scope)
{
    const Instance *statics = vr_instance_of(TRY(vr_class_initialize(groovy, class)));
    if (class->flags & (VR_SYNTAX_ABSTRACT | VR_SYNTAX_ENUM))
        return vr_throw(groovy, "InstantiationException", "%s", class->name);
    if (vr_member_annotation(class->head, "Singleton") && !statics->makes_singleton)
        return vr_throw(groovy, "RuntimeException", "Can't instantiate singleton %s. Use %s.instance",
                        class->name, class->name);
    Instance *instance = vr_instance_new(groovy, class);
    if (scope && class->flags & VR_SYNTAX_ANONYMOUS)
        instance->outer = (VrScope){scope->variables, scope->self, scope->class};
    else if (scope && class->outer && !(class->flags & VR_SYNTAX_STATIC))
        instance->outer = find_outer(class, scope);
    /* From outside, an inner class is given its outer instance first. */
    const Instance *given = call->count ? vr_instance_of(call->arguments[0]) : NULL;
    const VrInvocation rest = {"new", given ? call->arguments + 1 : NULL, given ? call->count - 1 : 0};
    if (given && class->outer && !instance->outer.class &&
        !(class->flags & (VR_SYNTAX_STATIC | VR_SYNTAX_ANONYMOUS)) && !given->is_class &&
        vr_class_distance(given->class, class->outer) >= 0) {
        instance->outer = (VrScope){NULL, given->self, class->outer};
        call = &rest;
    }
    bool takes_binding = class->is_script && call->count == 1 && call->arguments[0].variant == TYPE_BINDING;
    if (takes_binding)
        instance->binding = vr_binding_variables(call->arguments[0]);
    TRY(run_constructor(groovy, instance, class, takes_binding ? &(VrInvocation){"new"} : call));
    return instance->self;
}

VrValue vr_construct_constant(VrGroovy *groovy, VrScope *scope, const VrSyntax *declaration)
{
    const VrSyntax *creation = declaration->children[0];
    VrValue constants = scope->class->statics->constants;
    bool has_body = creation->class && creation->class->flags & VR_SYNTAX_ANONYMOUS;
    VrClass *class = has_body ? creation->class : scope->class;
    const List *arguments = TRY(vr_evaluate_arguments(groovy, scope, creation)).pointer;
    TRY(vr_class_initialize(groovy, class));
    Instance *instance = vr_instance_new(groovy, class);
    instance->constant = declaration->text;
    instance->ordinal = (unsigned)vr_list_size(constants);
    TRY(run_constructor(groovy, instance, class, &(VrInvocation){"new", arguments->items, arguments->count}));
    vr_list_add(groovy, constants, instance->self);
    return instance->self;
}

/* Instances and their fields, and what a class does when it is first used. */
#include "objects.h"

/* Where an exception or a collection keeps the instance that it is. Else NULL. */
static VrValue *instance_field(VrValue value)
{
    switch (value.variant) {
    case TYPE_EXCEPTION:
        return &((Exception *)value.pointer)->instance;
    case TYPE_LIST:
    case TYPE_SET:
        return &((List *)value.pointer)->instance;
    case TYPE_MAP:
        return &((Map *)value.pointer)->instance;
    default:
        return NULL;
    }
}

Instance *vr_instance_of(VrValue value)
{
    if (value.variant == TYPE_SCRIPT)
        return value.pointer;
    const VrValue *field = instance_field(value), held = field ? *field : value;
    const Object *object = held.variant == TYPE_OBJECT ? held.pointer : NULL;
    Instance *instance = object && vr_are_instance_hooks(object->class) ? object->self : NULL;
    /* A view of a collection may have begun as a copy of it. */
    return instance && (!field || instance->self.pointer == value.pointer) ? instance : NULL;
}

static Instance *allocate(VrGroovy *groovy, VrClass *class, size_t fields)
{
    Instance *instance = vr_groovy_alloc(groovy, sizeof *instance);
    *instance = (Instance){groovy, class, .values = vr_groovy_alloc(groovy, fields * sizeof(VrValue))};
    return instance;
}

static void clear_fields(VrGroovy *groovy, VrValue *values, const VrClass *class, bool statics)
{
    for (unsigned i = 0; i < class->members->len; i++) {
        const Member *field = class->members->pdata[i];
        if (field->syntax->kind == VR_SYNTAX_DECLARE && vr_member_is_static(field) == statics)
            values[field->slot] = vr_member_annotation(field, "Lazy")
                                      ? VR_MISSING
                                      : vr_type_default(groovy, field->syntax->type);
    }
    vr_groovy_spend(groovy, class->members->len / 8);
}

VrValue vr_class_value(VrGroovy *groovy, VrClass *class)
{
    static VrObjectClass hooks;
    if (class->statics)
        return class->statics->self;
    hooks = vr_instance_hooks("Class");
    class->hooks = vr_instance_hooks(class->simple_name);
    Instance *statics = class->statics = vr_groovy_hold(groovy, allocate(groovy, class, class->static_count));
    statics->is_class = true;
    statics->identity = g_str_hash(class->name);
    statics->constants = vr_list_of(groovy, TYPE_ARRAY, NULL, 0);
    clear_fields(groovy, statics->values, class, true);
    return statics->self = vr_object_new(groovy, &hooks, statics);
}

Instance *vr_instance_new(VrGroovy *groovy, VrClass *class)
{
    size_t count = 0;
    vr_lineage_foreach (class, each)
        count += each->field_count;
    Instance *instance = allocate(groovy, class, count);
    VrValue *values = instance->values;
    vr_lineage_foreach (class, each) {
        clear_fields(groovy, values, each, false);
        values += each->field_count;
    }
    vr_class_value(groovy, class);
    instance->identity = (class->statics->identity + ++class->statics->made) * 2654435761U >> 1;
    instance->self =
        class->is_script ? builtin(TYPE_SCRIPT, instance) : vr_object_new(groovy, &class->hooks, instance);
    if (class->is_script)
        instance->binding = vr_map_new(groovy);
    VrValue base = class->exception.name ? vr_exception_new(groovy, &class->exception, NULL)
                   : class->collection   ? vr_collection_named(groovy, class->collection)
                                         : VR_NULL;
    VrValue *field = instance_field(base);
    if (field) {
        *field = instance->self;
        instance->self = base;
    }
    return instance;
}

VrScope vr_instance_scope(const Instance *instance, VrClass *class)
{
    return (VrScope){class->flags & VR_SYNTAX_ANONYMOUS ? instance->outer.variables : NULL, instance->self,
                     class};
}

static VrValue throw_first_error(VrGroovy *groovy, const Source *source, const GPtrArray *diagnostics)
{
    for (unsigned i = 0; diagnostics && i < diagnostics->len; i++) {
        const VrDiagnostic *each = diagnostics->pdata[i];
        if (each->severity == VR_SEVERITY_ERROR)
            return vr_throw(groovy, "UnsupportedError", "%s:%u:%u: %s%s%s", source->file, each->at.line,
                            each->at.column, each->message, each->suggestion ? "; " : "",
                            each->suggestion ?: "");
    }
    return VR_NULL;
}

VrValue vr_member_usable(VrGroovy *groovy, const Member *member)
{
    return throw_first_error(groovy, member->owner->source, member->errors);
}

static VrValue *slot_of(Instance *instance, const Member *field)
{
    if (vr_member_is_static(field))
        return &field->owner->statics->values[field->slot];
    VrValue *values = instance->values;
    vr_lineage_foreach (instance->class, each) {
        if (each == field->owner)
            break;
        values += each->field_count;
    }
    return &values[field->slot];
}

static VrValue run_initializer(VrGroovy *groovy, Instance *instance, const Member *member)
{
    const VrSyntax *node = member->syntax;
    VrScope scope =
        vr_instance_scope(vr_member_is_static(member) ? member->owner->statics : instance, member->owner);
    TRY(vr_member_usable(groovy, member));
    if (node->kind == VR_SYNTAX_BLOCK)
        return vr_groovy_evaluate(groovy, &scope, node);
    VrValue value = node->flags & VR_SYNTAX_ENUM ? vr_construct_constant(groovy, &scope, node)
                    : node->count                ? vr_groovy_evaluate(groovy, &scope, node->children[0])
                                  : vr_declared_new(groovy, node, &(VrInvocation){"new"}, &scope);
    return vr_field_write(groovy, instance, member, TRY(value));
}

static VrValue run_initializers(VrGroovy *groovy, Instance *instance, const VrClass *class, VrSyntaxKind kind)
{
    for (unsigned i = 0; i < class->members->len; i++) {
        const Member *member = class->members->pdata[i];
        if (member->syntax->kind == kind && member->syntax->count &&
            vr_member_is_static(member) == instance->is_class && !vr_member_annotation(member, "Lazy"))
            TRY(run_initializer(groovy, instance, member));
    }
    return VR_NULL;
}

/* Unlike Java, Groovy runs the blocks after all of the fields. */
VrValue vr_initialize_fields(VrGroovy *groovy, Instance *instance, VrClass *class)
{
    TRY(run_initializers(groovy, instance, class, VR_SYNTAX_DECLARE));
    return run_initializers(groovy, instance, class, VR_SYNTAX_BLOCK);
}

VrValue vr_field_read(VrGroovy *groovy, Instance *instance, const Member *field)
{
    if (vr_member_is_static(field))
        TRY(vr_class_initialize(groovy, field->owner));
    VrValue value = *slot_of(instance, field);
    return is_missing(value) ? run_initializer(groovy, instance, field) : value;
}

VrValue vr_field_write(VrGroovy *groovy, Instance *instance, const Member *field, VrValue value)
{
    if (vr_member_is_static(field))
        TRY(vr_class_initialize(groovy, field->owner));
    value = TRY(vr_declared_cast(groovy, field->syntax, value));
    return *slot_of(instance, field) = value;
}

VrValue vr_class_singleton(VrGroovy *groovy, VrClass *class)
{
    if (!vr_member_annotation(class->head, "Singleton"))
        return VR_MISSING;
    Instance *statics = vr_instance_of(TRY(vr_class_initialize(groovy, class)));
    if (!is_null(statics->singleton))
        return statics->singleton;
    statics->makes_singleton = true;
    VrValue made = vr_construct(groovy, class, &(VrInvocation){"new"}, NULL);
    statics->makes_singleton = false;
    return statics->singleton = TRY(made);
}

static VrValue initialize(VrGroovy *groovy, VrClass *class)
{
    vr_source_admit(class->source);
    TRY(throw_first_error(groovy, class->source, class->source->diagnostics));
    if (!class->is_script)
        TRY(vr_member_usable(groovy, class->head));
    if (class->fault)
        return vr_throw(groovy, "UnsupportedError", "the class %s %s", class->name, class->fault);
    for (unsigned i = class->lineage->len; i-- > 1;)
        TRY(vr_class_initialize(groovy, class->lineage->pdata[i]));
    TRY(vr_initialize_fields(groovy, class->statics, class));
    const VrSyntax *singleton = vr_member_annotation(class->head, "Singleton");
    return singleton && !vr_annotation_flag(singleton, "lazy", false) ? vr_class_singleton(groovy, class)
                                                                      : VR_NULL;
}

VrValue vr_class_initialize(VrGroovy *groovy, VrClass *class)
{
    Instance *statics = vr_instance_of(vr_class_value(groovy, class));
    if (statics->is_initialized)
        return is_null(statics->failure) ? statics->self : vr_rethrow(statics->failure);
    statics->is_initialized = true;
    VrValue outcome = initialize(groovy, class);
    if (!vr_thrown(outcome))
        return statics->self;
    statics->failure = vr_catch(outcome);
    if (!vr_exception_is_catchable(outcome) || vr_exception_is(outcome, "InterruptedException"))
        return outcome;
    statics->failure =
        vr_catch(vr_throw(groovy, "NoClassDefFoundError", "Could not initialize class %s", class->name));
    if (!vr_exception_is(outcome, "Exception"))
        return outcome;
    VrValue error = vr_throw(groovy, "ExceptionInInitializerError", "%s: %s", class->name,
                             vr_value_text(groovy, vr_catch(outcome)));
    if (vr_exception_is_catchable(error))
        ((Exception *)error.pointer)->cause = vr_catch(outcome);
    return error;
}

VrValue vr_codebase_class(VrGroovy *groovy, VrCodebase *codebase, const char *full_name)
{
    VrClass *class = vr_codebase_find(codebase, full_name);
    if (!class)
        return VR_MISSING;
    vr_class_link(class);
    return vr_class_value(groovy, class);
}

VrValue vr_codebase_global(VrGroovy *groovy, VrCodebase *codebase, const char *name)
{
    VrClass *class = vr_codebase_global_class(codebase, name);
    if (!class)
        return VR_MISSING;
    Instance *statics = vr_instance_of(TRY(vr_class_initialize(groovy, class)));
    if (!is_null(statics->singleton))
        return statics->singleton;
    if (!class->is_script)
        return statics->singleton = TRY(vr_construct(groovy, class, &(VrInvocation){"new"}, NULL));
    /* Its fields' values may come from other variables, which use this one. */
    Instance *script = vr_instance_new(groovy, class);
    statics->singleton = script->self;
    TRY(vr_initialize_fields(groovy, script, class));
    return script->self;
}

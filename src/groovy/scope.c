#include "groovy/objects/objects.h"

#define VARIABLES_PER_STEP 8

static Variable *push(VrGroovy *groovy, VrScope *scope, Variable variable)
{
    variable.outer = scope->variables;
    scope->variables = vr_groovy_alloc(groovy, sizeof variable);
    *scope->variables = variable;
    return scope->variables;
}

void vr_scope_unwind(VrGroovy *groovy, VrScope *scope, const Variable *mark)
{
    while (scope->variables != mark) {
        Variable *variable = scope->variables;
        scope->variables = variable->outer;
        vr_groovy_release(groovy, variable);
    }
}

VrScope *vr_scope_new(VrGroovy *groovy, VrScope *parent)
{
    VrScope *scope = vr_groovy_alloc(groovy, sizeof *scope);
    *scope = (VrScope){parent->variables, parent->self, parent->class, parent->closure};
    return scope;
}

VrScope *vr_scope_resolving(VrGroovy *groovy, VrScope *parent, VrResolver resolve, void *data)
{
    VrScope *scope = vr_scope_new(groovy, parent);
    push(groovy, scope, (Variable){.resolve = resolve, .data = data});
    return scope;
}

void vr_scope_declare(VrGroovy *groovy, VrScope *scope, const char *name, VrValue value)
{
    push(groovy, scope,
         (Variable){.name = vr_value_text(groovy, vr_value_string(groovy, name)), .value = value});
}

VrValue vr_scope_bind(VrGroovy *groovy, VrScope *scope, const char *name, const VrSyntax *declaration,
                      VrValue value)
{
    value = TRY(vr_declared_cast(groovy, declaration, value));
    vr_groovy_hold(groovy,
                   push(groovy, scope, (Variable){.name = name, .declaration = declaration, .value = value}));
    return value;
}

/* The first of that name, or else a resolver if @or_resolver. */
static Variable *find_from(VrGroovy *groovy, Variable *variable, const char *name, bool or_resolver)
{
    size_t passed = 0;
    for (; variable; variable = variable->outer, passed++)
        if (variable->name ? *variable->name == *name && strcmp(variable->name, name) == 0 : or_resolver)
            break;
    vr_groovy_spend(groovy, passed / VARIABLES_PER_STEP);
    return variable;
}

Variable *vr_scope_find(VrGroovy *groovy, const VrScope *scope, const char *name)
{
    return find_from(groovy, scope->variables, name, false);
}

VrValue vr_use_name_of(VrGroovy *groovy, VrValue object, const NameUse *use)
{
    if (is_missing(object) || is_null(object))
        return VR_MISSING;
    if (use->call)
        return vr_invoke_if_known(groovy, object, use->call);
    return use->value ? vr_property_assign_if_known(groovy, object, use->name, *use->value)
                      : vr_property_if_known(groovy, object, use->name);
}

static VrValue use_statics(VrGroovy *groovy, VrClass *class, const NameUse *use)
{
    Instance *statics = vr_instance_of(vr_class_value(groovy, class));
    if (use->call)
        return vr_declared_call(groovy, statics, 0, use->call);
    return use->value ? vr_declared_set(groovy, statics, 0, use->name, *use->value)
                      : vr_declared_get(groovy, statics, 0, use->name);
}

/* `this`, and then the instances and classes around it. */
static VrValue use_self(VrGroovy *groovy, const VrScope *scope, const NameUse *use)
{
    VrValue result = use->call ? vr_bound_call(groovy, scope, use->call) : VR_MISSING;
    const Instance *instance = vr_instance_of(scope->self);
    VrClass *class = scope->class;
    if (is_missing(result))
        result = vr_use_name_of(groovy, scope->self, use);
    for (; is_missing(result) && instance->outer.class; instance = vr_instance_of(instance->outer.self)) {
        result = use->call ? vr_bound_call(groovy, &instance->outer, use->call) : VR_MISSING;
        result = is_missing(result) ? vr_use_name_of(groovy, instance->outer.self, use) : result;
        class = instance->outer.class;
    }
    while (is_missing(result) && (class = class->outer))
        result = use_statics(groovy, class, use);
    return result;
}

/* An owner's methodMissing() or propertyMissing() may give up, and the delegate then has its turn. */
static bool gave_up(VrValue result, const NameUse *use)
{
    return vr_thrown(result) &&
           vr_exception_is(result, use->call ? "MissingMethodException" : "MissingPropertyException") &&
           vr_str_equal(vr_exception_missing_name(result), use->name);
}

/* A closure's owner is the closure around it, and at last `this`. */
static VrValue resolve(VrGroovy *groovy, const VrScope *scope, const NameUse *use)
{
    const Closure *closure = scope->closure;
    if (!closure)
        return use_self(groovy, scope, use);
    int strategy = closure->strategy;
    bool has_delegate = !is_missing(closure->delegate) && closure->delegate.pointer != closure;
    VrValue result = VR_MISSING;
    if (has_delegate && (strategy == DELEGATE_FIRST || strategy == DELEGATE_ONLY))
        result = vr_use_name_of(groovy, closure->delegate, use);
    if ((is_missing(result) || gave_up(result, use)) && (strategy != DELEGATE_ONLY || !has_delegate))
        result = closure->has_owner ? vr_use_name_of(groovy, closure->owner, use)
                                    : resolve(groovy, &closure->scope, use);
    if (strategy == OWNER_FIRST && has_delegate && (is_missing(result) || gave_up(result, use)))
        result = vr_use_name_of(groovy, closure->delegate, use);
    return result;
}

VrValue vr_use_name_through(VrGroovy *groovy, VrValue closure, const NameUse *use)
{
    return vr_closure_syntax(closure) ? resolve(groovy, &(VrScope){.closure = closure.pointer}, use)
                                      : VR_MISSING;
}

VrValue vr_scope_use_field(VrGroovy *groovy, const VrScope *scope, const NameUse *use)
{
    const Member *field = scope->closure ? NULL : g_hash_table_lookup(scope->class->fields, use->name);
    Instance *self = field ? vr_instance_of(scope->self) : NULL;
    if (!field || (self->is_class && !vr_member_is_static(field)))
        return VR_MISSING;
    return use->value ? vr_field_write(groovy, self, field, *use->value) : vr_field_read(groovy, self, field);
}

static VrValue use_import(VrGroovy *groovy, const StaticImport *import, const NameUse *use)
{
    const char *name = import->member ?: use->name;
    const VrInvocation call =
        use->call ? (VrInvocation){name, use->call->arguments, use->call->count} : (VrInvocation){0};
    if (import->class) {
        VrValue result =
            use_statics(groovy, import->class, &(NameUse){name, use->call ? &call : NULL, use->value});
        bool is_broken = import->class->source->is_broken;
        return is_missing(result) && is_broken ? vr_class_initialize(groovy, import->class) : result;
    }
    VrValue class = vr_class_named(import->class_name);
    if (is_missing(class) || use->value)
        return VR_MISSING;
    return use->call ? vr_method_try(groovy, vr_class_statics(class), class, &call)
                     : vr_class_constant(groovy, class, name);
}

static VrValue use_imports(VrGroovy *groovy, const VrScope *scope, const NameUse *use)
{
    const GArray *imports = scope->class->source->static_imports;
    if (!imports->len || !vr_groovy_spend(groovy, imports->len) ||
        (use->call ? vr_class_has_method(scope->class, use->name)
                   : vr_class_field(scope->class, use->name) != NULL))
        return VR_MISSING;
    VrValue result = VR_MISSING;
    for (unsigned i = 0; i < imports->len && is_missing(result); i++) {
        const StaticImport *import = &g_array_index(imports, StaticImport, i);
        if (!import->alias || vr_str_equal(import->alias, use->name))
            result = use_import(groovy, import, use);
    }
    return result;
}

static VrValue use_undeclared(VrGroovy *groovy, const VrScope *scope, const NameUse *use)
{
    VrValue result = use_imports(groovy, scope, use);
    return is_missing(result) ? resolve(groovy, scope, use) : result;
}

static bool is_closure_property(const VrScope *scope, const char *name)
{
    return scope->closure && (vr_str_equal(name, "delegate") || vr_str_equal(name, "owner") ||
                              vr_str_equal(name, "resolveStrategy") || vr_str_equal(name, "thisObject"));
}

static VrValue no_such_property(VrGroovy *groovy, const VrScope *scope, const char *name)
{
    if (scope->self.variant != TYPE_SCRIPT)
        return vr_instance_lacks_property(groovy, vr_instance_of(scope->self), name);
    return vr_throw(groovy, "MissingPropertyException", "No such property: %s for class: groovy.lang.Binding",
                    name);
}

static bool names_builtin_class(const VrScope *scope, const char *name)
{
    return g_ascii_isupper(*name) && !vr_map_has(vr_instance_of(scope->self)->binding, name) &&
           !vr_class_field(scope->class, name) && vr_builtin_is_known(name);
}

VrValue vr_scope_read(VrGroovy *groovy, const VrScope *scope, const char *name)
{
    if (vr_str_equal(name, "this") || vr_str_equal(name, "super"))
        return scope->closure && scope->closure->has_owner ? scope->closure->this_object : scope->self;
    for (Variable *variable = scope->variables; (variable = find_from(groovy, variable, name, true));
         variable = variable->outer) {
        VrValue value = variable->name ? variable->value : variable->resolve(groovy, variable->data, name);
        if (!is_missing(value))
            return value;
    }
    if (is_closure_property(scope, name))
        return vr_groovy_property(groovy, closure_value(scope->closure), name);
    VrValue value = vr_scope_use_field(groovy, scope, &(NameUse){name});
    /* A parameter may well be named JSON or Path. */
    if (is_missing(value) && names_builtin_class(scope, name) && groovy->host->variable &&
        vr_class_needs_import(vr_class_named(name)))
        value = groovy->host->variable(groovy, name);
    if (is_missing(value))
        value = names_builtin_class(scope, name) ? vr_class_by_name(groovy, name)
                                                 : use_undeclared(groovy, scope, &(NameUse){name});
    return is_missing(value) ? no_such_property(groovy, scope, name) : value;
}

VrValue vr_scope_write(VrGroovy *groovy, const VrScope *scope, const char *name, VrValue value)
{
    Variable *variable = vr_scope_find(groovy, scope, name);
    if (variable)
        return variable->value = TRY(vr_declared_cast(groovy, variable->declaration, value));
    if (is_closure_property(scope, name))
        return vr_property_assign(groovy, closure_value(scope->closure), name, value);
    const NameUse use = {name, .value = &value};
    VrValue stored = vr_scope_use_field(groovy, scope, &use);
    if (!is_missing(stored))
        return stored;
    return is_missing(TRY(use_undeclared(groovy, scope, &use))) ? no_such_property(groovy, scope, name)
                                                                : value;
}

VrValue vr_scope_call(VrGroovy *groovy, const VrScope *scope, const VrInvocation *call)
{
    const Variable *variable = vr_scope_find(groovy, scope, call->name);
    if (variable)
        return vr_groovy_invoke(groovy, variable->value,
                                &(VrInvocation){"call", call->arguments, call->count, call->syntax});
    VrValue result = use_undeclared(groovy, scope, &(NameUse){call->name, call});
    if (!is_missing(result))
        return result;
    if (scope->self.variant != TYPE_SCRIPT)
        return vr_instance_lacks_method(groovy, vr_instance_of(scope->self), call);
    if (vr_class_has_method(scope->class, call->name))
        return vr_throw(groovy, "NoSuchMethodError", "the script has no function %s",
                        vr_invocation_text(groovy, call));
    return vr_unsupported(groovy, "the function %s", vr_invocation_text(groovy, call));
}

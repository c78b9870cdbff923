#include "scope.h"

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
    *scope = (VrScope){parent->variables, parent->script, parent->closure};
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

VrValue vr_scope_bind(VrGroovy *groovy, VrScope *scope, const char *name, const char *type, VrValue value)
{
    value = TRY(vr_type_cast(groovy, type, value));
    vr_groovy_hold(groovy, push(groovy, scope, (Variable){.name = name, .type = type, .value = value}));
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

/* A use of an undeclared name: a read, unless it has a call or a value. */
typedef struct {
    const char *name;
    const VrInvocation *call;
    const VrValue *value;
} Use;

static VrValue use_delegate(VrGroovy *groovy, VrValue delegate, const Use *use)
{
    if (is_missing(delegate) || is_null(delegate))
        return VR_MISSING;
    if (use->call)
        return vr_invoke_if_known(groovy, delegate, use->call);
    return use->value ? vr_property_assign_if_known(groovy, delegate, use->name, *use->value)
                      : vr_property_if_known(groovy, delegate, use->name);
}

/* A closure's owner is the closure around it, and at last the script. */
static VrValue resolve(VrGroovy *groovy, const VrScope *scope, const Use *use)
{
    const Closure *closure = scope->closure;
    if (!closure)
        return use_delegate(groovy, vr_script_value(scope->script), use);
    int strategy = closure->strategy;
    VrValue result = VR_MISSING;
    if (strategy == DELEGATE_FIRST || strategy == DELEGATE_ONLY)
        result = use_delegate(groovy, closure->delegate, use);
    if (is_missing(result) && (strategy != DELEGATE_ONLY || is_missing(closure->delegate)))
        result = resolve(groovy, &closure->scope, use);
    return is_missing(result) && strategy == OWNER_FIRST ? use_delegate(groovy, closure->delegate, use)
                                                         : result;
}

static bool is_closure_property(const VrScope *scope, const char *name)
{
    return scope->closure && (vr_str_equal(name, "delegate") || vr_str_equal(name, "owner") ||
                              vr_str_equal(name, "resolveStrategy"));
}

static VrValue no_such_property(VrGroovy *groovy, const char *name)
{
    return vr_throw(groovy, "MissingPropertyException", "No such property: %s for class: groovy.lang.Binding",
                    name);
}

VrValue vr_scope_read(VrGroovy *groovy, const VrScope *scope, const char *name)
{
    if (vr_str_equal(name, "this"))
        return vr_script_value(scope->script);
    for (Variable *variable = scope->variables; (variable = find_from(groovy, variable, name, true));
         variable = variable->outer) {
        VrValue value = variable->name ? variable->value : variable->resolve(groovy, variable->data, name);
        if (!is_missing(value))
            return value;
    }
    if (is_closure_property(scope, name))
        return vr_groovy_property(groovy, closure_value(scope->closure), name);
    VrValue value =
        g_ascii_isupper(*name) && !vr_map_has(groovy->binding, name) ? vr_class_named(name) : VR_MISSING;
    if (is_missing(value))
        value = resolve(groovy, scope, &(Use){name});
    return is_missing(value) ? no_such_property(groovy, name) : value;
}

VrValue vr_scope_write(VrGroovy *groovy, const VrScope *scope, const char *name, VrValue value)
{
    Variable *variable = vr_scope_find(groovy, scope, name);
    if (variable)
        return variable->value = TRY(vr_type_cast(groovy, variable->type, value));
    if (is_closure_property(scope, name))
        return vr_property_assign(groovy, closure_value(scope->closure), name, value);
    return is_missing(TRY(resolve(groovy, scope, &(Use){name, .value = &value})))
               ? no_such_property(groovy, name)
               : value;
}

VrValue vr_scope_call(VrGroovy *groovy, const VrScope *scope, const VrInvocation *call)
{
    const Variable *variable = vr_scope_find(groovy, scope, call->name);
    if (variable && !variable->is_field)
        return vr_groovy_invoke(groovy, variable->value,
                                &(VrInvocation){"call", call->arguments, call->count, call->syntax});
    VrValue result = resolve(groovy, scope, &(Use){call->name, call});
    if (!is_missing(result))
        return result;
    if (vr_map_has(scope->script->functions, call->name))
        return vr_throw(groovy, "NoSuchMethodError", "the script has no function %s",
                        vr_invocation_text(groovy, call));
    return vr_unsupported(groovy, "the function %s", vr_invocation_text(groovy, call));
}

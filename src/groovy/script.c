/* A script is an instance of the class that its file declares, with a binding, and with the host behind it.
 */
#include "groovy/objects/objects.h"
#include "groovy/syntax/lexer.h"

static bool count_memory(const VrSyntax *node, void *groovy)
{
    vr_groovy_count_memory(groovy, sizeof *node + node->length);
    return true;
}

VrScript *vr_script_new(VrGroovy *groovy, const char *file, VrSyntaxTree *tree)
{
    Source *source = vr_source_of(tree, NULL, UNNAMED_SCRIPT);
    if (!source->codebase)
        g_ptr_array_add(groovy->trees, tree);
    vr_syntax_walk(tree->root, count_memory, groovy);
    source->file = vr_source_keep(source, "%s", file);
    vr_source_resolve(source);
    Instance *script = vr_instance_new(groovy, source->script);
    script->binding = groovy->binding;
    source->script->statics->singleton = script->self; /* which keeps it for the host */
    return (VrScript *)script;
}

VrValue vr_script_initialize(VrGroovy *groovy, VrScript *script)
{
    TRY(vr_class_initialize(groovy, script->instance.class));
    return vr_initialize_fields(groovy, &script->instance, script->instance.class);
}

static VrValue run_statements(VrGroovy *groovy, const Instance *script)
{
    VrScope scope = vr_instance_scope(script, script->class);
    TRY(vr_member_usable(groovy, script->class->head));
    return vr_groovy_evaluate(groovy, &scope, script->class->head->syntax);
}

VrValue vr_script_run(VrGroovy *groovy, VrScript *script)
{
    TRY(vr_script_initialize(groovy, script));
    return run_statements(groovy, &script->instance);
}

VrValue vr_script_value(VrScript *script)
{
    return script->instance.self;
}

VrValue vr_groovy_evaluate(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    /* A copy, since several fibers may be in one scope. */
    VrScope own = {scope->variables, scope->self, scope->class, scope->closure};
    Thread thread = groovy->thread;
    groovy->thread.file = scope->class->source->file;
    groovy->thread.deferred = VR_NULL;
    VrValue result = vr_evaluate(groovy, &own, node);
    groovy->thread = thread;
    if (node->kind == VR_SYNTAX_DECLARE || node->kind == VR_SYNTAX_DESTRUCTURE)
        scope->variables = own.variables;
    return vr_thrown(groovy->halted) ? groovy->halted : result;
}

static VrValue script_get(VrGroovy *groovy, Instance *script, const char *name)
{
    const Member *field = vr_class_field(script->class, name);
    if (field)
        return vr_field_read(groovy, script, field);
    if (vr_map_has(script->binding, name))
        return vr_map_get(script->binding, name);
    if (vr_str_equal(name, "binding"))
        return builtin(TYPE_BINDING, script);
    if (vr_str_equal(name, "class"))
        return vr_class_value(groovy, script->class);
    VrValue value = vr_declared_get(groovy, script, 0, name);
    if (is_missing(value) && vr_class_has_method(script->class, "propertyMissing"))
        value = vr_property_missing(groovy, script, name, NULL);
    if (vr_thrown(value) && vr_exception_is(value, "MissingPropertyException") &&
        vr_str_equal(vr_exception_missing_name(value), name))
        value = VR_MISSING;
    return is_missing(value) && groovy->host->variable ? groovy->host->variable(groovy, name) : value;
}

static VrValue script_set(VrGroovy *groovy, Instance *script, const char *name, VrValue value)
{
    const Member *field = vr_class_field(script->class, name);
    if (field)
        return vr_field_write(groovy, script, field, value);
    if (vr_str_equal(name, "binding") && value.variant == TYPE_BINDING)
        script->binding = vr_binding_variables(value);
    else
        vr_map_put(groovy, script->binding, name, value);
    return value;
}

static VrValue call_held(VrGroovy *groovy, Instance *script, const VrInvocation *call)
{
    const Member *field = vr_class_field(script->class, call->name);
    VrValue held =
        field ? TRY(vr_field_read(groovy, script, field)) : vr_map_get(script->binding, call->name);
    if (held.kind == VR_VALUE_CLOSURE)
        return vr_closure_call(groovy, held, call->arguments, call->count);
    Instance *callable = vr_instance_of(held);
    return callable
               ? vr_declared_call(groovy, callable, 0, &(VrInvocation){"call", call->arguments, call->count})
               : VR_MISSING;
}

/* As in Jenkins, methodMissing() comes before the steps. */
static VrValue script_call(VrGroovy *groovy, Instance *script, const VrInvocation *call)
{
    VrValue result = vr_declared_call(groovy, script, 0, call);
    if (is_missing(result))
        result = call_held(groovy, script, call);
    if (is_missing(result))
        result = vr_method_try(groovy, vr_script_methods, script->self, call);
    if (is_missing(result) && vr_class_has_method(script->class, "methodMissing") &&
        !word_in(call->name, "print println evaluate sleep toString with ") &&
        !vr_rows_have(vr_reflection_methods, call->name))
        result = vr_method_missing(groovy, script, call);
    return is_missing(result) && groovy->host->call ? groovy->host->call(groovy, call) : result;
}

VrValue vr_script_use(VrGroovy *groovy, Instance *script, const NameUse *use)
{
    if (use->call)
        return script_call(groovy, script, use->call);
    return use->value ? script_set(groovy, script, use->name, *use->value)
                      : script_get(groovy, script, use->name);
}

VrValue vr_binding_variables(VrValue binding)
{
    return ((const Instance *)binding.pointer)->binding;
}

static VrValue set_binding(VrGroovy *groovy, const Call *call)
{
    return call->at[0].variant == TYPE_BINDING
               ? script_set(groovy, call->self.pointer, "binding", call->at[0])
               : VR_MISSING;
}

static VrValue run(VrGroovy *groovy, const Call *call)
{
    const Instance *script = call->self.pointer;
    return script->class->source->is_library ? run_statements(groovy, script) : VR_MISSING;
}

static VrValue get_binding(VrGroovy *groovy, const Call *call)
{
    return builtin(TYPE_BINDING, call->self.pointer);
}

const Method vr_script_methods[] = {{"getBinding", "", get_binding},
                                    {"setBinding", "o", set_binding},
                                    {"run", "", run},
                                    {"sprintf", "s*", vr_method_format},
                                    {NULL}};

static VrValue get_variables(VrGroovy *groovy, const Call *call)
{
    return vr_binding_variables(call->self);
}

static VrValue has_variable(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(vr_map_has(vr_binding_variables(call->self), vr_value_text(groovy, call->at[0])));
}

static VrValue get_variable(VrGroovy *groovy, const Call *call)
{
    const char *name = vr_value_text(groovy, call->at[0]);
    return vr_map_has(vr_binding_variables(call->self), name)
               ? vr_map_get(vr_binding_variables(call->self), name)
               : vr_throw(groovy, "MissingPropertyException",
                          "No such property: %s for class: groovy.lang.Binding", name);
}

static VrValue set_variable(VrGroovy *groovy, const Call *call)
{
    vr_map_put(groovy, vr_binding_variables(call->self), vr_value_text(groovy, call->at[0]), call->at[1]);
    return VR_NULL;
}

const Method vr_binding_methods[] = {
    {"getVariables", "", get_variables},
    {"hasVariable", "s", has_variable},
    {"getVariable", "s", get_variable},
    {"setVariable", "so", set_variable},
    {NULL},
};

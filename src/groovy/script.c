#include "scope.h"

typedef struct {
    VrGroovy *groovy;
    VrScript *script;
    VrValue result;
} Walk;

static bool is_field(const VrSyntax *node)
{
    return node->kind == VR_SYNTAX_DECLARE && node->flags & VR_SYNTAX_FIELD;
}

static bool declare_member(const VrSyntax *node, void *data)
{
    const Walk *walk = data;
    VrGroovy *groovy = walk->groovy;
    VrScript *script = walk->script;
    vr_groovy_count_memory(groovy, sizeof *node + node->length);
    if (is_field(node)) {
        vr_scope_declare(groovy, &script->scope, node->text, vr_type_default(groovy, node->type));
        script->scope.variables->type = node->type;
        script->scope.variables->is_field = true;
    } else if (node->kind == VR_SYNTAX_FUNCTION) {
        VrValue overloads = vr_map_get(script->functions, node->text);
        if (is_null(overloads))
            vr_map_put(groovy, script->functions, node->text, overloads = vr_list_new(groovy));
        vr_list_add(groovy, overloads, builtin(TYPE_NULL, node));
    } else if (node->kind == VR_SYNTAX_IMPORT && node->flags & VR_SYNTAX_STATIC) {
        vr_list_add(groovy, script->static_imports, builtin(TYPE_NULL, node));
    }
    return true;
}

VrScript *vr_script_new(VrGroovy *groovy, const char *file, VrSyntaxTree *tree)
{
    VrScript *script = vr_groovy_alloc(groovy, sizeof *script);
    g_ptr_array_add(groovy->trees, tree);
    *script = (VrScript){vr_value_text(groovy, vr_value_string(groovy, file)),
                         vr_syntax_root(tree),
                         {.script = script},
                         vr_map_new(groovy),
                         vr_list_new(groovy)};
    vr_syntax_walk(script->root, declare_member, &(Walk){groovy, script});
    return script;
}

static bool initialize_field(const VrSyntax *node, void *data)
{
    Walk *walk = data;
    if (is_field(node) && node->count && !vr_thrown(walk->result)) {
        walk->result = vr_groovy_evaluate(walk->groovy, &walk->script->scope, node->children[0]);
        if (!vr_thrown(walk->result))
            walk->result = vr_script_set(walk->groovy, walk->script, node->text, walk->result);
    }
    return true;
}

VrValue vr_script_initialize(VrGroovy *groovy, VrScript *script)
{
    Walk walk = {groovy, script};
    vr_syntax_walk(script->root, initialize_field, &walk);
    return walk.result;
}

VrValue vr_script_run(VrGroovy *groovy, VrScript *script)
{
    VrValue result = vr_script_initialize(groovy, script);
    return vr_thrown(result) ? result : vr_groovy_evaluate(groovy, &script->scope, script->root);
}

VrValue vr_script_value(VrScript *script)
{
    return builtin(TYPE_SCRIPT, script);
}

VrValue vr_groovy_evaluate(VrGroovy *groovy, VrScope *scope, const VrSyntax *node)
{
    /* A copy, since several fibers may be in one scope. */
    VrScope own = {scope->variables, scope->script, scope->closure};
    Thread thread = groovy->thread;
    groovy->thread.file = scope->script->file;
    VrValue result = vr_evaluate(groovy, &own, node);
    groovy->thread = thread;
    if (node->kind == VR_SYNTAX_DECLARE || node->kind == VR_SYNTAX_DESTRUCTURE)
        scope->variables = own.variables;
    return vr_thrown(groovy->halted) ? groovy->halted : result;
}

static VrValue call_function(VrGroovy *groovy, VrScript *script, const VrInvocation *call)
{
    VrValue overload, overloads = vr_map_get(script->functions, call->name);
    const VrSyntax *best = NULL;
    int best_fit = 0;
    vr_list_foreach (groovy, overloads, i, overload) {
        int fit = vr_function_fit(overload.pointer, call->arguments, call->count);
        if (fit >= 0 && (!best || fit < best_fit)) {
            best = overload.pointer;
            best_fit = fit;
        }
    }
    return best ? vr_function_call(groovy, script->scope, best, call->arguments, call->count) : VR_MISSING;
}

VrValue vr_import_class(const VrSyntax *import, const char *name)
{
    const char *member = strrchr(import->text, '.');
    if (!member || (name && !vr_str_equal(member, ".*") && !vr_str_equal(member + 1, name)))
        return VR_MISSING;
    g_autofree char *class = g_strndup(import->text, member - import->text);
    return vr_class_named(class);
}

static VrValue use_import(VrGroovy *groovy, const VrScript *script, const char *name,
                          const VrInvocation *call)
{
    VrValue import, result = VR_MISSING;
    vr_list_foreach (groovy, script->static_imports, i, import) {
        VrValue class = vr_import_class(import.pointer, name);
        if (is_missing(result) && !is_missing(class))
            result = call ? vr_method_try(groovy, vr_class_statics(class), class, call)
                          : vr_class_constant(groovy, class, name);
    }
    return result;
}

VrValue vr_script_get(VrGroovy *groovy, VrScript *script, const char *name)
{
    const Variable *field = vr_scope_find(groovy, &script->scope, name);
    if (field || vr_map_has(groovy->binding, name))
        return field ? field->value : vr_map_get(groovy->binding, name);
    if (vr_str_equal(name, "binding"))
        return builtin(TYPE_BINDING, NULL);
    char getter[MAX_ACCESSOR];
    VrValue value = call_function(groovy, script, &(VrInvocation){vr_accessor_name(getter, "get", name)});
    if (is_missing(value))
        value = use_import(groovy, script, name, NULL);
    return is_missing(value) && groovy->host->variable ? groovy->host->variable(groovy, name) : value;
}

VrValue vr_script_set(VrGroovy *groovy, VrScript *script, const char *name, VrValue value)
{
    if (vr_scope_find(groovy, &script->scope, name))
        return vr_scope_write(groovy, &script->scope, name, value);
    vr_map_put(groovy, groovy->binding, name, value);
    return value;
}

VrValue vr_script_call(VrGroovy *groovy, VrScript *script, const VrInvocation *call)
{
    VrValue result = call_function(groovy, script, call);
    if (!is_missing(result))
        return result;
    const Variable *field = vr_scope_find(groovy, &script->scope, call->name);
    VrValue held = field ? field->value : vr_map_get(groovy->binding, call->name);
    if (held.kind == VR_VALUE_CLOSURE)
        return vr_closure_call(groovy, held, call->arguments, call->count);
    if (held.variant == TYPE_SCRIPT)
        result = call_function(groovy, held.pointer, &(VrInvocation){"call", call->arguments, call->count});
    if (is_missing(result))
        result = use_import(groovy, script, call->name, call);
    if (is_missing(result))
        result = vr_method_try(groovy, vr_script_methods, vr_script_value(script), call);
    return is_missing(result) && groovy->host->call ? groovy->host->call(groovy, call) : result;
}

static VrValue get_binding(VrGroovy *groovy, const Call *call)
{
    return builtin(TYPE_BINDING, NULL);
}

const Method vr_script_methods[] = {
    {"getBinding", "", get_binding}, {"sprintf", "s*", vr_method_format}, {NULL}};

static VrValue get_variables(VrGroovy *groovy, const Call *call)
{
    return groovy->binding;
}

static VrValue has_variable(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(vr_map_has(groovy->binding, vr_value_text(groovy, call->at[0])));
}

static VrValue get_variable(VrGroovy *groovy, const Call *call)
{
    const char *name = vr_value_text(groovy, call->at[0]);
    return vr_map_has(groovy->binding, name)
               ? vr_map_get(groovy->binding, name)
               : vr_throw(groovy, "MissingPropertyException",
                          "No such property: %s for class: groovy.lang.Binding", name);
}

static VrValue set_variable(VrGroovy *groovy, const Call *call)
{
    vr_map_put(groovy, groovy->binding, vr_value_text(groovy, call->at[0]), call->at[1]);
    return VR_NULL;
}

const Method vr_binding_methods[] = {
    {"getVariables", "", get_variables},
    {"hasVariable", "s", has_variable},
    {"getVariable", "s", get_variable},
    {"setVariable", "so", set_variable},
    {NULL},
};

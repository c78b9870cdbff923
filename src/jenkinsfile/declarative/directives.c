/* Reading a declarative section, and the directives that need little more: options, input and tools. */
#include "declarative.h"

const VrSyntax *vr_section(const VrSyntax *block, const char *name)
{
    for (unsigned i = 0; block && i < block->count; i++) {
        if (vr_syntax_is_call(block->children[i], name))
            return block->children[i];
    }
    return NULL;
}

const VrSyntax *vr_statements_of(const VrSyntax *call)
{
    return call && call->kind == VR_SYNTAX_CALL ? vr_syntax_body(vr_syntax_arguments(call).body) : NULL;
}

const VrSyntax *vr_section_block(const VrSyntax *block, const char *name)
{
    return vr_statements_of(vr_section(block, name));
}

bool vr_section_flag(const VrSyntax *block, const char *name)
{
    const VrSyntax *call = vr_section(block, name);
    return call && vr_str_equal(call->children[0]->text, "true");
}

const char *vr_literal_name(const VrSyntax *node)
{
    return node && node->kind == VR_SYNTAX_VARIABLE ? node->text : vr_syntax_string(node);
}

const VrSymbol *vr_option_find(const char *name, bool in_stage)
{
    const VrSymbol *step = vr_symbol_find(VR_STEPS, name), *option = vr_symbol_find("option", name);
    if (step)
        return step->flags & VR_IS_OPTION ? step : NULL;
    if (option)
        return !in_stage || (option->flags & VR_IN_STAGE) ? option : NULL;
    bool is_section = vr_str_equal(name, "parameters") || vr_str_equal(name, "pipelineTriggers");
    return in_stage || is_section ? NULL : vr_symbol_find("property", name);
}

const json_t *vr_level_option(const VrLevel *level, const char *name)
{
    return g_hash_table_lookup(level->early, vr_section(vr_section_block(level->block, "options"), name));
}

static VrValue evaluate_settings(const VrLevel *level, const VrSyntax *block, json_t *settings)
{
    for (unsigned i = 0; i < block->count; i++) {
        const VrSyntax *line = block->children[i], *inner = vr_statements_of(line);
        json_t *value = inner ? json_object()
                              : vr_value_to_json(level->flow->groovy,
                                                 vr_try(vr_groovy_evaluate(level->flow->groovy, level->scope,
                                                                           line->children[0])));
        json_object_set_new(settings, line->text, value);
        if (inner)
            vr_try(evaluate_settings(level, inner, value));
    }
    return vr_groovy_halted(level->flow->groovy);
}

VrValue vr_directive_evaluate(const VrLevel *level, const VrSyntax *call, json_t **arguments)
{
    if (vr_statements_of(call)) {
        *arguments = json_object();
        return evaluate_settings(level, vr_statements_of(call), *arguments);
    }
    VrValue value = call->count
                        ? vr_try(vr_groovy_evaluate(level->flow->groovy, level->scope, call->children[0]))
                        : VR_NULL;
    return vr_arguments_convert(level->flow, call->text, &value, call->count, arguments);
}

static VrValue bind_as(const VrLevel *level, const VrSymbol *symbol, const VrSyntax *call, json_t **arguments)
{
    vr_try(vr_directive_evaluate(level, call, arguments));
    vr_try(vr_arguments_bind(level->flow, symbol, *arguments));
    vr_json_put_str(*arguments, VR_SYMBOL, symbol->name);
    return VR_NULL;
}

VrValue vr_directive_bind(const VrLevel *level, const char *family, const VrSyntax *call, json_t **arguments)
{
    return bind_as(level, vr_symbol_find(family, call->text), call, arguments);
}

static VrValue bind_each(const VrLevel *level, const char *family, const VrSyntax *block, json_t *list)
{
    for (unsigned i = 0; block && i < block->count; i++) {
        json_auto_t *arguments = NULL;
        vr_try(vr_directive_bind(level, family, block->children[i], &arguments));
        json_array_append(list, arguments);
    }
    return VR_NULL;
}

static VrValue prepare_input(const VrLevel *root, const VrSyntax *input)
{
    json_t *arguments = json_object();
    g_hash_table_insert(root->early, (void *)input, arguments);
    for (unsigned i = 0; i < input->count; i++) {
        const VrSyntax *line = input->children[i];
        json_auto_t *value = NULL;
        if (vr_statements_of(line))
            vr_try(bind_each(root, "parameter", vr_statements_of(line), value = json_array()));
        else
            value = vr_value_to_json(
                root->flow->groovy,
                vr_try(vr_groovy_evaluate(root->flow->groovy, root->scope, line->children[0])));
        json_object_set(arguments, line->text, value);
    }
    return VR_NULL;
}

/* Jenkins evaluates these for every stage before it starts the first, so they see no stage's variables. */
static VrValue prepare_block(const VrLevel *root, const VrSyntax *block)
{
    const VrSyntax *options = vr_section_block(block, "options");
    for (unsigned i = 0; options && i < options->count; i++) {
        const VrSyntax *call = options->children[i];
        const VrSymbol *symbol = vr_option_find(call->text, false);
        json_auto_t *arguments = NULL;
        if (!symbol)
            continue;
        vr_try(symbol->flags & VR_IS_OPTION ? vr_directive_evaluate(root, call, &arguments)
                                            : bind_as(root, symbol, call, &arguments));
        g_hash_table_insert(root->early, (void *)call, json_incref(arguments));
    }
    if (vr_section(block, "input"))
        vr_try(prepare_input(root, vr_section_block(block, "input")));
    if (vr_section(block, "matrix"))
        return prepare_block(root, vr_section_block(block, "matrix"));
    const VrSyntax *stages = vr_section_block(block, "stages") ?: vr_section_block(block, "parallel");
    for (unsigned i = 0; stages && i < stages->count; i++)
        vr_try(prepare_block(root, vr_statements_of(stages->children[i])));
    return VR_NULL;
}

/* Applies a section as the job property that a script would give for it. */
static VrValue apply_section(const VrLevel *root, const char *section, const char *family,
                             const char *property, const char *argument)
{
    json_auto_t *bound = json_pack("{ss s[]}", VR_SYMBOL, property, argument);
    const VrSyntax *block = vr_section_block(root->block, section);
    vr_try(bind_each(root, family, block, json_object_get(bound, argument)));
    return block ? vr_property_apply(root->flow, bound) : VR_NULL;
}

VrValue vr_directives_prepare(VrLevel *root)
{
    vr_try(vr_libraries_section(root));
    vr_try(apply_section(root, "parameters", "parameter", "parameters", "parameterDefinitions"));
    vr_try(apply_section(root, "triggers", "trigger", "pipelineTriggers", "triggers"));
    vr_try(prepare_block(root, root->block));
    const VrSyntax *options = vr_section_block(root->block, "options");
    for (unsigned i = 0; options && i < options->count; i++) {
        if (!vr_symbol_find(VR_STEPS, options->children[i]->text))
            vr_try(vr_property_apply(root->flow, g_hash_table_lookup(root->early, options->children[i])));
    }
    return vr_properties_commit(root->flow);
}

typedef struct {
    const VrLevel *level;
    unsigned index;
    VrBody rest;
    bool has_run;
} Wrapping;

static VrValue wrap_from(VrFlow *flow, void *data);

static VrValue run_wrapped(VrGroovy *groovy, void *data, const VrInvocation *call)
{
    Wrapping *next = data;
    if (!next->level)
        return vr_abort((VrFlow *)vr_groovy_data(groovy),
                        "the block of an option was called after the option had ended");
    next->has_run = true;
    return wrap_from(next->level->flow, next);
}

/* A library's variable gets the option's arguments, and then a block that runs what the option is for. */
static VrValue wrap_in_library(VrFlow *flow, const VrSyntax *call, const Wrapping *rest)
{
    VrValue *arguments = vr_groovy_alloc(flow->groovy, (call->count + 1) * sizeof *arguments);
    for (unsigned i = 0; i < call->count; i++)
        arguments[i] = vr_try(vr_groovy_evaluate(flow->groovy, rest->level->scope, call->children[i]));
    Wrapping *next = vr_groovy_alloc(flow->groovy, sizeof *next);
    *next = (Wrapping){rest->level, rest->index, rest->rest};
    arguments[call->count] = vr_closure_native(flow->groovy, run_wrapped, next);
    VrValue outcome = vr_library_call(flow, &(VrInvocation){call->text, arguments, call->count + 1, call});
    next->level = NULL;
    if (outcome.kind == VR_VALUE_MISSING)
        return vr_lack(flow, "Varroa has no option \"%s\", and no library supplies it", call->text);
    if (!vr_thrown(outcome) && !next->has_run)
        vr_say(flow, "Note: the option %s did not call its block, so what it is for has not run", call->text);
    return outcome;
}

static VrValue wrap_from(VrFlow *flow, void *data)
{
    Wrapping next = *(Wrapping *)data;
    const VrSyntax *options = vr_section_block(next.level->block, "options");
    while (options && next.index < options->count) {
        const VrSyntax *call = options->children[next.index++];
        if (!vr_option_find(call->text, false))
            return wrap_in_library(flow, call, &next);
        if (vr_symbol_find(VR_STEPS, call->text))
            return vr_step_run(flow, call->text, json_deep_copy(g_hash_table_lookup(next.level->early, call)),
                               (VrBody){wrap_from, &next});
    }
    return next.rest.run(flow, next.rest.data);
}

VrValue vr_layer_options(VrLevel *level, VrBody rest)
{
    return wrap_from(level->flow, &(Wrapping){level, 0, rest});
}

VrValue vr_layer_input(VrLevel *level, VrBody rest)
{
    VrFlow *flow = level->flow;
    const json_t *arguments = g_hash_table_lookup(level->early, vr_section_block(level->block, "input"));
    if (!arguments)
        return vr_layers_continue(level, rest);
    VrValue values = vr_try(vr_step_run(flow, "input", json_deep_copy(arguments), VR_NO_BODY));
    return vr_body_with_variables(flow, values, rest);
}

typedef struct {
    const VrLevel *level;
    VrContext context;
} Tooling;

static VrValue use_tools(Tooling *tooling, const VrSyntax *tools, const VrSyntax *overriding)
{
    for (unsigned i = 0; tools && i < tools->count; i++) {
        json_auto_t *arguments = NULL;
        if (vr_section(overriding, tools->children[i]->text))
            continue;
        vr_try(vr_directive_bind(tooling->level, "tool", tools->children[i], &arguments));
        vr_try(vr_tool_use(tooling->level->flow, &tooling->context, tools->children[i]->text,
                           vr_json_text(arguments, "name")));
    }
    return VR_NULL;
}

/* A stage has its parent's tools, or else the pipeline's, found again because its node may be another. */
static VrValue find_tools(VrFlow *flow, void *data)
{
    Tooling *tooling = data;
    const VrLevel *level = tooling->level;
    const VrSyntax *own = vr_section_block(level->block, "tools");
    if (level->parent)
        vr_try(use_tools(tooling,
                         vr_section_block(level->parent->block, "tools")
                             ?: vr_section_block(level->root->block, "tools"),
                         own));
    return use_tools(tooling, own, NULL);
}

VrValue vr_layer_tools(VrLevel *level, VrBody rest)
{
    VrFlow *flow = level->flow;
    Tooling tooling = {level, flow->branch->context};
    if (!tooling.context.agent.handle)
        return vr_layers_continue(level, rest);
    if (!level->parent && vr_section(level->block, "tools"))
        vr_try(vr_stage_synthetic(flow, "Declarative: Tool Install", (VrBody){find_tools, &tooling}));
    else
        vr_try(find_tools(flow, &tooling));
    return vr_body_within(flow, &tooling.context, rest);
}

/* The sections of `pipeline { }` that hold code, of which Jenkins allows only some forms. */
#include "declarative.h"
#include "jenkinsfile/inspect.h"

static void check_step_forms(VrInspection *inspection, const VrSyntax *block)
{
    static const char *const scripted_only[] = {"stage", "parallel", "properties", NULL};
    for (unsigned i = 0; i < block->count; i++) {
        const VrSyntax *step = block->children[i];
        bool is_own =
            step->kind == VR_SYNTAX_METHOD && vr_str_equal(vr_literal_name(step->children[0]), "this");
        if (step->kind != VR_SYNTAX_CALL && !is_own)
            vr_inspect_refuse(inspection, step, "put it inside script { }", "this is not a step");
        else if (g_strv_contains(scripted_only, step->text))
            vr_inspect_refuse(inspection, step, "use the directive, or put it inside script { }",
                              "\"%s\" cannot be a step here", step->text);
        else if (!is_own && vr_symbols_named(step->text) &&
                 !vr_check_defines(inspection->check, step->text) &&
                 !vr_inspect_may_be_library(inspection, step->text))
            vr_inspect_refuse(inspection, step, NULL, "\"%s\" is not a step: it is an argument of one",
                              step->text);
        else if (vr_statements_of(step) && !vr_syntax_is_call(step, "script"))
            check_step_forms(inspection, vr_statements_of(step));
    }
}

/* The older form of parallel stages: `steps { parallel(a: { ... }, b: { ... }) }`. */
static void check_branches(VrInspection *inspection, const VrSyntax *call, bool may_be_parallel)
{
    const VrSyntax *map = call->count == 1 ? vr_syntax_arguments(call).named : NULL;
    if (!map || !map->count)
        vr_inspect_refuse(inspection, call, "put it inside script { }",
                          "here the branches of parallel must be written out");
    else if (map->count > 1 && !may_be_parallel)
        vr_inspect_refuse(inspection, call, "put it inside script { }",
                          "parallel cannot be inside another parallel or matrix");
    for (unsigned i = 0; map && i < map->count; i++) {
        const VrSyntax *entry = map->children[i], *value = entry->children[entry->count - 1];
        bool is_flag = vr_str_equal(entry->text, "failFast");
        if (value->kind != (is_flag ? VR_SYNTAX_BOOLEAN : VR_SYNTAX_CLOSURE))
            vr_inspect_refuse(inspection, entry, NULL, "%s",
                              is_flag ? "failFast must be true or false" : "a branch must be a block");
        else if (!is_flag)
            check_step_forms(inspection, vr_syntax_body(value));
    }
}

void vr_inspect_steps(VrInspection *inspection, const VrSyntax *section, bool may_be_parallel)
{
    const VrSyntax *block = vr_inspect_block(inspection, section);
    if (!block)
        return;
    if (block->count == 1 && vr_syntax_is_call(block->children[0], "parallel") &&
        vr_syntax_is_call(section, "steps"))
        check_branches(inspection, block->children[0], may_be_parallel);
    else
        check_step_forms(inspection, block);
    vr_check_node(inspection->check, section->children[0]);
}

void vr_inspect_post(VrInspection *inspection, const VrSyntax *section)
{
    const VrSyntax *block = vr_inspect_block(inspection, section);
    for (unsigned i = 0; block && i < block->count; i++) {
        const VrSyntax *line = block->children[i];
        if (line->kind != VR_SYNTAX_CALL || !g_strv_contains(vr_post_conditions, line->text)) {
            g_autofree char *advice =
                vr_diagnostic_suggest(line->kind == VR_SYNTAX_CALL ? line->text : "", vr_post_conditions,
                                      "put steps inside a condition, such as always { }");
            vr_inspect_refuse(inspection, line, advice, "this is not a condition of \"post\"");
        } else if (vr_section(block, line->text) != line) {
            vr_inspect_refuse(inspection, line, NULL, "the condition \"%s\" is given twice", line->text);
        } else {
            vr_inspect_steps(inspection, line, false);
        }
    }
}

static void check_condition(VrInspection *inspection, const VrSyntax *call)
{
    if (call->kind != VR_SYNTAX_CALL) {
        vr_inspect_refuse(inspection, call, "put it inside expression { }", "this is not a condition");
        return;
    }
    const VrSymbol *symbol = vr_symbol_find("when", call->text);
    if (!symbol) {
        vr_inspect_refuse_name(inspection, call, "condition", vr_symbol_names("when"));
        return;
    }
    if (!(symbol->flags & VR_TAKES_BODY)) {
        json_decref(vr_inspect_option(inspection, symbol, call));
        return;
    }
    if (vr_syntax_is_call(call, "expression") && call->count == 1 && vr_statements_of(call)) {
        vr_check_node(inspection->check, call->children[0]);
        return;
    }
    const VrSyntax *block = vr_inspect_block(inspection, call);
    if (block && block->count > 1 && vr_syntax_is_call(call, "not"))
        vr_inspect_refuse(inspection, call, "put them inside allOf { } or anyOf { }",
                          "\"not\" takes one condition");
    for (unsigned i = 0; block && i < block->count; i++)
        check_condition(inspection, block->children[i]);
}

void vr_inspect_when(VrInspection *inspection, const VrSyntax *section)
{
    static const char *const flags[] = {"beforeAgent", "beforeInput", "beforeOptions", NULL};
    const VrSyntax *block = vr_inspect_block(inspection, section);
    unsigned conditions = 0;
    for (unsigned i = 0; block && i < block->count; i++) {
        const VrSyntax *line = block->children[i];
        bool is_flag = line->kind == VR_SYNTAX_CALL && g_strv_contains(flags, line->text);
        (is_flag ? vr_inspect_flag : check_condition)(inspection, line);
        conditions += !is_flag;
    }
    if (block && !conditions)
        vr_inspect_refuse(inspection, section, NULL, "\"when\" has no condition");
}

static bool is_text(const VrSyntax *node)
{
    return node->kind <= VR_SYNTAX_TEMPLATE;
}

static bool is_joined_text(const VrSyntax *node)
{
    while (node->kind == VR_SYNTAX_BINARY && vr_str_equal(node->text, "+") && is_text(node->children[1]))
        node = node->children[0];
    return is_text(node);
}

static void check_value(VrInspection *inspection, const VrSyntax *value)
{
    if (vr_syntax_is_call(value, "credentials")) {
        if (value->count == 1 && is_text(value->children[0]))
            vr_check_node(inspection->check, value->children[0]);
        else
            vr_inspect_refuse(inspection, value, "write: credentials(\"${...}\")",
                              "credentials() takes one id, in quotes");
    } else if (is_joined_text(value) || value->kind == VR_SYNTAX_CALL || value->kind == VR_SYNTAX_METHOD) {
        vr_check_node(inspection->check, value);
    } else {
        vr_inspect_refuse(inspection, value, "write it as \"${...}\"",
                          "a value in \"environment\" must be text in quotes, or a call");
    }
}

void vr_inspect_environment(VrInspection *inspection, const VrSyntax *section)
{
    const VrSyntax *block = vr_inspect_block(inspection, section);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; block && i < block->count; i++) {
        const VrSyntax *line = block->children[i];
        if (!vr_entry_name(line)) {
            vr_inspect_refuse(inspection, line, "write: NAME = 'value'",
                              "this does not give a variable a value");
            continue;
        }
        if (vr_inspect_identifier(inspection, line, vr_entry_name(line)) &&
            !g_hash_table_add(seen, (char *)vr_entry_name(line)))
            vr_inspect_refuse(inspection, line, NULL, "the variable %s is given twice", vr_entry_name(line));
        check_value(inspection, line->children[line->count - 1]);
    }
}

/* `params` before the declaration is reached, where that is computed or in another file. A value that is
 * given is only text until then, and the text "false" counts as true. */
#include <string.h>

#include "flow.h"

static const char *given_text(const VrFlow *flow, const char *name)
{
    return json_string_value(json_object_get(json_object_get(flow->start, "params"), name));
}

static VrValue thaw(VrFlow *flow)
{
    return vr_groovy_invoke(flow->groovy, flow->params, &(VrInvocation){"clone"});
}

static void freeze(VrFlow *flow, VrValue params)
{
    vr_map_freeze(params);
    flow->params = params;
}

static void make_boolean(VrFlow *flow, VrValue params, const char *name)
{
    const char *text = given_text(flow, name) ?: "";
    if (!g_ascii_strcasecmp(text, "true") || !g_ascii_strcasecmp(text, "false"))
        vr_map_put(flow->groovy, params, name, vr_value_boolean(!g_ascii_strcasecmp(text, "true")));
}

static void foresee(VrFlow *flow, const json_t *described)
{
    VrValue params = flow->has_declared_params ? VR_NULL : thaw(flow);
    if (params.kind != VR_VALUE_MAP)
        return;
    size_t i;
    const json_t *parameter;
    json_array_foreach (described, i, parameter) {
        const char *name = vr_json_text(parameter, "name"), *type = vr_json_str(parameter, "type");
        const json_t *preset = vr_str_equal(type, "password") ? NULL : json_object_get(parameter, "default");
        if (!given_text(flow, name) && (preset || !vr_map_has(params, name)))
            vr_map_put(flow->groovy, params, name,
                       preset ? vr_value_from_json(flow->groovy, preset) : VR_NULL);
        if (vr_str_equal(type, "boolean"))
            make_boolean(flow, params, name);
    }
    freeze(flow, params);
}

/* One with a "value" is for the build step. */
static bool gather_booleans(const VrSyntax *node, void *described)
{
    bool is_call = vr_syntax_is_call(node, "booleanParam");
    const VrSyntax *map = is_call ? vr_syntax_arguments(node).named : node;
    const char *name = vr_syntax_string(vr_syntax_entry(map, "name")),
               *class = vr_syntax_string(vr_syntax_entry(map, "$class")) ?: "";
    if (name && !vr_syntax_entry(map, "value") &&
        (is_call || g_str_has_suffix(class, "BooleanParameterDefinition")))
        json_array_append_new(described, json_pack("{ss ss}", "name", name, "type", "boolean"));
    return true;
}

void vr_parameters_scan(VrFlow *flow, const char *text)
{
    if (flow->has_declared_params || flow->params.kind != VR_VALUE_MAP || !strstr(text, "ooleanParam"))
        return;
    g_autoptr(GPtrArray) diagnostics = vr_diagnostics_new();
    g_autoptr(VrSyntaxTree) tree = vr_syntax_parse(text, strlen(text), diagnostics);
    json_auto_t *booleans = json_array(), *given = json_array();
    if (tree)
        vr_syntax_walk(vr_syntax_root(tree), gather_booleans, booleans);
    size_t i;
    json_t *parameter;
    json_array_foreach (booleans, i, parameter) {
        if (given_text(flow, vr_json_text(parameter, "name")))
            json_array_append(given, parameter);
    }
    foresee(flow, given);
}

void vr_parameters_begin(VrFlow *flow, const json_t *written)
{
    foresee(flow, json_object_get(flow->start, "savedParameters"));
    foresee(flow, written);
    vr_parameters_scan(flow, vr_json_text(flow->start, "text"));
    const char *name;
    const json_t *variable;
    json_object_foreach ((json_t *)vr_library_names(flow), name, variable)
        vr_parameters_scan(flow, vr_json_text(variable, "text"));
}

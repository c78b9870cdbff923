/* Small steps that put a file on the node: a parameter's, an .npmrc, or an empty one. */
#include <string.h>

#include "program.h"
#include "varroa/base/crypto.h"

/* The caller frees @bytes, which is NULL if the parameter has no value. */
static VrValue decode_parameter(VrFlow *flow, const char *name, GBytes **bytes)
{
    VrValue value = vr_map_get(flow->params, name);
    const char *encoded = value.kind == VR_VALUE_NULL ? "" : vr_value_text(flow->groovy, value);
    g_autoptr(GString) compact = g_string_new(NULL);
    for (; *encoded; encoded++)
        g_string_append_len(compact, encoded, !g_ascii_isspace(*encoded));
    *bytes = compact->len ? vr_base64_decode(compact->str) : NULL;
    return *bytes || !compact->len
               ? VR_NULL
               : vr_abort(flow, "the parameter %s must be a file's content in base64", name);
}

VrValue vr_file_parameter_unstash(VrFlow *flow, const char *name)
{
    const json_t *parameter;
    size_t i;
    json_array_foreach (vr_json_at(flow->properties, "all.parameters"), i, parameter) {
        if (!vr_json_bool(parameter, "stashed") || !vr_str_equal(vr_json_str(parameter, "name"), name))
            continue;
        g_autoptr(GBytes) bytes = NULL;
        vr_try(decode_parameter(flow, name, &bytes));
        if (bytes)
            return vr_flow_write_file(flow, name, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                                      false);
    }
    return VR_MISSING;
}

static VrValue run_with_file_parameter(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *name = vr_json_text(step->arguments, "name");
    g_autoptr(GBytes) bytes = NULL;
    vr_try(decode_parameter(flow, name, &bytes));
    if (!bytes && !vr_json_bool(step->arguments, "allowNoFile"))
        return vr_abort(flow, "the run was given no file for the parameter %s", name);
    const char *path =
        bytes ? vr_flow_path(flow, &step->context, vr_keep(flow, "%s/file", vr_step_scratch(step))) : "";
    if (bytes)
        vr_try(vr_flow_write_file(flow, path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), true));
    vr_env_set(flow, &step->context, name, path);
    return vr_step_body(step);
}

static VrValue run_with_npm(VrStepCall *step)
{
    const char *id = vr_argument_text(step->arguments, "npmrcConfig");
    if (id)
        vr_env_set(step->flow, &step->context, "NPM_CONFIG_USERCONFIG",
                   vr_value_text(step->groovy, vr_try(vr_config_file_provide(step, id, NULL, false))));
    return vr_step_body(step);
}

static VrValue run_touch(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *path = vr_flow_path(flow, &step->context, vr_json_text(step->arguments, "file"));
    if (!vr_try(vr_flow_path_exists(flow, path)).boolean)
        return vr_flow_write_file(flow, path, "", 0, false);
    const char *quoted = vr_exec_quote(flow, path);
    return vr_program_run(step, "touch",
                          step->context.agent.is_unix
                              ? vr_keep(flow, "touch %s", quoted)
                              : vr_keep(flow, "copy /b %s+,, %s >nul", quoted, quoted),
                          false);
}

static const VrSymbol steps[] = {
    {"withFileParameter", "name! allowNoFile:bool", VR_TAKES_BODY | VR_NEEDS_NODE, run_with_file_parameter},
    {"withNPM", "npmrcConfig", VR_TAKES_BODY | VR_NEEDS_NODE, run_with_npm},
    {"touch", "file!", VR_NEEDS_NODE, run_touch},
    {0},
};
static const VrSymbol parameters[] = {
    {"base64File", "name! description", .class = "Base64FileParameterDefinition"},
    {"stashedFile", "name! description", .class = "StashedFileParameterDefinition"},
    {0},
};
static const VrSymbol values[] = {{"base64File", "name! base64", .class = "Base64FileParameterValue"}, {0}};

const VrFamily vr_workspace_file_symbols[] = {{VR_STEPS, "step", steps},
                                              {"parameter", "parameter type", parameters},
                                              {"value", "parameter value", values},
                                              {0}};

/* sh, bat, powershell and pwsh, and the commands that other steps run. */
#include "jenkinsfile/flow.h"
#include "varroa/base/crypto.h"

static json_t *request_for(VrFlow *flow, const VrContext *context, const char *shell, const char *script)
{
    return json_pack("{ss ss ss ss so so*}", "node", context->agent.commands, "shell", shell, "script",
                     script, "directory", context->directory, "environment", vr_env_changes(flow, context),
                     "timestamps", context->has_timestamps ? json_true() : NULL);
}

json_t *vr_exec_request(VrFlow *flow, const VrContext *context, const char *script)
{
    bool is_unix = context->agent.is_unix;
    json_t *request = request_for(flow, context, is_unix ? "sh" : "bat",
                                  is_unix ? script : vr_keep(flow, "@echo off\r\n%s", script));
    vr_json_put(request, "quiet", json_true());
    return request;
}

VrValue vr_exec_quietly(VrFlow *flow, const VrContext *context, const char *purpose, const char *script)
{
    json_auto_t *answer = NULL;
    vr_try(vr_flow_request(flow, "exec", vr_exec_request(flow, context, script), &answer));
    g_autofree char *output = g_strstrip(g_strdup(vr_json_text(answer, "output")));
    if (vr_json_int(answer, "status"))
        return vr_abort(flow, "cannot %s: exit code %" PRId64 "%s%s", purpose, vr_json_int(answer, "status"),
                        *output ? ": " : "", output);
    return vr_value_string(flow->groovy, output);
}

VrValue vr_flow_is_directory(VrFlow *flow, const VrContext *context, const char *path)
{
    if (!vr_try(vr_flow_path_exists(flow, path)).boolean)
        return vr_value_boolean(false);
    const char *whole = vr_flow_path(flow, context, path);
    const char *script =
        context->agent.is_unix
            ? vr_keep(flow, "[ ! -d %s ] || echo yes", vr_exec_quote(flow, whole))
            : vr_keep(flow, "if exist %s echo yes", vr_exec_quote(flow, vr_keep(flow, "%s\\", whole)));
    VrValue said = vr_try(vr_exec_quietly(flow, context, vr_keep(flow, "look at %s", path), script));
    return vr_value_boolean(vr_str_equal(vr_value_text(flow->groovy, said), "yes"));
}

const char *vr_exec_quote(VrFlow *flow, const char *word)
{
    g_autoptr(GString) out = g_string_new(NULL);
    if (flow->branch->context.agent.is_unix) {
        vr_shell_append(out, word);
        return vr_keep(flow, "%s", out->str);
    }
    g_string_append(out, word);
    g_string_replace(out, "%", "%%", 0);
    g_string_replace(out, "\"", "\"\"", 0);
    return vr_keep(flow, "\"%s\"", g_strdelimit(out->str, "\r\n", ' '));
}

VrValue vr_exec_append_words(VrFlow *flow, const char *text, GString *command)
{
    g_autoptr(GString) escaped = g_string_new(text);
    if (!flow->branch->context.agent.is_unix)
        g_string_replace(escaped, "\\", "\\\\", 0);
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_shell_parse_argv(escaped->str, NULL, &words, &error))
        return error->code == G_SHELL_ERROR_EMPTY_STRING
                   ? VR_NULL
                   : vr_abort(flow, "the arguments have a quotation mark with no partner");
    for (char **word = words; *word; word++)
        g_string_append_printf(command, " %s",
                               vr_exec_quote(flow, vr_env_expand(flow, &flow->branch->context, *word)));
    return VR_NULL;
}

static VrValue run_shell(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    bool captures = vr_json_bool(step->arguments, "returnStdout");
    if (vr_str_equal(step->name, "bat") && step->context.agent.is_unix)
        return vr_abort(flow, "Batch scripts can only be run on Windows nodes");
    if (vr_argument_text(step->arguments, "label"))
        vr_say(flow, "(%s)", vr_json_text(step->arguments, "label"));

    json_t *request = request_for(flow, &step->context, step->name, vr_json_text(step->arguments, "script"));
    vr_json_put(request, "capture", captures ? json_true() : NULL);
    json_auto_t *answer = NULL;
    vr_try(vr_flow_request(flow, "exec", request, &answer));

    int64_t status = vr_json_int(answer, "status");
    const json_t *output = json_object_get(answer, "output");
    if (vr_json_bool(step->arguments, "returnStatus"))
        return vr_value_integer(status);
    if (status && json_string_length(output))
        vr_say_text(flow, json_string_value(output), json_string_length(output));
    if (status)
        return vr_abort(flow, "script returned exit code %" PRId64, status);
    if (vr_json_str(answer, "bytes")) {
        g_autoptr(GBytes) bytes = vr_base64_decode(vr_json_text(answer, "bytes"));
        return vr_value_string_sized(step->groovy, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    }
    return captures ? vr_value_string_sized(step->groovy, json_string_value(output) ?: "",
                                            json_string_length(output))
                    : VR_NULL;
}

static bool check_shell(const json_t *arguments, GError **error)
{
    if (vr_json_bool(arguments, "returnStdout") && vr_json_bool(arguments, "returnStatus"))
        return vr_fail(error, VR_ERROR_INVALID, "give returnStdout or returnStatus, not both");
    return true;
}

#define SHELL "script! returnStdout:bool returnStatus:bool label encoding=UTF-8|UTF8"

static const VrSymbol steps[] = {
    {"sh", SHELL, VR_NEEDS_NODE, run_shell, check_shell},
    {"bat", SHELL, VR_NEEDS_NODE, run_shell, check_shell},
    {"powershell", SHELL, VR_NEEDS_NODE, run_shell, check_shell},
    {"pwsh", SHELL, VR_NEEDS_NODE, run_shell, check_shell},
    {0},
};

const VrFamily vr_shell_symbols[] = {{VR_STEPS, "step", steps}, {0}};

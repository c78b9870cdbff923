#include "program.h"

#include <string.h>

#include "varroa/base/crypto.h"

#define NOT_FOUND 127

void vr_command_add(VrFlow *flow, GString *command, const char *word)
{
    g_string_append_printf(command, "%s%s", command->len ? " " : "", vr_exec_quote(flow, word));
}

void vr_command_option(VrFlow *flow, GString *command, const char *flag, const char *value)
{
    if (value && *value)
        vr_command_add(flow, command, vr_keep(flow, "%s=%s", flag, value));
}

VrValue vr_program_run(VrStepCall *step, const char *name, const char *command, bool captures)
{
    VrFlow *flow = step->flow;
    /* A script with its own first line is not traced. */
    json_t *request =
        vr_exec_request(flow, &step->context,
                        step->context.agent.is_unix ? vr_keep(flow, "#!/bin/sh\n%s\n", command) : command);
    vr_json_put(request, "quiet", NULL);
    vr_json_put(request, "capture", captures ? json_true() : NULL);
    json_auto_t *answer = NULL;
    vr_try(vr_flow_request(flow, "exec", request, &answer));
    int64_t status = vr_json_int(answer, "status");
    if (!status)
        return captures ? vr_value_string(step->groovy, vr_json_text(answer, "output")) : VR_NULL;
    if (vr_argument_text(answer, "output"))
        vr_say(flow, "%s", vr_json_text(answer, "output"));
    return vr_abort(flow, "%s returned exit code %" PRId64 "%s", name, status,
                    status == NOT_FOUND ? vr_keep(flow, "; %s needs it on the node's PATH", step->name) : "");
}

VrValue vr_program_need_sh(VrStepCall *step)
{
    if (!step->context.agent.handle)
        return vr_abort(step->flow, "%s needs a node: give its stage an agent, or put it inside node { }",
                        step->name);
    return step->context.agent.is_unix
               ? VR_NULL
               : vr_lack(step->flow,
                         "Varroa has no %s on Windows; use a node with sh, or " VR_ADVICE_JENKINS_CELL,
                         step->name);
}

static VrValue write_private(VrStepCall *step, const void *bytes, size_t length, const char **path)
{
    VrFlow *flow = step->flow;
    *path = vr_flow_path(flow, &step->context,
                         vr_keep(flow, "%s/private-%u", vr_step_scratch(step), ++flow->temporary_count));
    return vr_flow_write_file(flow, *path, bytes, length, true);
}

VrValue vr_step_private_file(VrStepCall *step, const char *text, const char **path)
{
    return write_private(step, text, strlen(text), path);
}

VrValue vr_step_private_base64(VrStepCall *step, const char *encoded, const char **path)
{
    g_autoptr(GBytes) bytes = vr_base64_decode(encoded) ?: g_bytes_new(NULL, 0);
    return write_private(step, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), path);
}

VrValue vr_step_answer_ssh(VrStepCall *step, const char *secret)
{
    VrFlow *flow = step->flow;
    const char *path;
    vr_try(vr_step_private_file(step, "#!/bin/sh\nprintf '%s\\n' \"$VARROA_PASSPHRASE\"\n", &path));
    vr_try(vr_exec_quietly(flow, &step->context, "prepare ssh's password",
                           vr_keep(flow, "chmod 700 %s", vr_exec_quote(flow, path))));
    vr_env_set(flow, &step->context, "SSH_ASKPASS", path);
    vr_env_set(flow, &step->context, "SSH_ASKPASS_REQUIRE", "force");
    vr_env_set(flow, &step->context, "DISPLAY", vr_env_get(flow, &step->context, "DISPLAY") ?: ":0");
    vr_env_set_secret(flow, &step->context, "VARROA_PASSPHRASE", secret);
    return VR_NULL;
}

void vr_flow_mask(VrFlow *flow, const char *secret)
{
    if (secret && *secret)
        vr_notify(flow, "mask", json_pack("{ss}", "text", secret));
}

const char *vr_argument_expanded(VrStepCall *step, const json_t *arguments, const char *name)
{
    const char *text = vr_env_expand(step->flow, &step->context, vr_json_text(arguments, name));
    return *text ? text : NULL;
}

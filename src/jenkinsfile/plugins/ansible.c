/* ansiblePlaybook. Its variables and logins go in private files, and never in its arguments. */
#include "program.h"

static VrValue add_file(VrStepCall *step, GString *command, const char *flag, const char *text)
{
    const char *path;
    vr_try(vr_step_private_file(step, text, &path));
    g_string_append_printf(command, " %s%s", flag, vr_exec_quote(step->flow, path));
    return VR_NULL;
}

static VrValue add_login(VrStepCall *step, GString *command, json_t *variables)
{
    json_auto_t *login = NULL;
    const char *id = vr_argument_text(step->arguments, "credentialsId");
    if (!id)
        return VR_NULL;
    vr_try(vr_credential_get(step->flow, id, "username", &login));
    vr_command_option(step->flow, command, "--user", vr_json_text(login, "username"));
    json_object_set(variables, "ansible_password", json_object_get(login, "password"));
    if (vr_argument_text(login, "passphrase"))
        vr_try(vr_step_answer_ssh(step, vr_json_text(login, "passphrase")));
    return vr_json_str(login, "privateKey")
               ? add_file(step, command, "--private-key=", vr_json_text(login, "privateKey"))
               : VR_NULL;
}

static VrValue add_vault_password(VrStepCall *step, GString *command)
{
    json_auto_t *vault = NULL;
    const char *id = vr_argument_text(step->arguments, "vaultCredentialsId"), *path;
    if (!id)
        return VR_NULL;
    vr_try(vr_credential_get(step->flow, id, NULL, &vault));
    if (vr_json_str(vault, "secret"))
        return add_file(step, command, "--vault-password-file=", vr_json_text(vault, "secret"));
    if (!vr_json_str(vault, "file"))
        return vr_abort(step->flow, "the credential \"%s\" must be secret text or a file", id);
    vr_try(vr_step_private_base64(step, vr_json_text(vault, "file"), &path));
    vr_command_option(step->flow, command, "--vault-password-file", path);
    return VR_NULL;
}

/* As in Jenkins, each is text, or a map of its "value" and whether that is "hidden". */
static json_t *extra_variables(VrStepCall *step)
{
    json_t *variables = json_object(), *given;
    const char *name;
    json_object_foreach (json_object_get(step->arguments, "extraVars"), name, given) {
        const json_t *value = json_object_get(given, "value") ?: given;
        const char *text = vr_value_text(step->groovy, vr_value_from_json(step->groovy, value));
        text = vr_env_expand(step->flow, &step->context, text);
        if (vr_json_bool(given, "hidden"))
            vr_flow_mask(step->flow, text);
        json_object_set_new(variables, name, json_string(text));
    }
    return variables;
}

static VrValue run_playbook(VrStepCall *step)
{
    static const char *const options[][2] = {{"inventory", "--inventory"},
                                             {"limit", "--limit"},
                                             {"tags", "--tags"},
                                             {"skippedTags", "--skip-tags"},
                                             {"startAtTask", "--start-at-task"}};
    VrFlow *flow = step->flow;
    const json_t *arguments = step->arguments;
    vr_try(vr_program_need_sh(step));
    if (vr_argument_text(arguments, "installation")) {
        VrValue home =
            vr_try(vr_tool_home(flow, &step->context.agent, vr_json_text(arguments, "installation")));
        vr_env_set(flow, &step->context, "PATH+ANSIBLE", vr_value_text(step->groovy, home));
    }
    g_autoptr(GString) command = g_string_new("ansible-playbook");
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        vr_command_option(flow, command, options[i][1], vr_argument_expanded(step, arguments, options[i][0]));
    if (!vr_argument_text(arguments, "inventory") && vr_argument_text(arguments, "inventoryContent"))
        vr_try(add_file(step, command,
                        "--inventory=", vr_argument_expanded(step, arguments, "inventoryContent") ?: ""));
    if (vr_json_bool(arguments, "become") || vr_json_bool(arguments, "sudo")) {
        g_string_append(command, " --become");
        vr_command_option(
            flow, command, "--become-user",
            vr_argument_expanded(step, arguments,
                                 vr_json_bool(arguments, "become") ? "becomeUser" : "sudoUser"));
    }
    g_string_append(command, vr_json_bool(arguments, "checkMode") ? " --check" : "");
    if (vr_json_int(arguments, "forks") > 0)
        g_string_append_printf(command, " --forks=%" PRId64, vr_json_int(arguments, "forks"));
    json_auto_t *variables = extra_variables(step);
    vr_try(add_login(step, command, variables));
    vr_try(add_vault_password(step, command));
    g_autofree char *text = vr_json_dump(variables, 0);
    if (json_object_size(variables))
        vr_try(add_file(step, command, "--extra-vars=@", text));
    vr_try(vr_exec_append_words(flow, vr_json_text(arguments, "extras"), command));
    vr_command_add(flow, command, vr_argument_expanded(step, arguments, "playbook") ?: "");

    vr_env_set(flow, &step->context, "PYTHONUNBUFFERED", "1");
    if (vr_json_bool(arguments, "colorized"))
        vr_env_set(flow, &step->context, "ANSIBLE_FORCE_COLOR", "true");
    if (vr_json_bool(arguments, "disableHostKeyChecking"))
        vr_env_set(flow, &step->context, "ANSIBLE_HOST_KEY_CHECKING", "False");
    vr_say(flow, "$ %s", command->str);
    return vr_program_run(step, "ansible-playbook", command->str, false);
}

static bool check_playbook(const json_t *arguments, GError **error)
{
    const json_t *variables = json_object_get(arguments, "extraVars");
    return !variables || json_is_null(variables) || json_is_object(variables) ||
           vr_fail(error, VR_ERROR_INVALID, "\"extraVars\" must be a map");
}

static const VrSymbol steps[] = {
    {"ansiblePlaybook",
     "playbook! inventory inventoryContent dynamicInventory:bool=false credentialsId vaultCredentialsId "
     "installation "
     "limit tags skippedTags startAtTask extraVars:any extras become:bool becomeUser sudo:bool sudoUser "
     "checkMode:bool forks:int colorized:bool disableHostKeyChecking:bool",
     VR_NEEDS_NODE, run_playbook, check_playbook,
     VR_IGNORES({"vaultTmpPath", "a vault's password is always in a private directory"},
                {"hostKeyChecking", "only disableHostKeyChecking has an effect, as in Jenkins"})},
    {0},
};

const VrFamily vr_ansible_symbols[] = {{VR_STEPS, "step", steps}, {0}};

/* Credentials as variables and files. A secret reaches a command only in its environment or in a private
 * file, which goes when the step ends. */
#include <string.h>

#include "jenkinsfile/flow.h"
#include "varroa/base/crypto.h"
#include "varroa/model/names.h"

static const char *kind_with(const char *key)
{
    return vr_str_equal(key, "secret")       ? "secret text"
           : vr_str_equal(key, "password")   ? "a username and password"
           : vr_str_equal(key, "privateKey") ? "an SSH key"
           : vr_str_equal(key, "keystore")   ? "a certificate"
                                             : "a file";
}

const char *vr_credential_name(VrFlow *flow, const char *id)
{
    g_autofree char *name = id && *id ? vr_secret_name_for(id) : NULL;
    return name ? vr_keep(flow, "%s", name) : NULL;
}

/* The bytes of a file may stay with the cell. */
static VrValue request_credential(VrFlow *flow, const char *id, const char *needed_key, json_t **credential)
{
    vr_try(vr_flow_request(flow, "credential", json_pack("{ss}", "name", vr_credential_name(flow, id) ?: ""),
                           credential));
    if (needed_key && !json_object_get(*credential, needed_key))
        return vr_abort(flow, "the credential \"%s\" is not %s: its Secret needs the key \"%s\"", id,
                        kind_with(needed_key), needed_key);
    return VR_NULL;
}

VrValue vr_credential_get(VrFlow *flow, const char *id, const char *needed_key, json_t **credential)
{
    vr_try(request_credential(flow, id, needed_key, credential));
    const char *held_as = vr_json_str(*credential, "heldAs");
    if (!held_as)
        return VR_NULL;
    json_auto_t *answer = NULL;
    vr_try(vr_flow_request(flow, "heldFile", json_pack("{ss}", "heldAs", held_as), &answer));
    json_object_set(*credential, "file", json_object_get(answer, "bytes"));
    return VR_NULL;
}

static void bind_text(VrStepCall *step, const char *variable, const char *value)
{
    if (variable)
        vr_env_set_secret(step->flow, &step->context, variable, value);
}

static void bind_pair(VrStepCall *step, const char *variable, const json_t *credential)
{
    const char *pair = vr_keep(step->flow, "%s:%s", vr_json_text(credential, "username"),
                               vr_json_text(credential, "password"));
    vr_notify(step->flow, "mask", json_pack("{ss}", "text", pair));
    bind_text(step, variable, pair);
}

static VrValue private_path(VrStepCall *step, const char *name)
{
    VrFlow *flow = step->flow;
    if (!step->context.agent.handle)
        return vr_abort(
            flow, "a credential that is bound to a file needs a node: use it in a stage that has an agent");
    const char *path =
        vr_flow_path(flow, &step->context, vr_keep(flow, "%s/%s", vr_step_scratch(step), name));
    return vr_value_string(step->groovy, path);
}

/* Gives the file's path. */
static VrValue write_private(VrStepCall *step, const char *name, const void *bytes, size_t length)
{
    const char *path =
        vr_keep(step->flow, "%s", vr_value_text(step->groovy, vr_try(private_path(step, name))));
    vr_try(vr_flow_write_file(step->flow, path, bytes, length, true));
    return vr_value_string(step->groovy, path);
}

static const char *next_secret_name(VrFlow *flow)
{
    return vr_keep(flow, "secret-%u", ++flow->temporary_count);
}

static VrValue bind_path(VrStepCall *step, const char *variable, const char *path)
{
    vr_notify(step->flow, "mask", json_pack("{ss}", "text", path));
    bind_text(step, variable, path);
    return VR_NULL;
}

static VrValue bind_held_file(VrStepCall *step, const char *variable, const char *held_as)
{
    VrFlow *flow = step->flow;
    const char *path =
        vr_keep(flow, "%s", vr_value_text(step->groovy, vr_try(private_path(step, next_secret_name(flow)))));
    vr_try(vr_flow_request(flow, "write",
                           json_pack("{ss ss ss sb}", "node", step->context.agent.commands, "path", path,
                                     "heldAs", held_as, "private", true),
                           NULL));
    return bind_path(step, variable, path);
}

static VrValue bind_bytes(VrStepCall *step, const char *variable, const void *bytes, size_t length)
{
    VrValue path = vr_try(write_private(step, next_secret_name(step->flow), bytes, length));
    return bind_path(step, variable, vr_value_text(step->groovy, path));
}

static VrValue bind_file(VrStepCall *step, const char *variable, const json_t *credential)
{
    if (vr_json_str(credential, "heldAs"))
        return bind_held_file(step, variable, vr_json_str(credential, "heldAs"));
    g_autoptr(GBytes) bytes = vr_base64_decode(vr_json_text(credential, "file")) ?: g_bytes_new(NULL, 0);
    return bind_bytes(step, variable, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static VrValue bind_keystore(VrStepCall *step, const char *variable, const json_t *credential)
{
    json_auto_t *file = json_pack("{sO}", "file", json_object_get(credential, "keystore"));
    return bind_file(step, variable, file);
}

static VrValue bind_key(VrStepCall *step, const char *variable, const json_t *credential)
{
    const char *key = vr_json_text(credential, "privateKey");
    return bind_bytes(step, variable, key, strlen(key));
}

/* A program for git or ssh-add to ask, which answers from its environment. */
static VrValue bind_askpass(VrStepCall *step, VrContext *context, const char *variable, const char *script)
{
    VrFlow *flow = step->flow;
    const char *name =
        vr_keep(flow, "askpass-%u%s", ++flow->temporary_count, context->agent.is_unix ? ".sh" : ".bat");
    const char *path = vr_value_text(step->groovy, vr_try(write_private(step, name, script, strlen(script))));
    vr_env_set(flow, context, variable, path);
    return VR_NULL;
}

/* As "git -c" would, since a file on the node may not be executable. A user in the URL is kept. */
static void add_git_helper(VrStepCall *step)
{
    static const char setting[] = "'credential.helper=!f() { test \"$1\" = get || return 0; "
                                  "grep ^username= || printf \"username=%s\\n\" \"$GIT_USERNAME\"; "
                                  "printf \"password=%s\\n\" \"$GIT_PASSWORD\"; }; f'";
    const char *earlier = vr_env_get(step->flow, &step->context, "GIT_CONFIG_PARAMETERS");
    vr_env_set(step->flow, &step->context, "GIT_CONFIG_PARAMETERS",
               earlier && *earlier ? vr_keep(step->flow, "%s %s", earlier, setting) : setting);
}

static VrValue bind_git(VrStepCall *step, const json_t *credential)
{
    static const char batch[] =
        "@echo off\r\nset \"ASKED=%~1\"\r\nsetlocal EnableDelayedExpansion\r\n"
        "if \"%ASKED:~0,8%\"==\"Username\" (echo !GIT_USERNAME!) else (echo !GIT_PASSWORD!)\r\n";
    if (step->context.agent.is_unix)
        add_git_helper(step);
    else
        vr_try(bind_askpass(step, &step->context, "GIT_ASKPASS", batch));
    bind_text(step, "GIT_USERNAME", vr_json_text(credential, "username"));
    bind_text(step, "GIT_PASSWORD", vr_json_text(credential, "password"));
    vr_env_set(step->flow, &step->context, "GIT_TERMINAL_PROMPT", "false");
    return VR_NULL;
}

static VrValue bind_id_token(VrStepCall *step, const json_t *binding)
{
    json_auto_t *issued = NULL;
    vr_try(vr_flow_request(step->flow, "idToken",
                           json_pack("{ss}", "audience", vr_json_text(binding, "audience")), &issued));
    const char *token = vr_json_text(issued, "secret"), *variable = vr_json_text(binding, "variable");
    if (vr_symbol_is(binding, "idTokenFile"))
        return bind_bytes(step, variable, token, strlen(token));
    bind_text(step, variable, token);
    return VR_NULL;
}

static VrValue apply_binding(VrStepCall *step, const json_t *binding)
{
    if (vr_symbol_is(binding, "idToken") || vr_symbol_is(binding, "idTokenFile"))
        return bind_id_token(step, binding);
    bool is_key = vr_symbol_is(binding, "sshUserPrivateKey"), is_aws = vr_symbol_is(binding, "aws");
    const char *key = vr_symbol_is(binding, "string")        ? "secret"
                      : vr_symbol_is(binding, "file")        ? "file"
                      : vr_symbol_is(binding, "certificate") ? "keystore"
                      : is_key                               ? "privateKey"
                                                             : "password";
    json_auto_t *credential = NULL;
    vr_try(request_credential(step->flow, vr_json_text(binding, "credentialsId"), key, &credential));

    const char *variable = vr_argument_text(binding, "variable");
    if (vr_symbol_is(binding, "file"))
        return bind_file(step, variable, credential);
    if (vr_symbol_is(binding, "certificate")) {
        bind_text(step, vr_argument_text(binding, "passwordVariable"), vr_json_text(credential, "password"));
        if (vr_argument_text(binding, "aliasVariable"))
            vr_env_set(step->flow, &step->context, vr_json_text(binding, "aliasVariable"),
                       vr_json_text(credential, "username"));
        return bind_keystore(step, vr_json_text(binding, "keystoreVariable"), credential);
    }
    if (vr_symbol_is(binding, "gitUsernamePassword"))
        return bind_git(step, credential);
    if (vr_symbol_is(binding, "usernameColonPassword"))
        bind_pair(step, variable, credential);
    else
        bind_text(step, variable, vr_json_text(credential, "secret"));
    bind_text(step,
              is_aws ? vr_argument_text(binding, "accessKeyVariable") ?: "AWS_ACCESS_KEY_ID"
                     : vr_argument_text(binding, "usernameVariable"),
              vr_json_text(credential, "username"));
    bind_text(step,
              is_aws ? vr_argument_text(binding, "secretKeyVariable") ?: "AWS_SECRET_ACCESS_KEY"
                     : vr_argument_text(binding, "passwordVariable"),
              vr_json_text(credential, "password"));
    bind_text(step, vr_argument_text(binding, "passphraseVariable"), vr_json_text(credential, "passphrase"));
    return is_key ? bind_key(step, vr_json_text(binding, "keyFileVariable"), credential) : VR_NULL;
}

static VrValue run_with_credentials(VrStepCall *step)
{
    size_t i;
    const json_t *binding;
    json_array_foreach (json_object_get(step->arguments, "bindings"), i, binding)
        vr_try(apply_binding(step, binding));
    return vr_step_body(step);
}

static VrValue bind_by_kind(VrStepCall *step, const char *variable, const char *id)
{
    json_auto_t *credential = NULL;
    vr_try(request_credential(step->flow, id, NULL, &credential));
    if (json_object_get(credential, "file"))
        return bind_file(step, variable, credential);
    if (json_object_get(credential, "secret")) {
        bind_text(step, variable, vr_json_text(credential, "secret"));
        return VR_NULL;
    }
    if (json_object_get(credential, "keystore")) {
        bind_text(step, vr_keep(step->flow, "%s_PSW", variable), vr_json_text(credential, "password"));
        return bind_keystore(step, variable, credential);
    }
    bool is_key = json_object_get(credential, "privateKey");
    bind_text(step, vr_keep(step->flow, "%s_USR", variable), vr_json_text(credential, "username"));
    bind_text(step, vr_keep(step->flow, "%s_PSW", variable),
              vr_json_text(credential, is_key ? "passphrase" : "password"));
    if (is_key)
        return bind_key(step, variable, credential);
    bind_pair(step, variable, credential);
    return VR_NULL;
}

static VrValue run_by_kind(VrStepCall *step)
{
    const char *variable;
    const json_t *id;
    json_object_foreach (json_object_get(step->arguments, "ids"), variable, id)
        vr_try(bind_by_kind(step, variable, json_string_value(id)));
    return vr_step_body(step);
}

VrValue vr_credentials_enclose(VrFlow *flow, json_t *ids, VrBody body)
{
    json_auto_t *arguments = json_pack("{sO}", "ids", ids);
    return vr_step_perform(flow, "withCredentials", run_by_kind, arguments, body);
}

static VrValue add_key(VrStepCall *step, const char *id)
{
    /* ssh-add asks again for ever while the passphrase is wrong, so this answers once. */
    static const char askpass[] =
        "#!/bin/sh\n[ $# = 0 ] || { rm \"$0\" && printf '%s\\n' \"$VARROA_PASSPHRASE\"; }\n";
    /* Where no file may be executed, it reads its input, though only if the agent has no terminal. */
    static const char piped[] =
        "if ! { chmod 700 \"$SSH_ASKPASS\" && \"$SSH_ASKPASS\"; } 2>/dev/null; then\n"
        "unset DISPLAY WAYLAND_DISPLAY SSH_ASKPASS_REQUIRE\n"
        "printf '%s\\n' \"$VARROA_PASSPHRASE\" | ssh-add \"$VARROA_KEY\" && rm \"$VARROA_KEY\"\n"
        "exit\nfi\n";
    VrFlow *flow = step->flow;
    json_auto_t *credential = NULL;
    VrValue found = request_credential(flow, id, "privateKey", &credential);
    if (vr_can_catch(found) && !vr_is_interruption(found) && vr_json_bool(step->arguments, "ignoreMissing"))
        return VR_NULL;
    vr_try(found);

    VrContext outside = step->context;
    vr_try(bind_key(step, "VARROA_KEY", credential));
    VrContext adding = step->context;
    step->context = outside;
    bool is_locked = vr_argument_text(credential, "passphrase");
    if (is_locked) {
        vr_try(bind_askpass(step, &adding, "SSH_ASKPASS", askpass));
        vr_env_set(flow, &adding, "VARROA_PASSPHRASE", vr_json_text(credential, "passphrase"));
    }
    vr_say(flow, "[ssh-agent] Using credentials %s", id);
    return vr_exec_quietly(
        flow, &adding, vr_keep(flow, "add the key \"%s\" to ssh-agent", id),
        vr_keep(flow,
                "%sDISPLAY=${DISPLAY:-:0} SSH_ASKPASS_REQUIRE=force ssh-add \"$VARROA_KEY\" </dev/null && "
                "rm \"$VARROA_KEY\"",
                is_locked ? piped : ""));
}

static VrValue add_keys_and_run(VrStepCall *step)
{
    size_t i;
    const json_t *id;
    json_array_foreach (json_object_get(step->arguments, "credentials"), i, id)
        vr_try(add_key(step, json_string_value(id)));
    return vr_step_body(step);
}

static VrValue run_ssh_agent(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    if (!step->context.agent.is_unix)
        return vr_lack(flow, "sshagent needs a node with sh; here, bind the key with sshUserPrivateKey");
    /* A socket's path must be short, so it does not go in the workspace. */
    VrValue started =
        vr_try(vr_exec_quietly(flow, &step->context, "start ssh-agent, which the node must have",
                               "said=$(TMPDIR=/tmp ssh-agent -s) || exit\neval \"$said\" >/dev/null\n"
                               "printf '\\n%s\\n%s\\n' \"$SSH_AGENT_PID\" \"$SSH_AUTH_SOCK\""));
    json_auto_t *lines = vr_split_list(vr_value_text(step->groovy, started), "\n");
    size_t count = json_array_size(lines);
    if (count < 2)
        return vr_abort(flow, "ssh-agent did not say where it listens");
    vr_env_set(flow, &step->context, "SSH_AGENT_PID", json_string_value(json_array_get(lines, count - 2)));
    vr_env_set(flow, &step->context, "SSH_AUTH_SOCK", json_string_value(json_array_get(lines, count - 1)));

    VrValue outcome = add_keys_and_run(step);
    vr_tidy(flow, "exec", vr_exec_request(flow, &step->context, "ssh-agent -k"));
    return outcome;
}

/* A configuration of one cluster, user and context, for a token or a login. */
static json_t *make_kubeconfig(const json_t *arguments, const json_t *credential)
{
    const char *cluster = vr_argument_text(arguments, "clusterName") ?: "k8s";
    const char *context = vr_argument_text(arguments, "contextName") ?: "k8s";
    const char *authority = vr_argument_text(arguments, "caCertificate");
    g_autofree char *encoded =
        authority ? g_base64_encode((const guchar *)authority, strlen(authority)) : NULL;
    return json_pack(
        "{ss ss ss s[{ss s{ss ss* sb}}] s[{ss s{ss* ss* ss*}}] s[{ss s{ss ss ss*}}]}", "apiVersion", "v1",
        "kind", "Config", "current-context", context, "clusters", "name", cluster, "cluster", "server",
        vr_json_text(arguments, "serverUrl"), "certificate-authority-data", encoded,
        "insecure-skip-tls-verify", vr_json_bool(arguments, "insecureSkipTlsVerify"), "users", "name", "user",
        "user", "token", vr_json_str(credential, "secret"), "username", vr_json_str(credential, "username"),
        "password", vr_json_str(credential, "password"), "contexts", "name", context, "context", "cluster",
        cluster, "user", "user", "namespace", vr_argument_text(arguments, "namespace"));
}

/* kubectl changes the copy, so that any file that it reads will do. */
static VrValue adjust_kubeconfig(VrStepCall *step)
{
    static const char *const commands[][2] = {
        {"contextName", "kubectl config use-context "},
        {"clusterName", "kubectl config set-context --current --cluster "},
        {"namespace", "kubectl config set-context --current --namespace "},
        {"serverUrl", "kubectl config set-cluster \"$(kubectl config view --minify -o "
                      "'jsonpath={.contexts[0].context.cluster}')\" --server "},
    };
    VrFlow *flow = step->flow;
    if (vr_argument_text(step->arguments, "caCertificate") ||
        vr_json_bool(step->arguments, "insecureSkipTlsVerify") ||
        (vr_argument_text(step->arguments, "serverUrl") && !step->context.agent.is_unix))
        return vr_lack(
            flow,
            "withKubeConfig cannot apply this caCertificate, insecureSkipTlsVerify or serverUrl to a file; "
            "put it in the file");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        const char *value = vr_argument_text(step->arguments, commands[i][0]);
        if (value)
            vr_try(vr_exec_quietly(flow, &step->context,
                                   vr_keep(flow, "apply %s with kubectl", commands[i][0]),
                                   vr_keep(flow, "%s%s", commands[i][1], vr_exec_quote(flow, value))));
    }
    return VR_NULL;
}

static VrValue run_with_kube_config(VrStepCall *step)
{
    const char *id = vr_json_text(step->arguments, "credentialsId");
    json_auto_t *credential = NULL;
    vr_try(request_credential(step->flow, id, NULL, &credential));
    if (json_object_get(credential, "file")) {
        vr_try(bind_file(step, "KUBECONFIG", credential));
        vr_try(adjust_kubeconfig(step));
        return vr_step_body(step);
    }
    if (json_object_get(credential, "privateKey") || !vr_argument_text(step->arguments, "serverUrl"))
        return vr_abort(step->flow,
                        "the credential \"%s\" must be a file, or else a token or login with a serverUrl",
                        id);
    json_auto_t *config = make_kubeconfig(step->arguments, credential);
    g_autofree char *text = vr_json_dump(config, 0);
    vr_try(bind_bytes(step, "KUBECONFIG", text, strlen(text)));
    return vr_step_body(step);
}

static bool check_kube_config(const json_t *arguments, GError **error)
{
    return !vr_argument_text(arguments, "caCertificate") ||
           !vr_json_bool(arguments, "insecureSkipTlsVerify") ||
           vr_fail(error, VR_ERROR_INVALID, "give caCertificate or insecureSkipTlsVerify, not both");
}

static const VrSymbol steps[] = {
    {"withCredentials", "bindings!:[binding]", VR_TAKES_BODY | VR_IS_OPTION, run_with_credentials},
    {"sshagent", "credentials!:texts ignoreMissing:bool", VR_TAKES_BODY | VR_NEEDS_NODE, run_ssh_agent},
    {"withKubeConfig",
     "credentialsId! serverUrl caCertificate clusterName contextName namespace restrictKubeConfigAccess:bool "
     "insecureSkipTlsVerify:bool",
     VR_TAKES_BODY | VR_NEEDS_NODE, run_with_kube_config, check_kube_config},
    {0},
};

static const VrSymbol bindings[] = {
    {"string", "credentialsId! variable!", .class = "StringBinding"},
    {"file", "credentialsId! variable!", .class = "FileBinding"},
    {"usernamePassword", "credentialsId! usernameVariable! passwordVariable!",
     .class = "UsernamePasswordMultiBinding"},
    {"usernameColonPassword", "credentialsId! variable!", .class = "UsernamePasswordBinding"},
    {"sshUserPrivateKey", "credentialsId! keyFileVariable! usernameVariable passphraseVariable",
     .class = "SSHUserPrivateKeyBinding"},
    {"certificate", "credentialsId! keystoreVariable! passwordVariable aliasVariable",
     .class = "CertificateMultiBinding"},
    {"gitUsernamePassword", "credentialsId!", .class = "GitUsernamePasswordBinding",
     VR_IGNORES({"gitToolName", "the login serves whichever git the block runs"})},
    {"aws", "credentialsId! accessKeyVariable secretKeyVariable",
     .class = "AmazonWebServicesCredentialsBinding"},
    {"idToken", "audience! variable!"},
    {"idTokenFile", "audience! variable!"},
    {0},
};

const VrFamily vr_binding_symbols[] = {
    {VR_STEPS, "step", steps}, {"binding", "credential binding", bindings}, {0}};

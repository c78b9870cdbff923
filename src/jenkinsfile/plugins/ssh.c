/* sshCommand, sshScript, sshPut, sshGet and sshRemove. */
#include <string.h>

#include "ssh_client.h"

static const char *local_path(VrStepCall *step, const json_t *arguments, const char *name)
{
    const char *path = vr_argument_text(arguments, name);
    return path && *path != '~' ? vr_flow_path(step->flow, &step->context, path) : path;
}

static VrSshServer server_of(VrStepCall *step)
{
    const json_t *remote = json_object_get(step->arguments, "remote");
    return (VrSshServer){.host = vr_json_text(remote, "host"),
                         .user = vr_json_text(remote, "user"),
                         .port = vr_json_int(remote, "port"),
                         .connect_seconds = vr_json_int(remote, "timeoutSec"),
                         .alive_seconds = vr_json_int(remote, "keepAliveSec"),
                         .key = vr_argument_text(remote, "identity"),
                         .key_file = local_path(step, remote, "identityFile"),
                         .password = vr_argument_text(remote, "password"),
                         .passphrase = vr_argument_text(remote, "passphrase"),
                         .known_hosts = local_path(step, remote, "knownHosts"),
                         .host_key_checking = vr_json_bool(remote, "allowAnyHosts") ? "no" : "yes",
                         .forwards_agent = vr_json_bool(remote, "agentForwarding"),
                         .has_terminal = vr_json_bool(remote, "pty")};
}

/* Gives the command's output, as Jenkins does. */
static VrValue execute(VrStepCall *step, const VrSshServer *server, const char *text, const char *input)
{
    VrSshCommand command = {text, input, .captures = true,
                            .may_fail = !vr_argument_unless_false(step->arguments, "failOnError")};
    g_autofree char *output =
        g_strchomp(g_strdup(vr_value_text(step->groovy, vr_try(vr_ssh_run(step, server, &command)))));
    if (*output)
        vr_say(step->flow, "%s", output);
    return vr_value_string(step->groovy, output);
}

static VrValue run_command(VrStepCall *step, const VrSshServer *server)
{
    const char *command = vr_json_text(step->arguments, "command"), *input = NULL;
    if (!vr_json_bool(step->arguments, "sudo"))
        return execute(step, server, command, NULL);
    /* A terminal would echo the password. */
    if (server->password && !server->has_terminal)
        vr_try(vr_step_private_file(step, vr_keep(step->flow, "%s\n", server->password), &input));
    return execute(step, server, vr_keep(step->flow, "sudo %s %s", input ? "-S -p ''" : "-n", command),
                   input);
}

static VrValue run_script(VrStepCall *step, const VrSshServer *server)
{
    const char *path = local_path(step, step->arguments, "script") ?: "";
    const char *text = vr_value_text(step->groovy, vr_try(vr_flow_read_text(step->flow, path)));
    const char *interpreter = g_str_has_prefix(text, "#!") ? text + 2 : "/bin/sh";
    return execute(step, server, vr_keep(step->flow, "%.*s", (int)strcspn(interpreter, "\r\n"), interpreter),
                   path);
}

static VrValue transfer(VrStepCall *step, const VrSshServer *server)
{
    VrFlow *flow = step->flow;
    bool puts = vr_str_equal(step->name, "sshPut");
    const char *local = local_path(step, step->arguments, puts ? "from" : "into") ?: step->context.directory;
    const char *remote = vr_json_text(step->arguments, puts ? "into" : "from");
    if (!puts && !vr_json_bool(step->arguments, "override") &&
        vr_try(vr_flow_path_exists(flow, local)).boolean)
        return vr_abort(flow, "%s exists; give override: true", local);
    g_autoptr(GString) batch = g_string_new(NULL);
    vr_try(
        vr_sftp_add(flow, batch, puts ? "put -r" : "get -r", puts ? local : remote, puts ? remote : local));
    VrValue outcome = vr_sftp_run(step, server, batch->str);
    if (!vr_thrown(outcome) || !vr_exception_is(outcome, "IOException") ||
        vr_argument_unless_false(step->arguments, "failOnError"))
        return vr_thrown(outcome) ? outcome : VR_NULL;
    vr_say(flow, "ERROR: %s", vr_exception_message(outcome));
    return VR_NULL;
}

static VrValue run_remote(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    VrSshServer server = server_of(step);
    vr_flow_mask(flow, server.password);
    vr_flow_mask(flow, server.passphrase);
    vr_say(flow, "%s %s[%s]",
           vr_json_bool(step->arguments, "dryRun") ? "A dry run, so nothing is done on" : "On",
           vr_json_text(step->arguments, "remote.name"), server.host);
    if (vr_json_bool(step->arguments, "dryRun"))
        return VR_NULL;
    if (vr_str_equal(step->name, "sshCommand"))
        return run_command(step, &server);
    if (vr_str_equal(step->name, "sshScript"))
        return run_script(step, &server);
    if (vr_str_equal(step->name, "sshRemove"))
        return execute(
            step, &server,
            vr_keep(flow, "rm -rf -- %s", vr_exec_quote(flow, vr_json_text(step->arguments, "path"))), NULL);
    return transfer(step, &server);
}

#define REMOTE " remote!:ssh-remote failOnError:bool dryRun:bool"

static const VrSymbol steps[] = {
    {"sshCommand", "command! sudo:bool" REMOTE, VR_NEEDS_NODE, run_remote},
    {"sshScript", "script!" REMOTE, VR_NEEDS_NODE, run_remote},
    {"sshPut", "from! into!" REMOTE, VR_NEEDS_NODE, run_remote},
    {"sshGet", "from! into! override:bool" REMOTE, VR_NEEDS_NODE, run_remote},
    {"sshRemove", "path!" REMOTE, VR_NEEDS_NODE, run_remote},
    {0},
};

static const VrSymbol remotes[] = {
    {"Remote",
     "host! user! name port:int password identity identityFile passphrase knownHosts allowAnyHosts:bool "
     "pty:bool "
     "agentForwarding:bool timeoutSec:int keepAliveSec:int retryCount:int=0 encoding=UTF-8",
     VR_IS_PLAIN,
     VR_IGNORES({"fileTransfer", "files always go by SFTP"},
                {"agent", "ssh uses an agent whenever there is one and no key is given"},
                {"logLevel appendName retryWaitSec", "ssh is run once, and its output is logged as it is"})},
    {0},
};

const VrFamily vr_ssh_symbols[] = {
    {VR_STEPS, "step", steps}, {"ssh-remote", "SSH remote", remotes, .is_directive = true}, {0}};

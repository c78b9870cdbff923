#include "ssh_client.h"

#include <string.h>

static VrValue add_setting(VrFlow *flow, GString *config, const char *name, const char *value)
{
    if (!value)
        return VR_NULL;
    if (strpbrk(value, "\"\\\r\n$") || !*value)
        return vr_abort(
            flow, "ssh cannot be given that %s: it is empty, or has a quote, \"$\", \"\\\" or a line break",
            name);
    g_autoptr(GString) escaped = g_string_new(value);
    if (!vr_str_equal(name, "User"))
        g_string_replace(escaped, "%", "%%", 0);
    g_string_append_printf(config, "%s \"%s\"\n", name, escaped->str);
    return VR_NULL;
}

/* Sets @path to a configuration of the host "server", which ends with @more. */
static VrValue write_config(VrStepCall *step, const VrSshServer *server, const char *more, const char **path)
{
    VrFlow *flow = step->flow;
    vr_try(vr_program_need_sh(step));
    bool has_key = server->key || server->key_file,
         trusts_any = vr_str_equal(server->host_key_checking, "no");
    const char *key = server->key_file,
               *secret = has_key && server->passphrase ? server->passphrase : server->password;
    if (server->key)
        vr_try(vr_step_private_file(step, vr_keep(flow, "%s\n", server->key), &key));
    if (secret && !vr_str_equal(vr_env_get(flow, &step->context, "VARROA_PASSPHRASE"), secret))
        vr_try(vr_step_answer_ssh(step, secret));
    g_autoptr(GString) config = g_string_new("NumberOfPasswordPrompts 1\nLogLevel ERROR\n");
    g_string_append_printf(config,
                           "Port %" PRId64 "\nConnectTimeout %" PRId64 "\nServerAliveInterval %" PRId64
                           "\nStrictHostKeyChecking %s\nBatchMode %s\nIdentitiesOnly %s\nForwardAgent %s\n",
                           server->port ?: 22, server->connect_seconds ?: 60, server->alive_seconds ?: 60,
                           server->host_key_checking, secret ? "no" : "yes", has_key ? "yes" : "no",
                           server->forwards_agent ? "yes" : "no");
    /* A key's passphrase must not go to the server as a password. */
    if (secret)
        g_string_append(config, secret == server->passphrase ? "PreferredAuthentications publickey\n"
                                : has_key                    ? ""
                                                             : "PubkeyAuthentication no\n");
    vr_try(add_setting(flow, config, "HostName", server->host));
    vr_try(add_setting(flow, config, "User", server->user));
    vr_try(add_setting(flow, config, "IdentityFile", key));
    vr_try(add_setting(flow, config, "UserKnownHostsFile", trusts_any ? "/dev/null" : server->known_hosts));
    return vr_step_private_file(step, g_string_append(config, more)->str, path);
}

/* A configuration's line cannot hold every character, so the server's shell may have to spell some. */
static char *command_line(const char *command)
{
    bool is_plain =
        !strpbrk(command, "\"'\\#\r\n") && !strchr(" \t=", *command) && !vr_str_equal(command, "none");
    GString *line = g_string_new(is_plain ? "RemoteCommand " : "RemoteCommand eval \"$(printf '");
    for (const char *at = command; *at; at++) {
        if (!is_plain && !g_ascii_isalnum(*at) && *at != ' ')
            g_string_append_printf(line, "\\%03o", (guchar)*at);
        else
            g_string_append_len(line, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
    }
    return g_string_free(g_string_append(line, is_plain ? "\n" : "')\"\n"), FALSE);
}

VrValue vr_ssh_run(VrStepCall *step, const VrSshServer *server, const VrSshCommand *command)
{
    VrFlow *flow = step->flow;
    g_autofree char *line = command_line(command->command);
    const char *config;
    vr_try(write_config(step, server, line, &config));
    g_autoptr(GString) script = g_string_new(NULL);
    g_string_printf(script, "ssh -F %s %s server <%s", vr_exec_quote(flow, config),
                    server->has_terminal ? "-tt" : "-T", vr_exec_quote(flow, command->input ?: "/dev/null"));
    if (command->timeout_ms > 0)
        g_string_append_printf(
            script,
            " &\nssh=$!\n{ sleep %" PRId64 " >/dev/null 2>&1 & wait $! && echo 'The command has passed "
            "its time limit' && kill $ssh; } 2>/dev/null &\nwatch=$!\nwait $ssh\nstatus=$?\n"
            "kill $watch 2>/dev/null\n(exit $status)",
            (command->timeout_ms + VR_SECOND - 1) / VR_SECOND);
    if (command->may_fail)
        g_string_append(script, "\n[ $? != 255 ] || exit 255");
    return vr_program_run(step, "ssh", script->str, command->captures);
}

VrValue vr_sftp_add(VrFlow *flow, GString *batch, const char *verb, const char *first, const char *second)
{
    g_string_append(batch, verb);
    for (const char *const *path = (const char *[]){first, second, NULL}; *path; path++) {
        if (strpbrk(*path, "\r\n"))
            return vr_abort(flow, "sftp cannot take a name with a line break");
        g_string_append(batch, **path == '-' ? " \"./" : " \"");
        for (const char *at = *path; *at; at++)
            g_string_append_printf(batch, strchr("\"\\", *at) ? "\\%c" : "%c", *at);
        g_string_append_c(batch, '"');
    }
    g_string_append_c(batch, '\n');
    return VR_NULL;
}

VrValue vr_sftp_run(VrStepCall *step, const VrSshServer *server, const char *batch)
{
    VrFlow *flow = step->flow;
    const char *config, *path;
    vr_try(write_config(step, server, "", &config));
    vr_try(vr_step_private_file(step, batch, &path));
    /* -b would forbid a password, unless an earlier option allows it. */
    return vr_exec_quietly(
        flow, &step->context, "copy the files with sftp",
        vr_keep(flow, "sftp -q -F %s -o BatchMode=%s -b %s server >/dev/null", vr_exec_quote(flow, config),
                server->password || server->passphrase ? "no" : "yes", vr_exec_quote(flow, path)));
}

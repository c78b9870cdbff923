#include "varroa/agent.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "session.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define RUNNERS_PATH "/runners/"

/* The flag's value, or with "@FILE" that file's line. */
static char *value_of(VrArgs *args, const char *flag, GError **error)
{
    const char *given = vr_args_require(args, flag, error);
    if (!given)
        return NULL;
    return given[0] == '@' ? vr_file_read_line(given + 1, error) : g_strdup(given);
}

/* The door's URL for this runner. @token is what the URL holds; a URL without one gets -secret. */
static char *runner_url(VrArgs *args, char **token, GError **error)
{
    g_autofree char *url = value_of(args, "url", error);
    if (!url)
        return NULL;
    while (g_str_has_suffix(url, "/"))
        *strrchr(url, '/') = '\0';
    char *tail = g_strrstr(url, RUNNERS_PATH);
    if (tail && strchr(tail + strlen(RUNNERS_PATH), '/'))
        tail = NULL;

    *token = tail ? g_strdup(tail + strlen(RUNNERS_PATH)) : value_of(args, "secret", error);
    if (!*token)
        return NULL;
    if (tail)
        *tail = '\0';
    g_autofree char *escaped = g_uri_escape_string(*token, NULL, FALSE);
    return g_strconcat(url, RUNNERS_PATH, escaped, NULL);
}

static VrEndpoint *door_for(VrArgs *args, const char *url, GError **error)
{
    const char *certificate = vr_args_get(args, "cert"), *fingerprint = vr_args_get(args, "caFingerprint");
    if (certificate && strstr(certificate, "-----BEGIN"))
        return vr_endpoint_new(url, &(VrTrust){certificate, fingerprint}, error);
    return vr_endpoint_new_trusting(url, certificate && certificate[0] == '@' ? certificate + 1 : certificate,
                                    fingerprint, error);
}

/* Ours, less every variable that holds the token, and less the API token of whoever started us. */
static GStrv environment_for_builds(const char *token)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **entry = environ; *entry; entry++) {
        if (!strstr(*entry, token) && !g_str_has_prefix(*entry, "VARROACTL_API_KEY="))
            g_strv_builder_add(builder, *entry);
    }
    return g_strv_builder_end(builder);
}

static bool make_directory(const char *path, GError **error)
{
    return !path || g_mkdir_with_parents(path, 0777) == 0 ||
           vr_fail_errno(error, "cannot use %s as -workDir", path);
}

static bool run_agent(VrArgs *args, GError **error)
{
    g_autofree char *token = NULL;
    g_autofree char *url = runner_url(args, &token, error);
    g_autoptr(VrEndpoint) door = url ? door_for(args, url, error) : NULL;
    if (!door || !make_directory(vr_args_get(args, "workDir"), error))
        return false;

    /* Builds run as this same user: keep the token out of the process list and out of /proc. */
    const char *node = vr_args_get(args, "name") ?: "a runner";
    g_autofree char *title = g_strconcat("varroa agent ", node, NULL);
    g_auto(GStrv) environment = environment_for_builds(token);
    vr_args_hide(args, title);
#ifndef __SANITIZE_ADDRESS__ /* the leak checker has to attach to the process */
    prctl(PR_SET_DUMPABLE, 0);
#endif
    vr_agent_run(door, node, (const char *const *)environment);
    return true;
}

const VrCommand vr_command_agent = {
    .name = "agent",
    .usage = "-url URL -name NODE -secret TOKEN -webSocket -workDir DIR",
    .summary = "Connect this machine to a door as an inbound runner",
    .details = "\"varroactl runner register\" prints the whole command. Flags take one dash or two.\n"
               "The agent reconnects by itself, and follows https_proxy, http_proxy and no_proxy.\n"
               "To keep the token out of shell history, write: -url https://DOOR -secret @FILE",
    .flags =
        (const VrFlag[]){
            {"url", "URL", "the door, with or without /runners/TOKEN/; @FILE reads it from a file"},
            {"secret", "TOKEN", "the runner's token, if the URL has none; @FILE reads it from a file"},
            {"name", "NODE", "the node's name, for this agent's log; the token decides which runner it is"},
            {"workDir", "DIR", "a directory to create at the start; builds run under the runner's remoteFS"},
            {"caFingerprint", "sha256:HEX", "trust the CA with this fingerprint"},
            {"cert", "FILE", "trust this CA certificate: a PEM file, or PEM text"},
            {"webSocket", NULL, "accepted for Jenkins' sake; the agent always uses a WebSocket"},
            {0}},
    .run = run_agent,
};

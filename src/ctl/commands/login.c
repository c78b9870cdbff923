/* login, config and version. */
#include <stdio.h>
#include <unistd.h>

#include "ctl/commands.h"
#include "ctl/contexts.h"
#include "ctl/output.h"
#include "ctl/session.h"
#include "varroa/base/credential.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

static char *read_token(const VrArgs *args, GError **error)
{
    const char *file = vr_args_get(args, "token-file"), *variable = vr_session_variable("VARROACTL_API_KEY");
    if (!file && variable)
        return vr_credential_clean(variable, -1);
    if (file || !isatty(STDIN_FILENO))
        return vr_file_read_line(file ?: "-", error);
    return vr_credential_clean(getpass("Token: ") ?: "", -1);
}

static bool login(VrArgs *args, GError **error)
{
    const char *url = vr_args_word(args, 0) ?: vr_args_get(args, "server") ?: vr_session_variable("VARROACTL_SERVER");
    json_auto_t *config = vr_contexts_load(error);
    g_autoptr(VrEndpoint) endpoint = config ? vr_session_endpoint(args, url, NULL, error) : NULL;
    g_autofree char *token = endpoint ? read_token(args, error) : NULL;
    g_autoptr(VrApi) api = token ? vr_api_new(NULL, endpoint, token) : NULL;
    json_auto_t *info = api ? vr_api_call(api, "GET", "/api/v1/info", NULL, error) : NULL;
    if (!info)
        return false;

    const char *team = vr_json_str(info, "tenant");
    g_autofree char *usual_name = g_strconcat(team ?: "", team ? "@" : "", endpoint->authority, NULL);
    const char *name = vr_args_get(args, "context") ?: usual_name;
    json_t *context =
        json_pack("{ss ss ss* ss*}", "server", endpoint->url, "token", token, "tenant",
                  vr_args_get(args, "tenant") ?: team, "caFingerprint", endpoint->trust.fingerprint);
    vr_json_put_str(context, "ca", endpoint->trust.ca_pem);
    json_object_set_new(json_object_get(config, "contexts"), name, context);
    vr_json_put_str(config, "current", name);
    if (!vr_contexts_save(config, error))
        return false;
    printf("Signed in to %s as %s%s%s. The context \"%s\" is now current.\n", endpoint->url,
           vr_json_text(info, "role"), team ? " of team " : "", team ?: "", name);
    return true;
}

static bool list_contexts(VrArgs *args, GError **error)
{
    json_auto_t *config = vr_contexts_load(error);
    if (!config)
        return false;
    g_autoptr(VrTable) table = vr_table_new();
    vr_table_row(table, (const char *[]){"CURRENT", "NAME", "SERVER", "TENANT", NULL});
    const char *name;
    json_t *context;
    json_object_foreach (json_object_get(config, "contexts"), name, context)
        vr_table_row(table, (const char *[]){vr_str_equal(name, vr_json_str(config, "current")) ? "*" : " ",
                                             name, vr_json_text(context, "server"),
                                             vr_json_text(context, "tenant"), NULL});
    vr_table_print(table);
    return true;
}

static bool print_current(VrArgs *args, GError **error)
{
    json_auto_t *config = vr_contexts_load(error);
    return config && vr_contexts_find(config, vr_json_str(config, "current"), error) &&
           puts(vr_json_text(config, "current")) >= 0;
}

static bool use_context(VrArgs *args, GError **error)
{
    json_auto_t *config = vr_contexts_load(error);
    if (!config || !vr_contexts_find(config, vr_args_word(args, 0), error))
        return false;
    vr_json_put_str(config, "current", vr_args_word(args, 0));
    return vr_contexts_save(config, error);
}

static bool set_tenant(VrArgs *args, GError **error)
{
    json_auto_t *config = vr_contexts_load(error);
    json_t *context =
        config
            ? vr_contexts_find(config, vr_args_get(args, "context") ?: vr_json_str(config, "current"), error)
            : NULL;
    if (context)
        vr_json_put_str(context, "tenant", vr_args_word(args, 0));
    return context && vr_contexts_save(config, error);
}

static bool delete_context(VrArgs *args, GError **error)
{
    const char *name = vr_args_word(args, 0);
    json_auto_t *config = vr_contexts_load(error);
    if (!config || !vr_contexts_find(config, name, error))
        return false;
    json_object_del(json_object_get(config, "contexts"), name);
    if (vr_str_equal(name, vr_json_str(config, "current")))
        json_object_del(config, "current");
    return vr_contexts_save(config, error);
}

static bool print_version(VrArgs *args, GError **error)
{
    return puts("varroactl " VR_VERSION) >= 0;
}

const VrCommand vr_ctl_login = {
    .name = "login",
    .usage = "[URL] [--token-file FILE] [--ca-file FILE | --ca-fingerprint sha256:HEX]",
    .summary = "Check a token and save it as the current context",
    .details = "The token comes from --token-file, VARROACTL_API_KEY or standard input. --context names the\n"
               "context. Contexts are kept in ~/.config/varroa/varroactl.yaml, or in VARROACTL_CONFIG.",
    .flags = (const VrFlag[]){{"token-file", "FILE", "a file that holds the token, or - for standard input"},
                              {"tenant", "TEAM", "the context's default team"},
                              {0}},
    .most_words = 1,
    .run = login,
};

const VrCommand vr_ctl_config_list = {
    .name = "config get-contexts", .summary = "List the saved contexts", .run = list_contexts};

const VrCommand vr_ctl_config_current = {
    .name = "config current-context", .summary = "Print the current context's name", .run = print_current};

const VrCommand vr_ctl_config_use = {
    .name = "config use-context",
    .usage = "NAME",
    .summary = "Make a context the current one",
    .least_words = 1,
    .most_words = 1,
    .run = use_context,
};

const VrCommand vr_ctl_config_set_tenant = {
    .name = "config set-tenant",
    .usage = "[TEAM]",
    .summary = "Set the context's default team, or clear it",
    .most_words = 1,
    .run = set_tenant,
};

const VrCommand vr_ctl_config_delete = {
    .name = "config delete-context",
    .usage = "NAME",
    .summary = "Forget a context and its token",
    .least_words = 1,
    .most_words = 1,
    .run = delete_context,
};

const VrCommand vr_ctl_version = {.name = "version", .summary = "Print the version", .run = print_version};

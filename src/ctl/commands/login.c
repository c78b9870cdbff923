/* login, whoami, config and version. */
#include <stdio.h>

#include "ctl/commands.h"
#include "ctl/contexts.h"
#include "ctl/output.h"
#include "ctl/sign_in.h"
#include "varroa/base/text.h"

static char *describe_caller(const json_t *info)
{
    const char *team = vr_json_str(info, "tenant");
    if (vr_json_at(info, "user"))
        return vr_text_printable(vr_json_text(info, "user"), -1, 200);
    return g_strconcat(vr_json_text(info, "role"), team ? " of team " : NULL, team, NULL);
}

static bool login(VrArgs *args, GError **error)
{
    const char *url = vr_args_word(args, 0) ?: vr_args_get(args, "server") ?: vr_session_variable("VARROACTL_SERVER");
    json_auto_t *config = vr_contexts_load(error);
    g_autoptr(VrEndpoint) endpoint = config ? vr_session_endpoint(args, url, NULL, error) : NULL;
    g_autofree char *token = endpoint ? vr_sign_in(args, endpoint, error) : NULL;
    g_autoptr(VrApi) api = token ? vr_api_new(NULL, endpoint, token) : NULL;
    json_auto_t *info = api ? vr_api_call(api, "GET", "/api/v1/info", NULL, error) : NULL;
    if (!info)
        return false;

    /* A user's teams may change, so none is saved for them. */
    const char *user = vr_json_str(info, "user"), *team = user ? NULL : vr_json_str(info, "tenant");
    g_autofree char *usual_name = g_strconcat(user ?: team ?: "", user || team ? "@" : "", endpoint->authority, NULL);
    const char *name = vr_args_get(args, "context") ?: usual_name;
    json_t *context =
        json_pack("{ss ss ss* ss*}", "server", endpoint->url, "token", token, "tenant",
                  vr_args_get(args, "tenant") ?: team, "caFingerprint", endpoint->trust.fingerprint);
    vr_json_put_str(context, "ca", endpoint->trust.ca_pem);
    json_object_set_new(json_object_get(config, "contexts"), name, context);
    vr_json_put_str(config, "current", name);
    if (!vr_contexts_save(config, error))
        return false;
    g_autofree char *caller = describe_caller(info);
    printf("Signed in to %s as %s. The context \"%s\" is now current.\n", endpoint->url, caller, name);
    return true;
}

static bool show_caller(VrArgs *args, GError **error)
{
    VrFormat format;
    g_autoptr(VrSession) session = vr_format_read(args, &format, error) ? vr_session_open(args, error) : NULL;
    json_auto_t *caller = session ? vr_api_call(session->api, "GET", "/api/v1/session", NULL, error) : NULL;
    if (!caller || vr_print_as_data(format, caller))
        return caller != NULL;
    g_autoptr(VrTable) table = vr_table_new();
    g_autofree char *roles = vr_json_at(caller, "user") ? vr_roles_text(caller) : describe_caller(caller);
    g_autofree char *groups = vr_json_join(vr_json_at(caller, "groups"), ",");
    if (format != VR_FORMAT_NAME)
        vr_table_row(table, (const char *[]){"NAME", "KIND", "ROLES", "GROUPS", NULL});
    const char *kind = vr_json_at(caller, "user") ? "user" : "service token";
    vr_table_row(table, (const char *[]){vr_json_text(caller, "name"), format == VR_FORMAT_NAME ? NULL : kind,
                                         roles, groups, NULL});
    vr_table_print(table);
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
    .usage = "[URL] [--no-browser | --user NAME | --token-file FILE] [--ca-file FILE | --ca-fingerprint "
             "sha256:HEX]",
    .summary = "Sign in, and save that as the current context",
    .details =
        "A token in VARROACTL_API_KEY or on standard input is taken. Otherwise you sign in through a "
        "browser,\n"
        "or, if the server has no users, are asked for a token. --context names the context. Contexts are\n"
        "kept in ~/.config/varroa/varroactl.yaml, or in VARROACTL_CONFIG.",
    .flags = (const VrFlag[]){{"browser", NULL, "sign in through a browser, which is opened if there is one"},
                              {"no-browser", NULL,
                               "the same, but only print the address, for any machine's browser"},
                              {"user", "NAME", "sign in with this user's password"},
                              {"password-file", "FILE", "a file that holds it, or - for standard input"},
                              {"provider", "NAME", "the directory that checks it, if the server has several"},
                              {"token-file", "FILE", "a file that holds a token, or - for standard input"},
                              {"tenant", "TEAM", "the context's default team"},
                              {0}},
    .most_words = 1,
    .run = login,
};

const VrCommand vr_ctl_whoami = {
    .name = "whoami",
    .summary = "Show who you are signed in as, with your roles and groups",
    .flags = (const VrFlag[]){VR_FLAG_OUTPUT, {0}},
    .run = show_caller,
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

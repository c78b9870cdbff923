#include <stdio.h>

#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/sign_in.h"
#include "varroa/base/text.h"

#define TOKENS_PATH "/api/v1/tokens"

static void append_words(GString *line, const char *flag, const char *value)
{
    if (value)
        vr_shell_append(g_string_append(line, flag), value);
}

static void append_role_flags(GString *line, const json_t *token, const char *door_url)
{
    const char *role = vr_json_text(token, "role");
    g_autoptr(VrEndpoint) door = vr_endpoint_new(door_url ?: "", NULL, NULL);
    g_string_append_printf(line, " --token-file %s.token", role);
    append_words(line, " --cell ", vr_json_str(token, "cell"));
    if (vr_str_equal(role, "cell"))
        g_string_append(line, " --listen 0.0.0.0:7422 --advertise-url \"https://$(hostname):7422\"");
    if (vr_str_equal(role, "webhook"))
        g_string_append(line, " --listen 0.0.0.0:7423");
    if (vr_str_equal(role, "door")) {
        g_string_append_printf(line, " --listen 0.0.0.0:%u%s", door ? door->port : 7421,
                               door && !door->secure ? " --insecure-http" : "");
        append_words(line, " --door-url ", door ? door->url : NULL);
    }
}

/* The token itself stays out of the line, which ends up in chats and in shell histories. */
static void print_use(VrSession *session, const json_t *token)
{
    const json_t *info = vr_session_info(session, NULL);
    const char *role = vr_json_text(token, "role"),
               *url = vr_json_str(info, "url") ?: session->api->endpoint->url;
    bool for_person =
        vr_json_at(token, "tenant") || vr_json_at(token, "user") || vr_str_equal(role, "server-admin");
    g_autoptr(GString) line = g_string_new(for_person ? "varroactl login" : "varroa serve");
    append_words(line, " --role ", for_person ? NULL : role);
    append_words(line, for_person ? " " : " --server ", url);
    append_words(line, " --ca-fingerprint ",
                 g_str_has_prefix(url, "https:") ? vr_json_str(info, "caFingerprint") : NULL);
    if (for_person) {
        g_string_append(line, vr_server_has_users(session->api) ? " --token-file -" : "");
        vr_note("Hand it over with this command, which asks for it:");
    } else {
        append_role_flags(line, token, vr_args_get(session->args, "door-url"));
        vr_note("On the machine for it, save it as %s.token, and run:", role);
    }
    g_autofree char *shown = vr_text_printable(line->str, -1, 4000);
    fprintf(stderr, "  %s\n", shown);
}

static bool create_token(VrArgs *args, GError **error)
{
    const char *user = vr_args_get(args, "user");
    const char *role = user ? vr_args_get(args, "role") ?: "" : vr_args_require(args, "role", error);
    g_autoptr(VrEndpoint) door =
        role ? vr_endpoint_new(vr_args_get(args, "door-url") ?: "http://localhost", NULL, error) : NULL;
    g_autoptr(VrSession) session = door ? vr_session_open(args, error) : NULL;
    if (!session)
        return false;
    bool for_team = !user && g_strv_contains((const char *[]){"viewer", "developer", "admin", NULL}, role);
    const char *tenant = for_team ? vr_session_tenant(session, error) : vr_args_get(args, "tenant");
    if (for_team && !tenant)
        return false;

    json_auto_t *request =
        json_pack("{ss ss* ss* ss* ss*}", "role", role, "tenant", tenant, "cell", vr_args_get(args, "cell"),
                  "name", vr_args_get(args, "name"), "expires", vr_args_get(args, "expires"));
    vr_json_put_str(request, "user", user);
    json_auto_t *created = vr_api_call(session->api, "POST", TOKENS_PATH, request, error);
    if (!created)
        return false;
    puts(vr_json_text(created, "token"));
    vr_note("Created the token %s. Only its hash is kept, so it cannot be shown again.",
            vr_json_text(created, "id"));
    if (vr_json_at(created, "expiresAt"))
        vr_note("It expires at %s, and never later than the token that made it.",
                vr_json_text(created, "expiresAt"));
    print_use(session, created);
    return true;
}

static bool list_tokens(VrArgs *args, GError **error)
{
    VrFormat format;
    g_autoptr(VrSession) session = vr_format_read(args, &format, error) ? vr_session_open(args, error) : NULL;
    json_auto_t *list = session ? vr_api_call(session->api, "GET", TOKENS_PATH, NULL, error) : NULL;
    if (!list || vr_print_as_data(format, list))
        return list != NULL;

    g_autoptr(VrTable) table = vr_table_new();
    if (format != VR_FORMAT_NAME)
        vr_table_row(table,
                     (const char *[]){"ID", "NAME", "ROLE", "SCOPE", "CREATED", "BY", "EXPIRES", NULL});
    size_t index;
    json_t *token;
    json_array_foreach (json_object_get(list, "items"), index, token)
        vr_table_row(table,
                     (const char *[]){vr_json_text(token, "id"),
                                      format == VR_FORMAT_NAME ? NULL : vr_json_text(token, "name"),
                                      vr_json_text(token, "role"),
                                      vr_json_str(token, "user") ?: vr_json_str(token, "tenant") ?: vr_json_text(token, "cell"),
                                      vr_json_text(token, "createdAt"), vr_json_text(token, "createdBy"),
                                      vr_json_text(token, "expiresAt"), NULL});
    vr_table_print(table);
    return true;
}

static bool revoke_token(VrArgs *args, GError **error)
{
    if (g_str_has_prefix(vr_args_word(args, 0), "vra_"))
        return vr_fail(error, VR_ERROR_USAGE,
                       "give the token's id, not the token; \"varroactl token list\" shows the ids");
    g_autofree char *id = g_uri_escape_string(vr_args_word(args, 0), NULL, FALSE);
    g_autofree char *path = g_strconcat(TOKENS_PATH "/", id, NULL);
    g_autoptr(VrSession) session = vr_session_open(args, error);
    json_auto_t *revoked = session ? vr_api_call(session->api, "DELETE", path, NULL, error) : NULL;
    if (revoked)
        vr_print_outcome("Token", id, "revoked");
    return revoked != NULL;
}

const VrCommand vr_ctl_token_create = {
    .name = "token create",
    .usage = "--user NAME | --role ROLE [--tenant TEAM | --cell NAME] [--name WHO] [--expires 90d]",
    .summary = "Create an API token, and print only the token on standard output",
    .details =
        "A user's token has whatever roles the user has when it is used. A service token has one role.\n"
        "Roles within a team:\n"
        "  viewer      reads the team's runners, runs and logs\n"
        "  developer   also starts and cancels runs\n"
        "  admin       also manages the team's runners, Secrets and tokens\n"
        "Roles across the server: server-admin, door, probe, webhook, and cell with --cell.",
    .flags =
        (const VrFlag[]){
            {"user", "NAME", "the user whose token it is: yourself, unless you are a server admin"},
            {"role", "ROLE", "what a service token may do"},
            VR_FLAG_TENANT,
            {"cell", "NAME", "the cell, for the role cell"},
            {"door-url", "URL", "for the role door: what runners will dial"},
            {"name", "WHO", "whose it is; shown in lists and on runs"},
            {"expires", "DURATION", "its lifetime; by default and at most, that of your own token"},
            {0}},
    .run = create_token,
};

const VrCommand vr_ctl_token_list = {
    .name = "token list",
    .summary = "List API tokens",
    .flags = (const VrFlag[]){VR_FLAG_OUTPUT, {0}},
    .run = list_tokens,
};

const VrCommand vr_ctl_token_revoke = {
    .name = "token revoke",
    .usage = "ID",
    .summary = "Revoke an API token, and cut off whatever is using it",
    .least_words = 1,
    .most_words = 1,
    .run = revoke_token,
};

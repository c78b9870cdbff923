/* user, and password. */
#include <stdio.h>

#include "ctl/commands.h"
#include "ctl/objects.h"
#include "ctl/output.h"
#include "ctl/sign_in.h"
#include "varroa/base/text.h"

#define USERS_PATH "/api/v1/users"

#define PROFILE_FLAGS                                                                                        \
    {"full-name", "TEXT", "their name in full, which BUILD_USER has"},                                       \
        {"email", "ADDRESS", "their address"},                                                               \
    {                                                                                                        \
        "group", "NAME", "a group that they are in", .repeats = true                                         \
    }
#define PASSWORD_FLAG                                                                                        \
    {                                                                                                        \
        "password-file", "FILE", "a file that holds the password, or - for standard input"                   \
    }

static json_t *call_about_user(VrSession *session, const char *method, const char *action, const json_t *body,
                               GError **error)
{
    if (!*vr_args_word(session->args, 0)) {
        vr_fail(error, VR_ERROR_USAGE, "the user's name is empty");
        return NULL;
    }
    g_autofree char *name = g_uri_escape_string(vr_args_word(session->args, 0), NULL, FALSE);
    g_autofree char *path = g_strjoin("/", USERS_PATH, name, action, NULL);
    return vr_api_call(session->api, method, path, body, error);
}

static bool print_invitation(VrSession *session, const json_t *user, GError **error)
{
    if (!vr_session_print_link(session, vr_json_text(user, "invitation.path"), error))
        return false;
    vr_note("Hand this to %s, who chooses a password with it. It works once, until %s.",
            vr_json_text(user, "name"), vr_json_text(user, "invitation.expiresAt"));
    return true;
}

static json_t *profile_from_flags(const VrArgs *args)
{
    json_t *profile = json_object();
    vr_json_put_str(profile, "fullName", vr_args_get(args, "full-name"));
    vr_json_put_str(profile, "email", vr_args_get(args, "email"));
    if (!vr_args_has(args, "group"))
        return profile;
    json_t *groups = json_array();
    for (const char *const *group = vr_args_all(args, "group"); *group; group++) {
        if (**group)
            json_array_append_new(groups, json_string(*group));
    }
    json_object_set_new(profile, "groups", groups);
    return profile;
}

static bool create_user(VrArgs *args, GError **error)
{
    json_auto_t *request = profile_from_flags(args);
    vr_json_put_str(request, "name", vr_args_word(args, 0));
    if (vr_args_has(args, "password-file") &&
        !vr_password_ask(args, "password-file", NULL, request, "password", error))
        return false;
    g_autoptr(VrSession) session = vr_session_open(args, error);
    json_auto_t *user = session ? vr_api_call(session->api, "POST", USERS_PATH, request, error) : NULL;
    if (!user)
        return false;
    if (!vr_json_at(user, "invitation"))
        vr_print_outcome("User", vr_json_text(user, "name"), "created");
    else if (!print_invitation(session, user, error))
        return false;
    if (json_array_size(vr_json_at(user, "teams")) == 0 && !vr_json_bool(user, "serverAdmin"))
        vr_note("Give them a role with: varroactl member add TEAM --user %s --role developer",
                vr_json_text(user, "name"));
    return true;
}

static bool change_user(VrArgs *args, const char *method, const char *action, const json_t *body,
                        const char *outcome, GError **error)
{
    g_autoptr(VrSession) session = vr_session_open(args, error);
    json_auto_t *user = session ? call_about_user(session, method, action, body, error) : NULL;
    if (user)
        vr_print_outcome("User", vr_json_text(user, "name"), outcome);
    return user != NULL;
}

static bool update_user(VrArgs *args, GError **error)
{
    json_auto_t *patch = profile_from_flags(args);
    if (json_object_size(patch) == 0)
        return vr_fail(error, VR_ERROR_USAGE, "give --full-name, --email or --group");
    return change_user(args, "PATCH", NULL, patch, "configured", error);
}

static bool enable_user(VrArgs *args, GError **error)
{
    return change_user(args, "POST", "enable", NULL, "enabled", error);
}

static bool set_password(VrArgs *args, GError **error)
{
    json_auto_t *request = json_object();
    return vr_password_ask(args, "password-file", "New password", request, "password", error) &&
           change_user(args, "POST", "password", request, "configured", error);
}

static bool invite_user(VrArgs *args, GError **error)
{
    g_autoptr(VrSession) session = vr_session_open(args, error);
    json_auto_t *user = session ? call_about_user(session, "POST", "invite", NULL, error) : NULL;
    return user && print_invitation(session, user, error);
}

static void print_service_tokens(const json_t *tokens)
{
    g_autoptr(VrTable) table = vr_table_new();
    vr_table_row(table, (const char *[]){"TOKEN", "NAME", "ROLE", "SCOPE", "STATE", NULL});
    bool any_is_kept = false;
    size_t index;
    json_t *token;
    json_array_foreach (tokens, index, token) {
        any_is_kept |= !vr_json_bool(token, "revoked");
        vr_table_row(table, (const char *[]){vr_json_text(token, "id"), vr_json_text(token, "name"),
                                             vr_json_text(token, "role"),
                                             vr_json_str(token, "tenant") ?: vr_json_text(token, "cell"),
                                             vr_json_bool(token, "revoked") ? "revoked" : "kept", NULL});
    }
    vr_table_print(table);
    if (any_is_kept)
        vr_note("The service tokens that were kept still work. Replace each, and then run: varroactl token "
                "revoke ID");
}

static bool disable_user(VrArgs *args, GError **error)
{
    VrFormat format;
    g_autoptr(VrSession) session = vr_format_read(args, &format, error) ? vr_session_open(args, error) : NULL;
    json_auto_t *request = json_pack("{sb}", "keepTokens", vr_args_has(args, "keep-tokens"));
    json_auto_t *user = session ? call_about_user(session, "POST", "disable", request, error) : NULL;
    if (!user || vr_print_as_data(format, user))
        return user != NULL;
    vr_print_outcome("User", vr_json_text(user, "name"), "disabled");
    if (json_array_size(vr_json_at(user, "serviceTokens")) > 0)
        print_service_tokens(vr_json_at(user, "serviceTokens"));
    return true;
}

static void add_user_row(VrTable *table, const json_t *user, VrFormat format)
{
    vr_table_add(table, vr_json_text(user, "name"));
    if (format != VR_FORMAT_NAME) {
        vr_table_add(table, vr_json_text(user, "state"));
        vr_table_add(table, vr_json_str(user, "provider") ?: "local");
        vr_table_take(table, vr_roles_text(user));
        vr_table_add(table, vr_json_text(user, "signedInAt"));
    }
    if (format == VR_FORMAT_WIDE) {
        vr_table_add(table, vr_json_text(user, "fullName"));
        vr_table_add(table, vr_json_text(user, "email"));
        vr_table_take(table, vr_ctl_text_of(vr_json_at(user, "groups")));
    }
    vr_table_end_row(table);
}

static bool list_users(VrArgs *args, GError **error)
{
    VrFormat format;
    g_autoptr(VrSession) session = vr_format_read(args, &format, error) ? vr_session_open(args, error) : NULL;
    json_auto_t *list = session ? vr_api_call(session->api, "GET", USERS_PATH, NULL, error) : NULL;
    if (!list || vr_print_as_data(format, list))
        return list != NULL;
    const json_t *users = json_object_get(list, "items");
    g_autoptr(VrTable) table = vr_table_new();
    if (json_array_size(users) == 0)
        vr_note("No users found. Make one with: varroactl user create NAME");
    else if (format != VR_FORMAT_NAME)
        vr_table_row(table, (const char *[]){"NAME", "STATE", "PROVIDER", "ROLES", "SIGNED-IN",
                                             format == VR_FORMAT_WIDE ? "FULL-NAME" : NULL, "EMAIL", "GROUPS",
                                             NULL});
    for (size_t i = 0; i < json_array_size(users); i++)
        add_user_row(table, json_array_get(users, i), format);
    vr_table_print(table);
    return true;
}

static bool change_own_password(VrArgs *args, GError **error)
{
    g_autoptr(VrSession) session = vr_session_open(args, error);
    json_auto_t *request = json_object();
    if (!session ||
        !vr_password_ask(args, "old-password-file", "Present password", request, "oldPassword", error) ||
        !vr_password_ask(args, "password-file", "New password", request, "password", error))
        return false;
    json_auto_t *done = vr_api_call(session->api, "POST", "/api/v1/session/password", request, error);
    return done && puts("Your password is changed, and your browsers are signed out.") >= 0;
}

const VrCommand vr_ctl_user_create = {
    .name = "user create",
    .usage = "NAME [--password-file FILE] [--group NAME]...",
    .summary = "Create a local account",
    .details = "Without --password-file it prints an invitation: a link with which they choose a password.",
    .flags = (const VrFlag[]){PASSWORD_FLAG, PROFILE_FLAGS, {0}},
    .least_words = 1,
    .most_words = 1,
    .run = create_user,
};

const VrCommand vr_ctl_user_list = {
    .name = "user list",
    .summary = "List users, with their roles",
    .flags = (const VrFlag[]){VR_FLAG_OUTPUT, {0}},
    .run = list_users,
};

const VrCommand vr_ctl_user_update = {
    .name = "user update",
    .usage = "NAME [--full-name TEXT] [--email ADDRESS] [--group NAME]...",
    .summary = "Change a local account's details",
    .details = "--group replaces all of their groups. An empty value clears a detail.",
    .flags = (const VrFlag[]){PROFILE_FLAGS, {0}},
    .least_words = 1,
    .most_words = 1,
    .run = update_user,
};

const VrCommand vr_ctl_user_invite = {
    .name = "user invite",
    .usage = "NAME",
    .summary = "Print a link with which a local user chooses a new password",
    .least_words = 1,
    .most_words = 1,
    .run = invite_user,
};

const VrCommand vr_ctl_user_set_password = {
    .name = "user set-password",
    .usage = "NAME [--password-file FILE]",
    .summary = "Set a local user's password, and end their sessions and tokens",
    .flags = (const VrFlag[]){PASSWORD_FLAG, {0}},
    .least_words = 1,
    .most_words = 1,
    .run = set_password,
};

const VrCommand vr_ctl_user_disable = {
    .name = "user disable",
    .usage = "NAME [--keep-tokens]",
    .summary = "End all of a user's access, and list the service tokens that they made",
    .details =
        "Their sessions, streams and tokens end at once. So do the teams' service tokens that they made.\n"
        "A token for the whole server, such as a door's, is only listed.",
    .flags = (const VrFlag[]){{"keep-tokens", NULL, "leave the teams' service tokens working"},
                              VR_FLAG_OUTPUT,
                              {0}},
    .least_words = 1,
    .most_words = 1,
    .run = disable_user,
};

const VrCommand vr_ctl_user_enable = {
    .name = "user enable",
    .usage = "NAME",
    .summary = "Let a disabled user sign in again",
    .least_words = 1,
    .most_words = 1,
    .run = enable_user,
};

const VrCommand vr_ctl_password = {
    .name = "password",
    .usage = "[--old-password-file FILE --password-file FILE]",
    .summary = "Change your own password",
    .flags = (const VrFlag[]){{"old-password-file", "FILE", "a file that holds the present one"},
                              PASSWORD_FLAG,
                              {0}},
    .run = change_own_password,
};

/* member, for a team's users and groups, and admin, for the server's. */
#include <stdio.h>

#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/session.h"
#include "varroa/base/text.h"
#include "varroa/model/membership.h"

#define ADMINS_PATH "/api/v1/admins"
#define WHO_FLAGS                                                                                            \
    {"user", "NAME", "a user, who need not have signed in yet"},                                             \
    {                                                                                                        \
        "group", "NAME", "a group"                                                                           \
    }

static json_t *member_from_flags(const VrArgs *args, GError **error)
{
    if (vr_args_has(args, "user") == vr_args_has(args, "group")) {
        vr_fail(error, VR_ERROR_USAGE, "give either --user NAME or --group NAME");
        return NULL;
    }
    const char *flag = vr_args_has(args, "user") ? "user" : "group",
               *name = vr_args_require(args, flag, error);
    json_t *member = name ? json_object() : NULL;
    if (member)
        vr_json_put_str(member, flag, name);
    return member;
}

static const char *kind_of(const json_t *member)
{
    return vr_json_at(member, "user") ? "user" : "group";
}

static const char *name_of(const json_t *member)
{
    return vr_json_text(member, kind_of(member));
}

/* Sends a PUT or a DELETE of @member to the list at @path. */
static bool edit(VrSession *session, const char *method, const char *path, const json_t *member,
                 GError **error)
{
    bool adds = vr_str_equal(method, "PUT");
    g_autofree char *name = g_uri_escape_string(name_of(member), NULL, FALSE);
    g_autofree char *whole = adds ? g_strdup(path) : g_strconcat(path, "?", kind_of(member), "=", name, NULL);
    json_auto_t *reply = vr_api_call(session->api, method, whole, adds ? member : NULL, error);
    if (reply)
        vr_print_outcome(kind_of(member), name_of(member), adds ? "added" : "removed");
    return reply != NULL;
}

static bool print_members(const VrArgs *args, json_t *members, GError **error)
{
    VrFormat format;
    if (!vr_format_read(args, &format, error))
        return false;
    json_auto_t *list = json_pack("{so}", "items", json_incref(members) ?: json_array());
    if (vr_print_as_data(format, list))
        return true;
    g_autoptr(VrTable) table = vr_table_new();
    if (json_array_size(members) == 0)
        vr_note("No members found.");
    else if (format != VR_FORMAT_NAME)
        vr_table_row(table, (const char *[]){"NAME", "KIND", "ROLE", NULL});
    size_t index;
    json_t *member;
    json_array_foreach (members, index, member)
        vr_table_row(table,
                     (const char *[]){name_of(member), format == VR_FORMAT_NAME ? NULL : kind_of(member),
                                      vr_json_text(member, "role"), NULL});
    vr_table_print(table);
    return true;
}

/* --- A team's. */

static const char *team_of(VrSession *session, GError **error)
{
    const char *team = vr_args_word(session->args, 0) ?: vr_session_named_tenant(session) ?: vr_json_str(vr_session_info(session, NULL), "tenant");
    if (!team || !*team)
        vr_fail(error, VR_ERROR_USAGE, "name the team, as in: varroactl member list TEAM");
    return team && *team ? team : NULL;
}

/* What they made as an admin does not end with their membership. */
static void warn_of_service_tokens(VrSession *session, const char *team, const char *user)
{
    g_autofree char *maker = vr_user_name_fold(user);
    json_auto_t *list = vr_api_call(session->api, "GET", "/api/v1/tokens", NULL, NULL);
    size_t index;
    json_t *token;
    json_array_foreach (json_object_get(list, "items"), index, token) {
        if (vr_str_equal(vr_json_str(token, "maker"), maker) &&
            vr_str_equal(vr_json_str(token, "tenant"), team))
            vr_note("A service token that they made still works. End it with: varroactl token revoke %s",
                    vr_json_text(token, "id"));
    }
}

static bool edit_team(VrArgs *args, const char *method, const char *role, GError **error)
{
    json_auto_t *member = member_from_flags(args, error);
    g_autoptr(VrSession) session = member ? vr_session_open(args, error) : NULL;
    const char *team = session ? team_of(session, error) : NULL;
    if (!team)
        return false;
    vr_json_put_str(member, "role", role);
    g_autofree char *object = vr_kind_path(&vr_kind_team, NULL, team),
                    *path = g_strconcat(object, "/members", NULL);
    if (!edit(session, method, path, member, error))
        return false;
    if (!role && vr_json_at(member, "user"))
        warn_of_service_tokens(session, team, name_of(member));
    return true;
}

static bool add_member(VrArgs *args, GError **error)
{
    const char *role = vr_args_require(args, "role", error);
    if (vr_str_equal(role, "server-admin"))
        return vr_fail(error, VR_ERROR_USAGE, "that is no team's role; use: varroactl admin add");
    return role && edit_team(args, "PUT", role, error);
}

static bool remove_member(VrArgs *args, GError **error)
{
    return edit_team(args, "DELETE", NULL, error);
}

static bool list_members(VrArgs *args, GError **error)
{
    g_autoptr(VrSession) session = vr_session_open(args, error);
    const char *name = session ? team_of(session, error) : NULL;
    json_auto_t *team =
        name ? vr_session_object(session, "GET", &vr_kind_team, name, NULL, NULL, error) : NULL;
    return team && print_members(args, vr_json_at(team, "spec.members"), error);
}

/* --- The server's. */

static bool edit_admins(VrArgs *args, const char *method, GError **error)
{
    json_auto_t *member = member_from_flags(args, error);
    g_autoptr(VrSession) session = member ? vr_session_open(args, error) : NULL;
    return session && edit(session, method, ADMINS_PATH, member, error);
}

static bool add_admin(VrArgs *args, GError **error)
{
    return edit_admins(args, "PUT", error);
}

static bool remove_admin(VrArgs *args, GError **error)
{
    return edit_admins(args, "DELETE", error);
}

static bool list_admins(VrArgs *args, GError **error)
{
    g_autoptr(VrSession) session = vr_session_open(args, error);
    json_auto_t *list = session ? vr_api_call(session->api, "GET", ADMINS_PATH, NULL, error) : NULL;
    return list && print_members(args, json_object_get(list, "items"), error);
}

const VrCommand vr_ctl_member_add = {
    .name = "member add",
    .usage = "[TEAM] --user NAME | --group NAME --role ROLE",
    .summary = "Give a user or a group a role in a team, or change it",
    .flags = (const VrFlag[]){WHO_FLAGS, {"role", "ROLE", "viewer, developer or admin"}, {0}},
    .most_words = 1,
    .run = add_member,
};

const VrCommand vr_ctl_member_list = {
    .name = "member list",
    .usage = "[TEAM]",
    .summary = "List a team's users and groups",
    .flags = (const VrFlag[]){VR_FLAG_OUTPUT, {0}},
    .most_words = 1,
    .run = list_members,
};

const VrCommand vr_ctl_member_remove = {
    .name = "member remove",
    .usage = "[TEAM] --user NAME | --group NAME",
    .summary = "Take a role in a team away, at once",
    .flags = (const VrFlag[]){WHO_FLAGS, {0}},
    .most_words = 1,
    .run = remove_member,
};

const VrCommand vr_ctl_admin_add = {
    .name = "admin add",
    .usage = "--user NAME | --group NAME",
    .summary = "Make a user or a group a server admin",
    .flags = (const VrFlag[]){WHO_FLAGS, {0}},
    .run = add_admin,
};

const VrCommand vr_ctl_admin_list = {
    .name = "admin list",
    .summary = "List the users and groups that are server admins",
    .flags = (const VrFlag[]){VR_FLAG_OUTPUT, {0}},
    .run = list_admins,
};

const VrCommand vr_ctl_admin_remove = {
    .name = "admin remove",
    .usage = "--user NAME | --group NAME",
    .summary = "Take that role away, at once",
    .flags = (const VrFlag[]){WHO_FLAGS, {0}},
    .run = remove_admin,
};

/* A server admin's routes for users. */
#include "auth_private.h"
#include "passwords.h"
#include "varroa/base/clock.h"
#include "varroa/base/patch.h"
#include "varroa/base/text.h"
#include "varroa/model/membership.h"

#define INVITATION_MS (7 * VR_DAY)

#define PROFILE_FIELDS                                                                                       \
    {"fullName", VR_FIELD_STRING, "Their name in full.", .check = vr_check_short_line},                      \
        {"email", VR_FIELD_STRING, "Their address.", .check = vr_check_short_line},                          \
    {                                                                                                        \
        "groups", VR_FIELD_LIST, "Their groups.", .most = VR_MAX_GROUPS_PER_USER,                            \
                                                  .check = vr_check_group_name                               \
    }

static void put_time(json_t *view, const char *key, int64_t time)
{
    g_autofree char *text = time ? vr_time_format(time) : NULL;
    vr_json_put_str(view, key, text);
}

static json_t *view_of(const VrOperator *op, VrUser *user)
{
    vr_memberships_resolve(op, user);
    const char *state = user->disabled                          ? "disabled"
                        : user->provider || user->password_hash ? "active"
                                                                : "invited";
    json_t *view = vr_users_profile(op, user->name);
    json_object_update_new(view,
                           json_pack("{ss ss ss ss* sb so}", "id", user->id, "name", user->name, "state",
                                     state, "provider", user->provider, "serverAdmin", user->is_server_admin,
                                     "teams", vr_memberships_to_json(user->memberships)));
    put_time(view, "createdAt", user->created_at);
    put_time(view, "signedInAt", user->signed_in_at);
    put_time(view, "confirmedAt", user->confirmed_at);
    return view;
}

/* Steals @more, which may be NULL. */
static bool reply(VrCall *call, unsigned status, VrUser *user, const char *action, json_t *more)
{
    vr_user_save(call->op, user);
    g_autofree char *groups = vr_json_join(user->groups, ", ");
    g_autofree char *detail = *groups ? g_strdup_printf("in the groups %s", groups) : NULL;
    g_autofree char *shown = detail ? vr_text_printable(detail, -1, 500) : NULL;
    vr_audit_in_detail(call, action, VR_USER_KIND, user->name, shown);
    json_auto_t *view = view_of(call->op, user);
    if (more)
        json_object_update_new(view, more);
    vr_call_reply(call, status, view);
    return true;
}

static VrUser *find_user(const VrCall *call, GError **error)
{
    VrUser *user = vr_user_find(call->op, call->params->pdata[0]);
    if (!user)
        vr_fail(error, VR_ERROR_NOT_FOUND,
                "there is no such user; \"varroactl user list\" has a provider's once they have signed in");
    return user;
}

static VrUser *find_local_user(const VrCall *call, GError **error)
{
    VrUser *user = find_user(call, error);
    return user && vr_user_check_local(user, error) ? user : NULL;
}

/* It replaces an earlier one. A fragment is sent to no server, so it reaches no access log. */
static json_t *invite(const VrCall *call, VrUser *user)
{
    char *code = vr_random_word(40);
    g_free(user->invitation_hash);
    user->invitation_hash = vr_sha256_hex(code);
    vr_str_set(&user->inviter, call->principal.user ?: call->principal.maker);
    user->invitation_expires_at = vr_wall_ms() + INVITATION_MS;
    json_t *link = json_pack("{ss+}", "path", "/signin#invitation=", code);
    vr_secret_free(code);
    put_time(link, "expiresAt", user->invitation_expires_at);
    return json_pack("{so}", "invitation", link);
}

static void take_profile(VrOperator *op, VrUser *user, const json_t *profile)
{
    vr_str_set(&user->full_name, vr_json_str(profile, "fullName"));
    vr_str_set(&user->email, vr_json_str(profile, "email"));
    vr_user_set_groups(op, user, json_object_get(profile, "groups"));
}

static bool create(VrCall *call, const char *hash, json_t *body, GError **error)
{
    VrUser *user = vr_user_add(call->op, vr_json_text(body, "name"), error);
    if (!user)
        return false;
    user->password_hash = g_strdup(hash);
    take_profile(call->op, user, body);
    return reply(call, 201, user, "create", hash ? NULL : invite(call, user));
}

static bool handle_create(VrCall *call, GError **error)
{
    static const VrField fields[] = {
        {"name", VR_FIELD_STRING, "The name to sign in with.", .required = true, .check = vr_check_user_name},
        {"password", VR_FIELD_STRING, "Without one, they are invited.", .check = vr_check_password},
        PROFILE_FIELDS,
        {0},
    };
    json_auto_t *given = vr_call_json(call, error);
    /* The check would take an empty one for none. */
    if (vr_str_equal(vr_json_str(given, "password"), ""))
        return vr_fail_field(error, "password", "is empty; give one, or leave it out for an invitation");
    json_auto_t *body = given ? vr_schema_check(fields, given, error) : NULL;
    if (vr_json_at(body, "password"))
        return vr_call_hash_password(call, vr_json_text(body, "password"), body, create);
    return body && create(call, NULL, body, error);
}

static int compare_names(const void *a, const void *b)
{
    return g_strcmp0(((const VrUser *)a)->name, ((const VrUser *)b)->name);
}

static bool handle_list(VrCall *call, GError **error)
{
    g_autoptr(GList) users = g_list_sort(g_hash_table_get_values(call->op->auth->users), compare_names);
    json_auto_t *list = json_pack("{s[]}", "items");
    for (const GList *entry = users; entry; entry = entry->next)
        json_array_append_new(json_object_get(list, "items"), view_of(call->op, entry->data));
    vr_call_reply(call, 200, list);
    return true;
}

static bool handle_update(VrCall *call, GError **error)
{
    VrUser *user = find_local_user(call, error);
    json_auto_t *patch = user ? vr_call_json(call, error) : NULL;
    if (!patch)
        return false;
    json_auto_t *before = vr_users_profile(call->op, user->name),
                *merged = vr_merge_patch_apply(before, patch);
    json_auto_t *profile = vr_schema_check((const VrField[]){PROFILE_FIELDS, {0}}, merged, error);
    if (!profile)
        return false;
    take_profile(call->op, user, profile);
    return reply(call, 200, user, "update", NULL);
}

static bool handle_invite(VrCall *call, GError **error)
{
    VrUser *user = find_local_user(call, error);
    if (user && user->disabled)
        return vr_fail(error, VR_ERROR_CONFLICT, "%s is disabled; first run: varroactl user enable %s",
                       user->name, user->name);
    return user && reply(call, 200, user, "invite", invite(call, user));
}

static bool set_password(VrCall *call, const char *hash, json_t *body, GError **error)
{
    VrUser *user = find_user(call, error);
    vr_user_set_password(call->op, user, hash);
    vr_user_cut_off(call->op, user);
    return reply(call, 200, user, "set-password", NULL);
}

static bool handle_set_password(VrCall *call, GError **error)
{
    static const VrField fields[] = {
        {"password", VR_FIELD_STRING, "The new password.", .required = true, .check = vr_check_password},
        {0}};
    json_auto_t *body = find_local_user(call, error) ? vr_call_checked_json(call, fields, error) : NULL;
    return body && vr_call_hash_password(call, vr_json_text(body, "password"), NULL, set_password);
}

static void end_invitations_by(VrOperator *op, const VrUser *inviter)
{
    VrUser *user;
    vr_table_foreach (op->auth->users, user) {
        if (user->invitation_hash && vr_str_equal(user->inviter, inviter->name)) {
            vr_str_set(&user->invitation_hash, NULL);
            vr_user_save(op, user);
        }
    }
}

static bool handle_disable(VrCall *call, GError **error)
{
    static const VrField fields[] = {
        {"keepTokens", VR_FIELD_BOOLEAN, "Whether the teams' service tokens that they made go on working."},
        {0}};
    VrUser *user = find_user(call, error);
    json_auto_t *body = user ? vr_call_checked_json(call, fields, error) : NULL;
    if (!body)
        return false;
    user->disabled = true;
    vr_str_set(&user->invitation_hash, NULL);
    end_invitations_by(call->op, user);
    vr_user_cut_off(call->op, user);
    json_t *tokens = vr_tokens_retire_maker(call, user, vr_json_bool(body, "keepTokens"));
    return reply(call, 200, user, "disable", json_pack("{so}", "serviceTokens", tokens));
}

static bool handle_enable(VrCall *call, GError **error)
{
    VrUser *user = find_user(call, error);
    if (!user)
        return false;
    user->disabled = false;
    return reply(call, 200, user, "enable", NULL);
}

const VrRoute vr_user_routes[] = {
    {"POST",
     "/api/v1/users",
     VR_ROLE_SERVER_ADMIN,
     handle_create,
     {"createUser", "Create a local account", .answer = "User", .body = "UserRequest", .statuses = "201"}},
    {"GET",
     "/api/v1/users",
     VR_ROLE_SERVER_ADMIN,
     handle_list,
     {"listUsers", "List users", .answer = "UserList"}},
    {"PATCH",
     "/api/v1/users/{name}",
     VR_ROLE_SERVER_ADMIN,
     handle_update,
     {"updateUser", "Change a local account's fullName, email or groups, by a merge patch", .answer = "User",
      .body = "object"}},
    {"POST",
     "/api/v1/users/{name}/invite",
     VR_ROLE_SERVER_ADMIN,
     handle_invite,
     {"inviteUser", "Make a link with which they choose a password", .answer = "User"}},
    {"POST",
     "/api/v1/users/{name}/password",
     VR_ROLE_SERVER_ADMIN,
     handle_set_password,
     {"setUserPassword", "Set their password, and end their sessions and tokens", .answer = "User",
      .body = "PasswordChange"}},
    {"POST",
     "/api/v1/users/{name}/disable",
     VR_ROLE_SERVER_ADMIN,
     handle_disable,
     {"disableUser", "End all of their access", .answer = "User", .body = "DisableRequest",
      .body_is_optional = true}},
    {"POST",
     "/api/v1/users/{name}/enable",
     VR_ROLE_SERVER_ADMIN,
     handle_enable,
     {"enableUser", "Let them sign in again", .answer = "User"}},
    {0},
};

/* Which roles a user has: by Teams' spec.members, and by the list of server admins. */
#include "auth_private.h"
#include "varroa/base/text.h"
#include "varroa/model/membership.h"

#define ADMINS_KIND "ServerAdmins"

bool vr_memberships_load(VrOperator *op, GError **error)
{
    json_auto_t *stored = vr_store_load(op->store, ADMINS_KIND, error);
    op->auth->admins = json_incref(json_object_get(json_array_get(stored, 0), "items")) ?: json_array();
    return stored != NULL;
}

static bool is_about(const json_t *member, const VrUser *user)
{
    const char *name = vr_json_str(member, "user");
    if (!name)
        return vr_json_contains(user->groups, vr_json_str(member, "group"));
    g_autofree char *folded = vr_user_name_fold(name);
    return vr_str_equal(folded, user->name);
}

static VrAccessRole highest_role(const json_t *members, const VrUser *user)
{
    VrAccessRole highest = VR_ROLE_NONE;
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        VrAccessRole role = vr_access_role_named(vr_json_str(member, "role"));
        if (vr_role_outranks(role, highest) && is_about(member, user))
            highest = role;
    }
    return highest;
}

static void membership_clear(void *membership)
{
    g_free(((VrMembership *)membership)->team);
}

void vr_memberships_resolve(const VrOperator *op, VrUser *user)
{
    if (user->memberships)
        return;
    user->is_server_admin = highest_role(op->auth->admins, user) == VR_ROLE_SERVER_ADMIN;
    user->memberships = g_array_new(FALSE, FALSE, sizeof(VrMembership));
    g_array_set_clear_func(user->memberships, membership_clear);
    g_autoptr(GPtrArray) teams = vr_registry_list(op, &vr_kind_team);
    for (guint i = 0; i < teams->len; i++) {
        VrAccessRole role = highest_role(vr_json_at(teams->pdata[i], "spec.members"), user);
        if (role)
            g_array_append_vals(user->memberships,
                                &(VrMembership){g_strdup(vr_object_name(teams->pdata[i])), role}, 1);
    }
}

json_t *vr_memberships_to_json(const GArray *memberships)
{
    json_t *teams = json_array();
    for (guint i = 0; i < memberships->len; i++) {
        VrMembership membership = g_array_index(memberships, VrMembership, i);
        json_array_append_new(teams, json_pack("{ss ss}", "name", membership.team, "role",
                                               vr_access_role_name(membership.role)));
    }
    return teams;
}

void vr_memberships_changed(VrOperator *op)
{
    VrUser *user;
    vr_table_foreach (op->auth->users, user)
        g_clear_pointer(&user->memberships, g_array_unref);
    g_clear_pointer(&op->auth->taken_names, g_hash_table_unref);
    vr_calls_review(op, false);
}

/* --- Names that a service token cannot go by. */

/* A Team's members count only within it, since its own admins choose them. @scope is "" for the server. */
static char *key_of(const char *scope, const char *name)
{
    g_autofree char *folded = vr_user_name_fold(name);
    return g_strconcat(scope, "/", folded, NULL);
}

static void take_name(GHashTable *names, const char *scope, const char *name, bool is_group)
{
    char *key = key_of(scope, name);
    g_hash_table_replace(names, key, GINT_TO_POINTER(is_group || g_hash_table_lookup(names, key)));
}

static void take_members_names(GHashTable *names, const char *scope, const json_t *members)
{
    for (size_t i = 0; i < json_array_size(members); i++) {
        const char *group = vr_json_str(json_array_get(members, i), "group");
        take_name(names, scope, group ?: vr_json_text(json_array_get(members, i), "user"), group != NULL);
    }
}

static GHashTable *taken_names(const VrOperator *op)
{
    if (op->auth->taken_names)
        return op->auth->taken_names;
    GHashTable *names = op->auth->taken_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const VrUser *user;
    vr_table_foreach (op->auth->users, user) {
        take_name(names, "", user->name, false);
        for (size_t i = 0; i < json_array_size(user->groups); i++)
            take_name(names, "", json_string_value(json_array_get(user->groups, i)), true);
    }
    take_members_names(names, "", op->auth->admins);
    g_autoptr(GPtrArray) teams = vr_registry_list(op, &vr_kind_team);
    for (guint i = 0; i < teams->len; i++)
        take_members_names(names, vr_object_name(teams->pdata[i]),
                           vr_json_at(teams->pdata[i], "spec.members"));
    return names;
}

bool vr_name_is_a_groups(const VrOperator *op, const char *name)
{
    g_autofree char *key = key_of("", name);
    return g_hash_table_lookup(taken_names(op), key) != NULL;
}

bool vr_name_is_taken(const VrOperator *op, const char *name, const char *team)
{
    GHashTable *names = taken_names(op);
    if (g_hash_table_size(names) == 0)
        return false;
    g_autofree char *anywhere = key_of("", name), *in_team = key_of(team ?: "", name);
    return g_hash_table_contains(names, anywhere) || g_hash_table_contains(names, in_team);
}

/* --- Editing a list of members. A PUT has the member in its body, and a DELETE in its query. */

static json_t *read_member(const VrCall *call, bool has_role, GError **error)
{
    bool adds = vr_str_equal(vr_request_method(call->request), "PUT");
    json_auto_t *given = adds ? vr_call_json(call, error) : json_object();
    if (!given)
        return NULL;
    if (!adds) {
        vr_json_put_str(given, "user", vr_request_query(call->request, "user"));
        vr_json_put_str(given, "group", vr_request_query(call->request, "group"));
    }
    const VrField who[] = {vr_team_member_fields[0], vr_team_member_fields[1], {0}};
    json_auto_t *member = vr_schema_check(adds && has_role ? vr_team_member_fields : who, given, error);
    return member && vr_team_member_check(member, "user", error) ? json_incref(member) : NULL;
}

/* A copy of @members, which may be NULL, as the call wants it. */
static json_t *edit(const VrCall *call, const json_t *members, json_t *member, GError **error)
{
    json_auto_t *edited = json_deep_copy(members) ?: json_array();
    int index = vr_team_members_find(edited, member);
    bool adds = vr_str_equal(vr_request_method(call->request), "PUT");
    g_autofree char *key = vr_team_member_key(member);
    if (!adds && index < 0) {
        vr_fail(error, VR_ERROR_NOT_FOUND,
                "the %s is not in that list; a user may have the role through a group", key);
        return NULL;
    }
    if (index < 0 && json_array_size(edited) >= VR_MAX_TEAM_MEMBERS) {
        vr_fail(error, VR_ERROR_FORBIDDEN, "that list is at its limit of %d; use groups",
                VR_MAX_TEAM_MEMBERS);
        return NULL;
    }
    if (!adds)
        json_array_remove(edited, index);
    else if (index < 0)
        json_array_append(edited, member);
    else
        json_array_set(edited, index, member);
    return json_incref(edited);
}

/* A team's admin may change this one field of the Team, so the write is the operator's own. */
static bool handle_member_change(VrCall *call, GError **error)
{
    const json_t *team = vr_call_team(call, call->params->pdata[0], error);
    json_auto_t *member = team ? read_member(call, true, error) : NULL;
    json_t *members = member ? edit(call, vr_json_at(team, "spec.members"), member, error) : NULL;
    if (!members)
        return false;
    json_auto_t *input = json_deep_copy(team);
    vr_json_put(input, "spec.members", members);
    const json_t *written = vr_stage_write(&(VrCall){.op = call->op, .principal = VR_PRINCIPAL_OPERATOR},
                                           &vr_kind_team, input, team, error);
    if (written)
        vr_finish_write(call, 200, &vr_kind_team, written);
    return written != NULL;
}

static bool handle_admin_list(VrCall *call, GError **error)
{
    json_auto_t *reply = json_pack("{sO}", "items", call->op->auth->admins);
    vr_call_reply(call, 200, reply);
    return true;
}

static bool handle_admin_change(VrCall *call, GError **error)
{
    VrOperator *op = call->op;
    json_auto_t *member = read_member(call, false, error);
    if (!member)
        return false;
    vr_json_put_str(member, "role", vr_access_role_name(VR_ROLE_SERVER_ADMIN));
    json_auto_t *admins = edit(call, op->auth->admins, member, error);
    if (!admins)
        return false;
    g_autofree char *key = vr_team_member_key(member);
    if (json_array_size(admins) != json_array_size(op->auth->admins))
        vr_audit_in_detail(call,
                           json_array_size(admins) > json_array_size(op->auth->admins) ? "add" : "remove",
                           "Member", key, vr_json_str(member, "role"));
    vr_json_replace(&op->auth->admins, admins);
    json_auto_t *record = json_pack("{sO}", "items", admins);
    vr_store_put(op->store, ADMINS_KIND, "", record, false);
    vr_memberships_changed(op);
    return handle_admin_list(call, error);
}

const VrRoute vr_member_routes[] = {
    {"PUT",
     VR_GROUP_PATH "/teams/{name}/members",
     VR_ROLE_ADMINS,
     handle_member_change,
     {"setMember", "Give a user or a group a role in the team", .answer = "Team", .body = "Member",
      .query = "dryRun"}},
    {"DELETE",
     VR_GROUP_PATH "/teams/{name}/members",
     VR_ROLE_ADMINS,
     handle_member_change,
     {"removeMember", "Take that role away", .answer = "Team", .query = "user group dryRun"}},
    {"GET",
     "/api/v1/admins",
     VR_ROLE_SERVER_ADMIN,
     handle_admin_list,
     {"listServerAdmins", "List the users and groups that are server admins", .answer = "MemberList"}},
    {"PUT",
     "/api/v1/admins",
     VR_ROLE_SERVER_ADMIN,
     handle_admin_change,
     {"addServerAdmin", "Make a user or a group one", .answer = "MemberList", .body = "Member"}},
    {"DELETE",
     "/api/v1/admins",
     VR_ROLE_SERVER_ADMIN,
     handle_admin_change,
     {"removeServerAdmin", "Take that role away", .answer = "MemberList", .query = "user group"}},
    {0},
};

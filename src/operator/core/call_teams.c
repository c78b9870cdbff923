/* Which team a call is about. */
#include "call.h"
#include "registry.h"
#include "varroa/base/text.h"

static const json_t *team_named(const VrCall *call, const char *name)
{
    return vr_registry_get(call->op, &vr_kind_team, NULL, name);
}

bool vr_call_check_role(const VrCall *call, const char *team, unsigned roles, GError **error)
{
    const VrPrincipal *caller = &call->principal;
    VrAccessRole role = vr_principal_role_in(caller, team);
    if (role & roles)
        return true;
    if (role)
        return vr_fail(error, VR_ERROR_FORBIDDEN, "a %s of team %s may not do this; ask the team's admin",
                       vr_access_role_name(role), team);
    if (caller->user)
        return vr_fail(error, VR_ERROR_FORBIDDEN, "%s is not a member of a team \"%.253s\"; ask its admin",
                       caller->user, team);
    return vr_fail(error, VR_ERROR_FORBIDDEN, "this token is for team %s only", caller->team);
}

/* The one team in which the caller may use the route, or NULL. */
static const char *obvious_team(const VrCall *call)
{
    const char *found = NULL;
    for (size_t i = 0; i < vr_principal_count_teams(&call->principal); i++) {
        VrMembership membership = vr_principal_membership(&call->principal, i);
        if (!(membership.role & call->roles))
            continue;
        if (found)
            return NULL;
        found = membership.team;
    }
    return found;
}

const json_t *vr_call_team(const VrCall *call, const char *named, GError **error)
{
    const char *name = named && *named ? named : vr_principal_only_team(&call->principal) ?: obvious_team(call);
    if (!name) {
        vr_fail_field(error, "tenant", "is required; pass --tenant TEAM");
        return NULL;
    }
    if (call->principal.team && !vr_call_check_role(call, name, call->roles, error))
        return NULL;
    const json_t *team = team_named(call, name);
    if (!team)
        vr_fail(error, VR_ERROR_NOT_FOUND,
                "there is no team \"%.253s\"; create it with: varroactl team create %.253s", name, name);
    return team;
}

bool vr_call_listed_team(const VrCall *call, const json_t **team, GError **error)
{
    const char *named = vr_request_query(call->request, "tenant");
    bool one_team = call->principal.team || (named && *named);
    *team = one_team ? vr_call_team(call, named, error) : NULL;
    return *team || !one_team;
}

GPtrArray *vr_call_listed_teams(const VrCall *call, GError **error)
{
    const char *named = vr_request_query(call->request, "tenant");
    if (!call->principal.team && !(named && *named))
        return vr_registry_list(call->op, &vr_kind_team);
    g_autoptr(GPtrArray) teams = g_ptr_array_new();
    if (named && *named) {
        g_ptr_array_add(teams, (void *)vr_call_team(call, named, error));
        return teams->pdata[0] ? g_steal_pointer(&teams) : NULL;
    }
    for (size_t i = 0; i < vr_principal_count_teams(&call->principal); i++) {
        VrMembership membership = vr_principal_membership(&call->principal, i);
        const json_t *team = team_named(call, membership.team);
        if (team && membership.role & call->roles)
            g_ptr_array_add(teams, (void *)team);
    }
    return g_steal_pointer(&teams);
}

VrAccessRole vr_call_role_by_uid(const VrCall *call, const char *team_uid)
{
    for (size_t i = 0; i < vr_principal_count_teams(&call->principal); i++) {
        VrMembership membership = vr_principal_membership(&call->principal, i);
        const json_t *team = team_named(call, membership.team);
        if (team && vr_str_equal(vr_object_uid(team), team_uid))
            return membership.role;
    }
    return call->principal.role & VR_ROLE_SERVER_ADMIN;
}

#include "permit.h"

#include "registry.h"
#include "varroa/base/text.h"

static unsigned roles_for(const VrKind *kind, bool write)
{
    return write ? kind->writers : kind->readers;
}

static bool owns_namespace(const VrCall *call, const char *team, const char *namespace)
{
    return vr_json_contains(
        vr_json_at(vr_registry_get(call->op, &vr_kind_team, NULL, team), "spec.namespaces"), namespace);
}

static bool has_object(const VrCall *call, const char *team, const VrKind *kind, const json_t *object)
{
    if (kind == &vr_kind_cloud)
        return vr_json_contains(vr_json_at(object, "spec.teams"), team);
    if (kind->namespaced)
        return owns_namespace(call, team, vr_object_namespace(object));
    return vr_str_equal(team,
                        kind == &vr_kind_team ? vr_object_name(object) : vr_json_text(object, "spec.team"));
}

const char *vr_permit_team_of(const VrCall *call, const VrKind *kind, const json_t *object)
{
    for (size_t i = 0; i < vr_principal_count_teams(&call->principal); i++) {
        const char *team = vr_principal_membership(&call->principal, i).team;
        if (has_object(call, team, kind, object))
            return team;
    }
    return NULL;
}

static bool may(const VrCall *call, const VrKind *kind, const json_t *object, bool write)
{
    return vr_principal_role_in(&call->principal, vr_permit_team_of(call, kind, object)) &
           roles_for(kind, write);
}

static bool check_role(const VrCall *call, VrAccessRole role, const VrKind *kind, bool write, GError **error)
{
    return role & roles_for(kind, write) ||
           vr_fail(error, VR_ERROR_FORBIDDEN, "a %s%s%s may not %s %s; ask %s",
                   call->principal.team ? "team's " : "", vr_access_role_name(role),
                   call->principal.user ? "" : " token", write ? "change" : "read",
                   vr_kind_title_plural(kind),
                   roles_for(kind, write) & VR_ROLE_TEAM_ADMIN ? "the team's admin" : "a server admin");
}

bool vr_permit_kind(const VrCall *call, const VrKind *kind, const char *namespace, bool write, GError **error)
{
    const VrPrincipal *caller = &call->principal;
    if (!check_role(call, caller->role, kind, write, error))
        return false;
    if (!caller->team || !kind->namespaced || !namespace)
        return true;
    for (size_t i = 0; i < vr_principal_count_teams(caller); i++) {
        VrMembership membership = vr_principal_membership(caller, i);
        if (owns_namespace(call, membership.team, namespace))
            return check_role(call, membership.role, kind, write, error);
    }
    return vr_fail(error, VR_ERROR_FORBIDDEN, "the namespace \"%.63s\" is not one of %s%s's%s", namespace,
                   caller->user ? "" : "team ", caller->user ?: caller->team, caller->user ? " teams'" : "");
}

bool vr_permit_sees(const VrCall *call, const VrKind *kind, const json_t *object)
{
    return may(call, kind, object, false);
}

bool vr_permit_change(const VrCall *call, const VrKind *kind, const json_t *object, GError **error)
{
    const char *team = vr_permit_team_of(call, kind, object);
    if (call->principal.team && !team)
        return vr_call_check_role(call, vr_json_text(object, "spec.team"), 0, error);
    return check_role(call, vr_principal_role_in(&call->principal, team), kind, true, error);
}

static json_t *view_of_shared_cloud(const VrCall *call, const json_t *cloud)
{
    json_t *view = json_deep_copy(cloud), *teams = vr_json_at(view, "spec.teams");
    for (size_t i = json_array_size(teams); i-- > 0;) {
        if (vr_principal_is_outside(&call->principal, json_string_value(json_array_get(teams, i))))
            json_array_remove(teams, i);
    }
    vr_json_put(view, "metadata.annotations", NULL);
    if (vr_json_at(view, "status.autoPauseReason"))
        vr_json_put_str(view, "status.autoPauseReason", VR_SHARED_PAUSE_REASON);
    return view;
}

json_t *vr_permit_view(const VrCall *call, const VrKind *kind, const json_t *object)
{
    if (kind == &vr_kind_cloud && call->principal.team &&
        json_array_size(vr_json_at(object, "spec.teams")) > 1)
        return view_of_shared_cloud(call, object);
    if (!(kind->sealed || vr_json_at(object, "status.token")) || may(call, kind, object, true))
        return json_incref((json_t *)object);
    json_t *view = vr_schema_hide(kind->fields, object);
    vr_json_put(view, "status.token", NULL);
    return view;
}

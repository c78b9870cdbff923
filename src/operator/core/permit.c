#include "permit.h"

#include "registry.h"
#include "varroa/base/text.h"

static unsigned roles_for(const VrKind *kind, bool write)
{
    return write ? kind->writers : kind->readers;
}

static bool may(const VrCall *call, const VrKind *kind, bool write)
{
    return vr_principal_has_role(&call->principal, roles_for(kind, write));
}

static bool owns_namespace(const VrCall *call, const char *namespace)
{
    const json_t *team = vr_registry_get(call->op, &vr_kind_team, NULL, call->principal.team);
    return vr_json_contains(vr_json_at(team, "spec.namespaces"), namespace);
}

bool vr_permit_kind(const VrCall *call, const VrKind *kind, const char *namespace, bool write, GError **error)
{
    const VrPrincipal *caller = &call->principal;
    if (!may(call, kind, write))
        return vr_fail(error, VR_ERROR_FORBIDDEN, "a %s%s token may not %s %s; ask %s",
                       caller->team ? "team's " : "", vr_principal_role_name(caller),
                       write ? "change" : "read", vr_kind_title_plural(kind),
                       roles_for(kind, write) & VR_ROLE_TEAM_ADMIN ? "the team's admin" : "a server admin");
    if (caller->team && kind->namespaced && namespace && !owns_namespace(call, namespace))
        return vr_fail(error, VR_ERROR_FORBIDDEN, "the namespace \"%.63s\" is not one of team %s's",
                       namespace, caller->team);
    return true;
}

bool vr_permit_sees(const VrCall *call, const VrKind *kind, const json_t *object)
{
    const char *team = call->principal.team;
    if (!may(call, kind, false))
        return false;
    if (vr_principal_has_role(&call->principal, VR_ROLE_SERVER_ADMIN))
        return true;
    if (kind == &vr_kind_cloud)
        return vr_json_contains(vr_json_at(object, "spec.teams"), team);
    if (kind->namespaced)
        return owns_namespace(call, vr_object_namespace(object));
    if (kind == &vr_kind_team)
        return vr_str_equal(team, vr_object_name(object));
    return vr_str_equal(team, vr_json_text(object, "spec.team"));
}

static json_t *view_of_shared_cloud(const VrCall *call, const json_t *cloud)
{
    json_t *view = json_deep_copy(cloud);
    vr_json_put(view, "spec.teams", json_pack("[s]", call->principal.team));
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
    if (may(call, kind, true) || !(kind->sealed || vr_json_at(object, "status.token")))
        return json_incref((json_t *)object);
    json_t *view = vr_schema_hide(kind->fields, object);
    vr_json_put(view, "status.token", NULL);
    return view;
}

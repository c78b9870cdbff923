#include "permit.h"

#include "operator/fleet/fleet.h"
#include "registry.h"
#include "varroa/base/text.h"
#include "varroa/model/gitlab.h"
#include "varroa/model/pipeline.h"

static const struct {
    const VrKind *kind;
    unsigned readers, writers;
} rules[] = {
    {&vr_kind_team, VR_ROLE_PEOPLE, VR_ROLE_SERVER_ADMIN},
    {&vr_kind_cell, VR_ROLE_SERVER_ADMIN, VR_ROLE_SERVER_ADMIN},
    {&vr_kind_network_policy, VR_ROLE_SERVER_ADMIN, VR_ROLE_SERVER_ADMIN},
    {&vr_kind_runner, VR_ROLE_PEOPLE, VR_ROLE_ADMINS},
    {&vr_kind_cloud, VR_ROLE_PEOPLE, VR_ROLE_SERVER_ADMIN},
    {&vr_kind_secret, VR_ROLE_ADMINS, VR_ROLE_ADMINS},
    {&vr_kind_config_map, VR_ROLE_PEOPLE, VR_ROLE_ADMINS},
    {&vr_kind_pipeline, VR_ROLE_PEOPLE, VR_ROLE_BUILDERS},
    {&vr_kind_library, VR_ROLE_PEOPLE, VR_ROLE_BUILDERS},
    {&vr_kind_gitlab_runner, VR_ROLE_PEOPLE, VR_ROLE_ADMINS},
    {&vr_kind_gitlab_multi_runner, VR_ROLE_PEOPLE, VR_ROLE_ADMINS},
};

static bool may(const VrCall *call, const VrKind *kind, bool write)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        if (rules[i].kind == kind)
            return call->role & (write ? rules[i].writers : rules[i].readers);
    }
    return false;
}

static bool owns_namespace(const VrCall *call, const char *namespace)
{
    return vr_json_contains(
        vr_json_at(vr_registry_get(call->op, &vr_kind_team, NULL, call->team), "spec.namespaces"), namespace);
}

bool vr_permit_kind(const VrCall *call, const VrKind *kind, const char *namespace, bool write, GError **error)
{
    if (!may(call, kind, write))
        return vr_fail(
            error, VR_ERROR_FORBIDDEN, "a %s%s token may not %s %s; ask %s", call->team ? "team's " : "",
            vr_json_text(call->token, "role"), write ? "change" : "read", vr_kind_title_plural(kind),
            may(&(VrCall){.role = VR_ROLE_TEAM_ADMIN}, kind, write) ? "the team's admin" : "a server admin");
    return !call->team || !kind->namespaced || !namespace || owns_namespace(call, namespace) ||
           vr_fail(error, VR_ERROR_FORBIDDEN, "the namespace \"%.63s\" is not one of team %s's", namespace,
                   call->team);
}

bool vr_permit_sees(const VrCall *call, const VrKind *kind, const json_t *object)
{
    if (!may(call, kind, false))
        return false;
    if (call->role == VR_ROLE_SERVER_ADMIN)
        return true;
    if (kind == &vr_kind_cloud)
        return vr_json_contains(vr_json_at(object, "spec.teams"), call->team);
    if (kind->namespaced)
        return owns_namespace(call, vr_object_namespace(object));
    return vr_str_equal(call->team,
                        kind == &vr_kind_team ? vr_object_name(object) : vr_json_text(object, "spec.team"));
}

static json_t *view_of_shared_cloud(const VrCall *call, const json_t *cloud)
{
    json_t *view = json_deep_copy(cloud);
    vr_json_put(view, "spec.teams", json_pack("[s]", call->team));
    vr_json_put(view, "metadata.annotations", NULL);
    if (vr_json_at(view, "status.autoPauseReason"))
        vr_json_put_str(view, "status.autoPauseReason", VR_SHARED_PAUSE_REASON);
    return view;
}

json_t *vr_permit_view(const VrCall *call, const VrKind *kind, const json_t *object)
{
    if (kind == &vr_kind_cloud && call->team && json_array_size(vr_json_at(object, "spec.teams")) > 1)
        return view_of_shared_cloud(call, object);
    if (may(call, kind, true) || !(kind->sealed || vr_json_at(object, "status.token")))
        return json_incref((json_t *)object);
    json_t *view = vr_schema_hide(kind->fields, object);
    vr_json_put(view, "status.token", NULL);
    return view;
}

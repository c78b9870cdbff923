#include "protected_objects.h"

#include "registry.h"
#include "varroa/model/offer.h"
#include "varroa/model/protection.h"

bool vr_call_administers(const VrCall *call, const json_t *object)
{
    const json_t *team = vr_registry_team_of(call->op, vr_object_namespace(object));
    return vr_principal_role_in(&call->principal, team ? vr_object_name(team) : NULL) & VR_ROLE_ADMINS;
}

bool vr_permit_protected_change(const VrCall *call, const VrKind *kind, const json_t *before,
                                const json_t *after, GError **error)
{
    /* No developer may write the kinds that have no namespace. */
    if (!kind->namespaced || vr_call_administers(call, before ?: after))
        return true;
    if (vr_object_is_protected(before))
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "this %s is protected, so only a team admin may change or delete it; ask one",
                       vr_kind_title(kind));
    if (vr_pipeline_admits_more(before, after))
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "only a team admin may let another team start a Pipeline; ask one");
    return !vr_object_is_protected(after) ||
           vr_fail(error, VR_ERROR_FORBIDDEN, "only a team admin may protect a %s; ask one",
                   vr_kind_title(kind));
}

#include "team_lists.h"

bool vr_call_list_by_team(VrCall *call, VrTeamLister list, GError **error)
{
    const json_t *only;
    if (!vr_call_listed_team(call, &only, error))
        return false;
    json_auto_t *reply = json_pack("{s[]}", "items");
    g_autoptr(GPtrArray) teams = vr_registry_list(call->op, &vr_kind_team);
    for (guint i = 0; i < teams->len; i++) {
        if (!only || only == teams->pdata[i])
            list(call, teams->pdata[i], json_object_get(reply, "items"));
    }
    vr_call_reply(call, 200, reply);
    return true;
}

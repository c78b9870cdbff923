/* What people are shown of teams' storage. */
#include "operator/core/core.h"
#include "operator/runs/runs.h"

static json_t *describe(VrOperator *op, const json_t *team)
{
    const VrAccount *account = vr_account_of(op, vr_object_uid(team));
    int64_t budget = vr_account_budget(account);
    return json_pack("{ss sI sI sI sb}", "tenant", vr_object_name(team), "usedBytes",
                     (json_int_t)vr_account_used(account), "protectedBytes",
                     (json_int_t)account->protected_bytes, "budgetBytes", (json_int_t)budget, "full",
                     account->has_refused || account->protected_bytes >= budget);
}

bool vr_handle_storage(VrCall *call, GError **error)
{
    const json_t *only;
    if (!vr_call_listed_team(call, &only, error))
        return false;
    json_auto_t *reply = json_pack("{s[]}", "items");
    g_autoptr(GPtrArray) teams = vr_registry_list(call->op, &vr_kind_team);
    for (guint i = 0; i < teams->len; i++) {
        if (!only || only == teams->pdata[i])
            json_array_append_new(json_object_get(reply, "items"), describe(call->op, teams->pdata[i]));
    }
    vr_call_reply(call, 200, reply);
    return true;
}

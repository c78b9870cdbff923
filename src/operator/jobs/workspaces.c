#include "workspaces.h"

#include "job.h"
#include "operator/core/core.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

void vr_workspaces_announce_retirement(VrOperator *op, const VrTenant *tenant, const char *workspace)
{
    if (!tenant->home.cell)
        return;
    /* The feed sends only what differs from its last value. */
    vr_feed_source_set(vr_cell_state(op, tenant->home.cell)->feed, "retirement", "",
                       json_pack("{ss ss* sI}", "teamUid", tenant->uid, "workspace", workspace, "at",
                                 (json_int_t)vr_wall_ms()));
}

static json_t *select_orphans(const VrTenant *tenant, const json_t *workspaces)
{
    g_autoptr(GHashTable) owned = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) jobs = vr_jobs_of(tenant, NULL);
    for (guint i = 0; i < jobs->len; i++)
        g_hash_table_add(owned, (void *)vr_json_text(((const VrJob *)jobs->pdata[i])->record, "workspace"));
    json_t *orphans = json_object();
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)workspaces, name, value) {
        if (!g_hash_table_contains(owned, name))
            json_object_set(orphans, name, json_true());
    }
    return orphans;
}

static json_t *select_deleted_teams(const VrOperator *op, const json_t *uids)
{
    json_t *deleted = json_copy((json_t *)uids);
    const VrTenant *tenant;
    vr_table_foreach (vr_fleet_tenants(op), tenant)
        json_object_del(deleted, tenant->uid);
    return deleted;
}

/* The request has a "node", and the keys of "workspaces" and of "teams". The reply has those that are gone.
 */
bool vr_handle_cell_workspaces(VrCall *call, GError **error)
{
    json_auto_t *request = vr_call_json(call, error);
    if (!request)
        return false;
    const VrFleetNode *node = vr_fleet_node(call->op, vr_json_text(request, "node"));
    if (!node || !node->tenant || !vr_principal_is_cell(&call->principal, node->cell))
        return vr_fail(error, VR_ERROR_NOT_FOUND, "this cell has no such runner");
    json_auto_t *reply = json_pack(
        "{so so*}", "workspaces", select_orphans(node->tenant, json_object_get(request, "workspaces")),
        "teams", select_deleted_teams(call->op, json_object_get(request, "teams")));
    vr_call_reply(call, 200, reply);
    return true;
}

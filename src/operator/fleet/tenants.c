#include "fleet_private.h"
#include "varroa/base/text.h"

/* Those that wait for a node count, and idle ones do not. */
#define MAX_PIPELINES_PER_TEAM 64

VrTenant *vr_fleet_tenant(const VrOperator *op, const char *name)
{
    return g_hash_table_lookup(op->fleet->tenants, name);
}

VrTenant *vr_fleet_tenant_with_uid(const VrOperator *op, const char *uid)
{
    VrTenant *tenant;
    vr_table_foreach (op->fleet->tenants, tenant) {
        if (vr_str_equal(tenant->uid, uid))
            return tenant;
    }
    return NULL;
}

GHashTable *vr_fleet_tenants(const VrOperator *op)
{
    return op->fleet->tenants;
}

void vr_fleet_add_tenant(VrOperator *op, const json_t *team)
{
    VrTenant *tenant = vr_fleet_tenant(op, vr_object_name(team));
    if (!tenant) {
        tenant = g_new(VrTenant, 1);
        *tenant = (VrTenant){.name = g_strdup(vr_object_name(team)),
                             .uid = g_strdup(vr_object_uid(team)),
                             .nodes = g_ptr_array_new()};
        g_hash_table_insert(op->fleet->tenants, tenant->name, tenant);
        vr_fleet_tell_tenant_added(op, tenant);
    }
    tenant->changed = true;
}

void vr_tenant_free(VrOperator *op, VrTenant *tenant)
{
    vr_fleet_tell_tenant_freed(op, tenant);
    g_ptr_array_unref(tenant->nodes);
    g_free(tenant->home.cell);
    g_free(tenant->name);
    g_free(tenant->uid);
    g_free(tenant);
}

void vr_fleet_remove_tenant(VrOperator *op, const char *name)
{
    VrTenant *tenant = vr_fleet_tenant(op, name);
    vr_fleet_tell_tenant_leaving(op, tenant);
    for (guint i = 0; i < tenant->nodes->len; i++)
        ((VrFleetNode *)tenant->nodes->pdata[i])->tenant = NULL;
    g_hash_table_remove(op->fleet->tenants, name);
    vr_tenant_free(op, tenant);
}

void vr_tenant_follow_placement(VrOperator *op, VrTenant *tenant)
{
    const json_t *team = vr_registry_get(op, &vr_kind_team, NULL, tenant->name);
    VrFleetNode *home = &tenant->home;
    const char *cell = vr_json_str(team, "status.placement.cell");
    int64_t generation = vr_json_int(team, "status.placement.generation");
    bool online = cell && vr_cell_is_connected(vr_cell_state(op, cell));
    if (!vr_str_equal(cell, home->cell) || generation != home->generation)
        vr_fleet_tell_node_lost(op, home, "its team left the cell");
    tenant->changed |= online && !home->view.online;
    tenant->home_owner = (VrOwner){.kind = &vr_kind_team, .name = tenant->name};
    vr_str_set(&home->cell, cell);
    home->generation = generation;
    home->owner = &tenant->home_owner;
    home->tenant = tenant;
    home->view.online = online;
    home->view.executors = MAX_PIPELINES_PER_TEAM;
}

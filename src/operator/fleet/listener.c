#include "listener.h"

#include "fleet_private.h"

void vr_fleet_listen(VrOperator *op, const VrFleetListener *listener)
{
    g_ptr_array_add(op->fleet->listeners, (void *)listener);
}

void vr_fleet_tell_tenant_added(VrOperator *op, VrTenant *tenant)
{
    const GPtrArray *listeners = op->fleet->listeners;
    for (guint i = 0; i < listeners->len; i++) {
        const VrFleetListener *listener = listeners->pdata[i];
        if (listener->tenant_added)
            listener->tenant_added(op, tenant);
    }
}

void vr_fleet_tell_tenant_leaving(VrOperator *op, VrTenant *tenant)
{
    const GPtrArray *listeners = op->fleet->listeners;
    for (guint i = listeners->len; i-- > 0;) {
        const VrFleetListener *listener = listeners->pdata[i];
        if (listener->tenant_leaving)
            listener->tenant_leaving(op, tenant);
    }
}

void vr_fleet_tell_tenant_freed(VrOperator *op, VrTenant *tenant)
{
    const GPtrArray *listeners = op->fleet->listeners;
    for (guint i = 0; i < listeners->len; i++) {
        const VrFleetListener *listener = listeners->pdata[i];
        if (listener->tenant_freed)
            listener->tenant_freed(tenant);
    }
}

void vr_fleet_tell_node_lost(VrOperator *op, const VrFleetNode *node, const char *reason)
{
    const GPtrArray *listeners = op->fleet->listeners;
    for (guint i = 0; i < listeners->len; i++) {
        const VrFleetListener *listener = listeners->pdata[i];
        if (listener->node_lost)
            listener->node_lost(op, node, reason);
    }
}

void vr_fleet_tell_cell_lost(VrOperator *op, const char *cell, const char *reason)
{
    const GPtrArray *listeners = op->fleet->listeners;
    for (guint i = 0; i < listeners->len; i++) {
        const VrFleetListener *listener = listeners->pdata[i];
        if (listener->cell_lost)
            listener->cell_lost(op, cell, reason);
    }
}

void vr_fleet_tell_cell_connecting(VrOperator *op, const char *cell, const char *instance)
{
    const GPtrArray *listeners = op->fleet->listeners;
    for (guint i = 0; i < listeners->len; i++) {
        const VrFleetListener *listener = listeners->pdata[i];
        if (listener->cell_connecting)
            listener->cell_connecting(op, cell, instance);
    }
}

/* listener.h: what the fleet tells the folders after it. */
#pragma once

#include "operator/core/core.h"
#include "tenants.h"

/* Any member may be NULL. These can fire in the middle of a commit. */
typedef struct {
    void (*tenant_added)(VrOperator *op, VrTenant *tenant);
    /* Its team has been deleted. The last listener hears first, so a run's job ends before the run does. */
    void (*tenant_leaving)(VrOperator *op, VrTenant *tenant);
    /* Frees what tenant_added made. When the operator closes, the listener's own state has gone by then. */
    void (*tenant_freed)(VrTenant *tenant);
    /* Nothing may go on running on the node, or on the cell. */
    void (*node_lost)(VrOperator *op, const VrFleetNode *node, const char *reason);
    void (*cell_lost)(VrOperator *op, const char *cell, const char *reason);
    /* The process @instance is about to serve the cell. */
    void (*cell_connecting)(VrOperator *op, const char *cell, const char *instance);
} VrFleetListener;

/* From a reconciler's open. Borrows @listener. */
void vr_fleet_listen(VrOperator *op, const VrFleetListener *listener);

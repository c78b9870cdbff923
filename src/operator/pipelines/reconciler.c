#include "pipelines_private.h"

static void on_tenant_added(VrOperator *op, VrTenant *tenant)
{
    tenant->pipelines = g_new0(VrTenantPipelines, 1);
}

static void on_tenant_freed(VrTenant *tenant)
{
    g_list_free(tenant->pipelines->running);
    g_queue_clear(&tenant->pipelines->returning);
    g_list_free(tenant->pipelines->lockers);
    g_free(tenant->pipelines);
}

static void open_pipelines(VrOperator *op)
{
    static const VrFleetListener listener = {.tenant_added = on_tenant_added,
                                             .tenant_freed = on_tenant_freed};
    vr_fleet_listen(op, &listener);
}

const VrReconciler vr_pipelines_reconciler = {
    .open = open_pipelines,
};

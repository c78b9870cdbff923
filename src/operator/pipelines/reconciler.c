#include "pipelines_private.h"

bool vr_pipelines_are_running(const VrTenant *tenant)
{
    return tenant->pipelines->running != NULL;
}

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
    static const VrRunObserver observer = {.finished = vr_downstream_follow,
                                           .loaded = vr_step_requests_resume,
                                           .scheduling = vr_places_return,
                                           .scheduled = vr_places_resume};
    vr_fleet_listen(op, &listener);
    vr_runs_observe(op, &observer);
    vr_runs_add_kind(op, &vr_run_kind_pipeline);
}

const VrReconciler vr_pipelines_reconciler = {
    .open = open_pipelines,
};

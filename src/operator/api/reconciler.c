#include "api_private.h"
#include "operator/jobs/jobs.h"

static void open_api(VrOperator *op)
{
    op->api = g_new(VrOperatorApi, 1);
    *op->api = (VrOperatorApi){.router = vr_router_new(), .events = vr_events_new(op)};
    static const VrRunObserver observer = {.changed = vr_events_touch_run, .log_grew = vr_events_touch_log};
    vr_audit_listen(op, vr_events_touch_audit);
    vr_runs_observe(op, &observer);
    vr_deliveries_listen(op, vr_events_touch_deliveries);
}

static void close_api(VrOperator *op)
{
    vr_events_free(op->api->events);
    vr_router_free(op->api->router);
    g_free(op->api);
}

const VrReconciler vr_api_reconciler = {
    .open = open_api,
    .committed = vr_events_touch_object,
    .tick = vr_events_tick,
    .close = close_api,
};

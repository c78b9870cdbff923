#include "places.h"

#include "operator/jobs/jobs.h"
#include "operator/runs/runs_private.h"
#include "pipeline.h"
#include "pipelines_private.h"
#include "step_requests.h"
#include "varroa/base/text.h"

bool vr_pipeline_is_idle(const VrRun *run)
{
    return vr_json_bool(run->notes, "idle");
}

static bool needs_place(const VrStepRequest *step_request)
{
    return step_request->kind == &vr_step_request_node || step_request->kind == &vr_step_request_build;
}

/* It has a node or a downstream build, or has asked for one. */
static bool uses_place(const VrRun *run)
{
    const VrStepRequest *step_request;
    vr_table_foreach (run->step_requests, step_request) {
        if (needs_place(step_request) && !step_request->answered &&
            !vr_json_bool(step_request->record, "served"))
            return true;
    }
    return false;
}

void vr_place_restore(VrRun *run)
{
    if (!vr_pipeline_is_idle(run))
        return;
    run->tenant->runs->running -= vr_demand_is_capped(&run->demand);
    run->tenant->runs->idle++;
    run->tenant->changed = true;
    vr_node_give_back(&run->tenant->home.view);
}

void vr_place_give_up(VrRun *run)
{
    if (vr_pipeline_is_idle(run) || uses_place(run))
        return;
    vr_json_put(run->notes, "idle", json_true());
    vr_step_requests_save_notes(run);
    vr_place_restore(run);
}

void vr_place_take(VrRun *run)
{
    if (!vr_pipeline_is_idle(run))
        return;
    json_object_del(run->notes, "idle");
    vr_step_requests_save_notes(run);
    run->tenant->runs->running += vr_demand_is_capped(&run->demand);
    run->tenant->runs->idle--;
    vr_node_take(&run->tenant->home.view);
}

static bool is_at_cap(const VrRun *run)
{
    return vr_demand_is_capped(&run->demand) &&
           run->tenant->runs->running >= vr_tenant_cap(run->op, run->tenant);
}

/* Whether a run that keeps a place waits for a lock of @run's, itself or through others. That place would
 * never come free, so @run must go on without waiting for one. */
static bool holds_up_a_place(const VrRun *run, GHashTable *seen)
{
    if (!g_hash_table_add(seen, (void *)run))
        return false;
    g_autoptr(GPtrArray) waiters = vr_locks_waiting_for(run);
    for (guint i = 0; i < waiters->len; i++) {
        const VrRun *waiter = waiters->pdata[i];
        if (waiter->demand.nested || (!vr_pipeline_is_idle(waiter) && uses_place(waiter)) ||
            holds_up_a_place(waiter, seen))
            return true;
    }
    return false;
}

static bool may_return(const VrRun *run)
{
    if (!is_at_cap(run) && vr_home_has_room(&run->tenant->home.view, run->demand.nested))
        return true;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    return holds_up_a_place(run, seen);
}

bool vr_place_admit(VrStepRequest *step_request)
{
    VrRun *run = step_request->pipeline;
    if (!needs_place(step_request) || !vr_pipeline_is_idle(run))
        return true;
    if (may_return(run)) {
        vr_place_take(run);
        return true;
    }
    step_request->put_off = true;
    g_queue_push_tail(&run->tenant->pipelines->returning, step_request);
    return false;
}

void vr_place_forget(VrStepRequest *step_request)
{
    if (step_request->put_off)
        g_queue_remove(&step_request->pipeline->tenant->pipelines->returning, step_request);
    step_request->put_off = false;
}

VrWaitReason vr_place_explain(const VrStepRequest *step_request)
{
    const VrRun *run = step_request->pipeline;
    VrWaitReason reason =
        vr_pipeline_limit_reason(run, is_at_cap(run) ? vr_tenant_cap(run->op, run->tenant) : 0);
    reason.phase = "queue";
    return reason;
}

void vr_places_return(VrTenant *tenant)
{
    for (const GList *entry = tenant->pipelines->returning.head; entry; entry = entry->next) {
        VrRun *run = ((VrStepRequest *)entry->data)->pipeline;
        if (vr_pipeline_is_idle(run) && may_return(run))
            vr_place_take(run);
    }
}

static VrStepRequest *next_with_place(const VrTenant *tenant)
{
    for (const GList *entry = tenant->pipelines->returning.head; entry; entry = entry->next) {
        if (!vr_pipeline_is_idle(((VrStepRequest *)entry->data)->pipeline))
            return entry->data;
    }
    return NULL;
}

void vr_places_resume(VrOperator *op)
{
    VrTenant *tenant;
    vr_table_foreach (vr_fleet_tenants(op), tenant) {
        for (VrStepRequest *step_request; (step_request = next_with_place(tenant));) {
            vr_place_forget(step_request);
            vr_step_request_begin(step_request);
        }
    }
}

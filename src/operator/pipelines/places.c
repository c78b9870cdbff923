#include "places.h"

#include "pipelines_private.h"
#include "varroa/base/text.h"

bool vr_place_is_given_up(const VrRun *run)
{
    return run->pipeline && run->pipeline->notes.is_idle;
}

static bool needs_place(const VrStepRequest *step_request)
{
    return step_request->kind == &vr_step_request_node || step_request->kind == &vr_step_request_build;
}

/* It has a node or a downstream build, or has asked for one. */
static bool uses_place(const VrRun *run)
{
    const VrStepRequest *step_request;
    vr_table_foreach (run->pipeline->step_requests, step_request) {
        if (needs_place(step_request) && !step_request->answered &&
            !vr_json_bool(step_request->record, "served"))
            return true;
    }
    return false;
}

static void set_idle(VrRun *run, bool is_idle)
{
    run->pipeline->notes.is_idle = is_idle;
    vr_notes_save(run);
    vr_run_set_idle(run, is_idle);
}

void vr_place_give_up(VrRun *run)
{
    if (!vr_place_is_given_up(run) && !uses_place(run))
        set_idle(run, true);
}

void vr_place_take(VrRun *run)
{
    if (vr_place_is_given_up(run))
        set_idle(run, false);
}

static bool is_at_cap(const VrRun *run)
{
    return vr_demand_is_capped(&run->demand) &&
           vr_runs_count_capped(run->tenant) >= vr_tenant_cap(run->op, run->tenant);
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
        if (waiter->demand.nested || (!vr_place_is_given_up(waiter) && uses_place(waiter)) ||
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
    VrRun *run = step_request->run;
    if (!needs_place(step_request) || !vr_place_is_given_up(run))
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
        g_queue_remove(&step_request->run->tenant->pipelines->returning, step_request);
    step_request->put_off = false;
}

VrWaitReason vr_place_explain_limit(const VrRun *run, unsigned reached_cap)
{
    if (reached_cap > 0)
        return vr_wait_at_cap(run->demand.team, reached_cap);
    return (VrWaitReason){"TeamCap",
                          g_strdup_printf("team %s is at the limit of %u running pipelines", run->demand.team,
                                          run->tenant->home.view.executors),
                          g_strdup("wait, or cancel some; to see them: varroactl queue")};
}

VrWaitReason vr_place_explain(const VrStepRequest *step_request)
{
    const VrRun *run = step_request->run;
    VrWaitReason reason =
        vr_place_explain_limit(run, is_at_cap(run) ? vr_tenant_cap(run->op, run->tenant) : 0);
    reason.phase = "queue";
    return reason;
}

void vr_places_return(VrTenant *tenant)
{
    for (const GList *entry = tenant->pipelines->returning.head; entry; entry = entry->next) {
        VrRun *run = ((VrStepRequest *)entry->data)->run;
        if (vr_place_is_given_up(run) && may_return(run))
            vr_place_take(run);
    }
}

static VrStepRequest *next_with_place(const VrTenant *tenant)
{
    for (const GList *entry = tenant->pipelines->returning.head; entry; entry = entry->next) {
        if (!vr_place_is_given_up(((VrStepRequest *)entry->data)->run))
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

/* What an unfinished run is doing, in words. */
#include "operator/pipelines/pipelines.h"
#include "runs_private.h"

static VrWaitReason explain_queued(const VrRun *run, bool advise)
{
    unsigned cap = vr_tenant_cap(run->op, run->tenant);
    unsigned reached_cap = run->tenant->runs->running >= cap && vr_demand_is_capped(&run->demand) ? cap : 0;
    VrWaitReason reason = run->demand.kind == VR_DEMAND_PIPELINE
                              ? vr_pipeline_wait_reason(run, reached_cap)
                              : vr_wait_reason(&run->demand, run->tenant->nodes, reached_cap, advise);
    reason.phase = "queue";
    return reason;
}

VrWaitReason vr_run_explain(const VrRun *run, bool advise)
{
    if (!run->node)
        return explain_queued(run, advise);
    const char *cancelled = vr_json_str(run->document, "cancelReason");
    const char *place = run->step_requests ? run->node->cell : vr_run_node_name(run);
    if (cancelled && run->step_requests)
        return (VrWaitReason){"Cancelling", g_strdup_printf("it was %s, and is cleaning up", cancelled)};
    if (cancelled)
        return (VrWaitReason){
            "Cancelling",
            g_strdup_printf("it was %s, and its processes on %s are being stopped", cancelled, place)};
    if ((run->node->view.online && run->phase) || vr_json_at(run->phase, "nextStep"))
        return (VrWaitReason){
            vr_json_text(run->phase, "code"), g_strdup(vr_json_text(run->phase, "message")),
            g_strdup(vr_json_str(run->phase, "nextStep"))
                ?: g_strdup_printf("wait; for its progress: varroactl logs %s -f", vr_run_whole(run)->id),
            vr_json_str(run->phase, "phase")};
    if (!run->node->view.online)
        return (VrWaitReason){"Reconnecting",
                              g_strdup_printf("it is on %s, which is out of reach: %s", place,
                                              run->node->view.offline_cause ?: "its cell is reconnecting"),
                              g_strdup("bring the machine back soon, and the build carries on")};
    return run->step_requests ? vr_pipeline_explain(run, advise)
                              : (VrWaitReason){"Running", g_strdup_printf("it is running on %s", place)};
}

json_t *vr_run_view(const VrRun *run)
{
    json_t *view = json_copy(run->document);
    if (run->step_request)
        json_object_set(view, "id", json_object_get(vr_run_whole(run)->document, "id"));
    if (run->step_requests) {
        vr_pipeline_add_to_view(run, view);
    } else if (run->tenant && !run->node) {
        g_auto(VrWaitReason) reason = explain_queued(run, false);
        vr_json_put_str(view, "reason", reason.message);
    } else if (run->phase) {
        vr_json_put_str(view, "reason", vr_json_text(run->phase, "message"));
    }
    return view;
}

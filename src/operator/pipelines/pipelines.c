#include "pipeline.h"

#include "baseline.h"
#include "forks.h"
#include "operator/jobs/jobs.h"
#include "pipelines_private.h"
#include "places.h"
#include "step_requests.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"
#include "varroa/store/ledger.h"

void vr_pipeline_begin(VrRun *run)
{
    vr_step_requests_open(run);
    vr_json_put(run->notes, "history", vr_pipeline_history(run));
    vr_baseline_choose(run);
    if (run->job && !vr_json_at(run->document, "startedAt"))
        vr_job_begin(run);
    run->tenant->pipelines->running = g_list_prepend(run->tenant->pipelines->running, run);
}

void vr_pipeline_end(VrRun *run, const char *result)
{
    vr_place_take(run);
    vr_step_requests_close(run);
    run->tenant->pipelines->running = g_list_remove(run->tenant->pipelines->running, run);
    const json_t *stages = json_object_get(run->document, "stages");
    for (size_t i = 0; i < json_array_size(stages); i++) {
        if (!vr_json_str(json_array_get(stages, i), "result"))
            vr_json_put_str(json_array_get(stages, i), "result", result);
    }
}

static bool has_clouds(const VrTenant *tenant)
{
    for (guint i = 0; i < tenant->nodes->len; i++) {
        if (((const VrFleetNode *)tenant->nodes->pdata[i])->cloud)
            return true;
    }
    return false;
}

/* The names of those that it holds. */
static json_t *nodes_of(const VrRun *run)
{
    json_t *nodes = json_array();
    const VrStepRequest *step_request;
    vr_table_foreach (run->step_requests, step_request) {
        const char *name = vr_json_str(step_request->record, "part.document.node");
        if (name && !vr_json_contains(nodes, name))
            json_array_append_new(nodes, json_string(name));
    }
    return nodes;
}

void vr_pipeline_describe(const VrRun *run, json_t *entry)
{
    const char *job = vr_json_text(run->document, "job"), *root = run->op->public_url;
    g_autofree char *full_name = g_strconcat(run->demand.team, "/", job, NULL);
    g_autofree char *url = root ? g_strconcat(root, "/runs/", run->id, "/", NULL) : NULL;
    json_t *variables = json_object_get(entry, "variables");
    json_object_del(variables, "NODE_NAME");
    if (root)
        json_object_update_missing_new(variables, json_pack("{ss+}", "JENKINS_URL", root, "/"));
    vr_json_put(entry, "timeoutIsDefault", json_boolean(!vr_json_at(run->request, "timeout")));
    if (run->resumed)
        vr_json_put(entry, "resume.nodes", nodes_of(run));
    vr_json_put_str(entry, "cancelResult", run->superseded ? "NOT_BUILT" : NULL);
    json_object_set_new(
        entry, "pipeline",
        json_pack("{sO sO* so sO ss sI ss sO sO* sb sb}", "file", json_object_get(run->document, "file"),
                  "text", json_object_get(run->request, "script"), "params",
                  json_incref(json_object_get(run->request, "params")) ?: json_object(), "environment",
                  variables, "job", full_name, "number", (json_int_t)run->number, "url", url ?: "", "user",
                  json_object_get(run->document, "submittedBy"), "history",
                  json_object_get(run->notes, "history"), "hasSource",
                  vr_json_at(entry, "repositories") || vr_json_at(entry, "upload"), "hasClouds",
                  has_clouds(run->tenant)));
    json_object_del(entry, "variables");
    vr_json_put(entry, "pipeline.uploadHead", json_incref(json_object_get(run->request, "uploadHead")));
    vr_json_put_str(entry, "pipeline.sourceCredential", vr_json_str(run->request, "repoCredential"));
    vr_json_put(entry, "pipeline.libraries", vr_libraries_implicit(run->op, run->tenant));
    vr_baseline_describe(run, entry);
    vr_fork_describe(run, entry);
    if (run->job)
        vr_job_describe(run, entry);
}

/* Each report repeats it, so only a change counts: else it would undo a "varroactl keep". */
static void take_keep_log(VrRun *run, json_t *keep_log)
{
    if (!json_is_boolean(keep_log) || json_equal(keep_log, json_object_get(run->notes, "keepLog")))
        return;
    json_object_set(run->notes, "keepLog", keep_log);
    vr_step_requests_save_notes(run);
    vr_run_keep(run, json_is_true(keep_log));
}

void vr_pipeline_take_progress(VrRun *run, const json_t *progress)
{
    take_keep_log(run, json_object_get(progress, "keepLog"));
    if (json_is_array(json_object_get(progress, "stages")))
        json_object_set(run->document, "stages", json_object_get(progress, "stages"));
    vr_json_put_str(run->document, "displayName", vr_json_str(progress, "displayName"));
    vr_json_put_str(run->document, "description", vr_json_str(progress, "description"));
    if (json_is_object(json_object_get(progress, "parameters")))
        json_object_set(run->document, "parameters", json_object_get(progress, "parameters"));
    vr_run_save(run);
}

VrWaitReason vr_pipeline_wait_reason(const VrRun *run, unsigned reached_cap)
{
    const VrFleetNode *home = &run->tenant->home;
    if (run->demand.held)
        return vr_job_wait_reason(run);
    if (home->cell && !vr_cell_state(run->op, home->cell)->engine->has_process)
        return (VrWaitReason){"Offline",
                              g_strdup_printf("the team's cell %s runs only Jenkins' own builds", home->cell),
                              g_strdup("cancel it, or have an admin move the team to an embedded cell")};
    if (!home->view.online)
        return (VrWaitReason){
            "Offline",
            home->cell ? g_strdup_printf("the team's cell %s is offline", home->cell)
                       : g_strdup("the team is on no cell"),
            g_strdup_printf("tell an admin; for its state: varroactl describe team %s", run->demand.team)};
    return vr_pipeline_limit_reason(run, reached_cap);
}

VrWaitReason vr_pipeline_limit_reason(const VrRun *run, unsigned reached_cap)
{
    if (reached_cap > 0)
        return vr_wait_at_cap(run->demand.team, reached_cap);
    return (VrWaitReason){"TeamCap",
                          g_strdup_printf("team %s is at the limit of %u running pipelines", run->demand.team,
                                          run->tenant->home.view.executors),
                          g_strdup("wait, or cancel some; to see them: varroactl queue")};
}

/* Of several, the one that was asked for first in its branch, so that the answer does not flicker. */
static VrWaitReason first_wait(const VrRun *run, bool advise)
{
    const VrStepRequest *step_request, *first = NULL;
    vr_table_foreach (run->step_requests, step_request) {
        if (first && g_strcmp0(first->id, step_request->id) < 0)
            continue;
        g_auto(VrWaitReason) reason = vr_step_request_explain(step_request, false);
        first = reason.code ? step_request : first;
    }
    return first ? vr_step_request_explain(first, advise) : (VrWaitReason){0};
}

VrWaitReason vr_pipeline_explain(const VrRun *run, bool advise)
{
    VrWaitReason reason = first_wait(run, advise);
    if (reason.code)
        return reason;
    json_auto_t *nodes = nodes_of(run);
    g_autofree char *names = vr_json_join(nodes, ", ");
    return (VrWaitReason){"Running", *names ? g_strdup_printf("it is running on %.1000s", names)
                                            : g_strdup("it is running, and needs no node at present")};
}

void vr_pipeline_add_to_view(const VrRun *run, json_t *view)
{
    g_auto(VrWaitReason) reason = first_wait(run, false);
    json_auto_t *inputs = vr_inputs_list(run);
    vr_json_put_str(view, "reason", reason.message ?: vr_json_text(run->phase, "message"));
    if (json_array_size(inputs) > 0)
        json_object_set(view, "inputs", inputs);
    const VrStepRequest *step_request;
    vr_table_foreach (run->step_requests, step_request) {
        if (step_request->allocation)
            vr_allocation_add_delay(step_request->allocation, view);
    }
}

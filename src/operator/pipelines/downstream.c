#include <string.h>

#include "operator/core/core.h"
#include "operator/fleet/fleet.h"
#include "operator/jobs/jobs.h"
#include "operator/runs/runs.h"
#include "step_requests.h"
#include "varroa/base/text.h"
#include "varroa/model/repository.h"
#include "varroa/store/ledger.h"

#define MAX_DEPTH 8
#define MAX_STARTS_PER_RUN 200

/* NAME or NAME/REF, which a Jenkinsfile may have written as a path: "../NAME/a%2Fb" or "/TEAM/NAME". */
static GStrv split_name(const VrOperator *op, const VrTenant *tenant, const char *written)
{
    g_autofree char *plain = g_uri_unescape_string(written, NULL);
    const char *name = plain && g_utf8_validate(plain, -1, NULL) ? plain : written;
    name += strspn(name, " ./");
    size_t length = strlen(tenant->name);
    if (g_str_has_prefix(name, tenant->name) && name[length] == '/' &&
        (*written == '/' || !vr_pipeline_find(op, tenant, tenant->name, NULL)))
        name += length + 1;
    return g_strsplit(*name ? name : ".", "/", 2);
}

const json_t *vr_downstream_pipeline(const VrOperator *op, const VrTenant *tenant, const char *written)
{
    g_auto(GStrv) allocations = split_name(op, tenant, written);
    return vr_pipeline_find(op, tenant, allocations[0], NULL);
}

static const json_t *aim(const VrRun *upstream, const char *written, json_t *trigger, GError **error)
{
    g_auto(GStrv) allocations = split_name(upstream->op, upstream->tenant, written);
    const json_t *pipeline = vr_pipeline_find(upstream->op, upstream->tenant, allocations[0], error);
    if (!pipeline || !allocations[1])
        return pipeline;
    if (!vr_json_at(pipeline, "spec.source") || !vr_check_git_ref(allocations[1], NULL)) {
        vr_fail(error, VR_ERROR_NOT_FOUND, "the Pipeline \"%s\" has no branch \"%.255s\"", allocations[0],
                allocations[1]);
        return NULL;
    }
    if (!vr_trigger_set_ref(upstream->tenant, pipeline, allocations[1], trigger))
        vr_json_put(trigger, "ref", json_sprintf("refs/heads/%s", allocations[1]));
    return pipeline;
}

static json_t *order_after(const VrRun *upstream, GError **error)
{
    int64_t depth = vr_json_int(upstream->request, "order.depth") + 1;
    if (depth > MAX_DEPTH) {
        vr_fail(error, VR_ERROR_FORBIDDEN, "builds may start one another at most %d deep; look for a loop",
                MAX_DEPTH);
        return NULL;
    }
    return json_pack(
        "{ss so ss sI sI}", "cause", "Upstream", "user",
        json_sprintf("%s #%" G_GINT64_FORMAT, vr_json_text(upstream->document, "job"), upstream->number),
        "upstream", upstream->id, "depth", (json_int_t)depth, "priority", (json_int_t)upstream->priority);
}

/* The run that waits for @run, if there is one. */
static VrRun *waiter_of(const VrRun *run)
{
    VrRun *upstream =
        run->demand.nested ? vr_run_find(run->op, vr_json_text(run->document, "upstream")) : NULL;
    return upstream && upstream->step_requests ? upstream : NULL;
}

static bool check_deadlock(const VrRun *upstream, const json_t *pipeline, const json_t *trigger,
                           GError **error)
{
    const VrJob *job = vr_job_find(upstream->tenant, pipeline, vr_json_str(trigger, "ref"));
    for (const VrRun *run = upstream; run && job && vr_json_at(job->record, "properties.concurrency");
         run = waiter_of(run)) {
        if (run->job == job)
            return vr_fail(error, VR_ERROR_CONFLICT,
                           "%s allows no concurrent builds, so it would wait for itself; pass wait: false",
                           vr_json_text(job->record, "name"));
    }
    return true;
}

static void answer(VrStepRequest *step_request, const json_t *run)
{
    vr_step_request_answer(
        step_request,
        json_pack("{sO sO sO so ss* ss* ss*}", "id", json_object_get(run, "id"), "job",
                  json_object_get(run, "job"), "number", json_object_get(run, "number"), "url",
                  json_sprintf("%s/runs/%s/", step_request->pipeline->op->link_url, vr_json_text(run, "id")),
                  "result", vr_json_str(run, "result"), "displayName", vr_json_str(run, "displayName"),
                  "description", vr_json_str(run, "description")));
}

static VrRun *started_by(const VrStepRequest *step_request)
{
    return vr_run_find(step_request->pipeline->op, vr_json_text(step_request->record, "run"));
}

/* In a new operator process. */
static bool rejoin(VrStepRequest *step_request, GError **error)
{
    const VrRun *run = started_by(step_request);
    json_auto_t *row = run ? NULL
                           : vr_ledger_find_run(step_request->pipeline->op->store,
                                                vr_json_text(step_request->record, "run"), error);
    if (row || (run && !run->tenant))
        answer(step_request, run ? run->document : json_object_get(row, "run"));
    return run || row;
}

static bool begin(VrStepRequest *step_request, GError **error)
{
    const VrRun *upstream = step_request->pipeline;
    bool waits = vr_json_bool(step_request->request, "wait");
    int64_t count = vr_json_int(upstream->notes, "builds") + 1;
    if (vr_json_at(step_request->record, "run"))
        return rejoin(step_request, error);
    if (count > MAX_STARTS_PER_RUN)
        return vr_fail(error, VR_ERROR_FORBIDDEN, "a run starts at most %d others", MAX_STARTS_PER_RUN);
    json_auto_t *trigger = order_after(upstream, error);
    const json_t *pipeline =
        trigger ? aim(upstream, vr_json_text(step_request->request, "job"), trigger, error) : NULL;
    if (!pipeline || (waits && !check_deadlock(upstream, pipeline, trigger, error)))
        return false;
    vr_json_put(trigger, "params", json_incref(json_object_get(step_request->request, "params")));
    vr_json_put(trigger, "quietSeconds", json_incref(json_object_get(step_request->request, "quietSeconds")));
    vr_json_put(trigger, "masks", json_incref(json_object_get(step_request->request, "masks")));
    vr_json_put_str(trigger, "ask", waits ? step_request->id : NULL);
    const VrRun *run = vr_trigger_fire(upstream->op, upstream->tenant, pipeline, trigger, error);
    if (!run)
        return false;
    vr_json_put(upstream->notes, "builds", json_integer(count));
    vr_json_put_str(step_request->record, "run", run->id);
    vr_step_request_save(step_request);
    if (waits)
        vr_step_request_note_wait(step_request);
    else
        answer(step_request, run->document);
    return true;
}

static void drop(VrStepRequest *step_request)
{
    VrRun *run = step_request->answered ? NULL : started_by(step_request);
    step_request->answered = true;
    if (run && run->tenant)
        vr_run_cancel(run, "the build that waited for it");
}

static VrWaitReason explain(const VrStepRequest *step_request, bool advise)
{
    const VrRun *run = step_request->answered ? NULL : started_by(step_request);
    if (!run)
        return (VrWaitReason){0};
    return (VrWaitReason){"Downstream",
                          g_strdup_printf("it has started %s #%" G_GINT64_FORMAT ", and needs the result",
                                          vr_json_text(run->document, "job"), run->number),
                          g_strdup_printf("wait, or see what that run is doing: varroactl why %s", run->id),
                          "build"};
}

const VrStepRequestKind vr_step_request_build = {"build", begin, drop, explain};

static bool follows(const VrJob *job, const VrRun *finished)
{
    static const char *const thresholds[][2] = {
        {"SUCCESS", "SUCCESS"},
        {"UNSTABLE", "SUCCESS UNSTABLE"},
        {"FAILURE", "SUCCESS UNSTABLE FAILURE"},
        {"NOT_BUILT", "SUCCESS UNSTABLE FAILURE NOT_BUILT"},
        {"ABORTED", "SUCCESS UNSTABLE FAILURE NOT_BUILT ABORTED"},
    };
    const json_t *names = vr_json_at(job->record, "properties.upstream.jobs");
    bool good_enough = false;
    for (size_t i = 0; names && i < G_N_ELEMENTS(thresholds); i++)
        good_enough |= vr_str_equal(vr_json_str(job->record, "properties.upstream.threshold") ?: "SUCCESS",
                                    thresholds[i][0]) &&
                       strstr(thresholds[i][1], vr_json_text(finished->document, "result"));
    for (size_t i = 0; good_enough && vr_job_follows_branch(job) && i < json_array_size(names); i++) {
        json_auto_t *trigger = json_object();
        const json_t *pipeline =
            aim(finished, json_string_value(json_array_get(names, i)) ?: "", trigger, NULL);
        if (pipeline && vr_job_find(job->tenant, pipeline, vr_json_str(trigger, "ref")) == finished->job)
            return true;
    }
    return false;
}

void vr_downstream_follow(const VrRun *finished)
{
    const VrRun *upstream = waiter_of(finished);
    VrStepRequest *step_request =
        upstream ? g_hash_table_lookup(upstream->step_requests, vr_json_text(finished->request, "order.ask"))
                 : NULL;
    if (step_request && !step_request->answered)
        answer(step_request, finished->document);

    g_autoptr(GPtrArray) jobs = vr_jobs_of(finished->tenant, NULL);
    for (guint i = 0; i < jobs->len; i++) {
        VrJob *job = jobs->pdata[i];
        const json_t *pipeline =
            job != finished->job && follows(job, finished) ? vr_job_pipeline(finished->op, job) : NULL;
        g_autoptr(GError) error = NULL;
        json_auto_t *trigger =
            pipeline && !vr_json_bool(pipeline, "spec.paused") ? order_after(finished, &error) : NULL;
        if (trigger) {
            vr_json_put_str(trigger, "ref", vr_json_str(job->record, "ref"));
            vr_trigger_fire(finished->op, job->tenant, pipeline, trigger, &error);
        }
        if (trigger || error)
            vr_trigger_note_outcome(job, "upstream", error);
    }
}

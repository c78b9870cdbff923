#include "job.h"

#include <string.h>

#include "jobs_private.h"
#include "listings.h"
#include "operator/auth/auth.h"
#include "triggers.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "workspaces.h"

#define RECORD_KIND "Job"
#define MAX_JOBS_PER_TEAM 10000 /* past this, the one that has been idle longest is forgotten */

void vr_job_stop_polling(VrJob *job)
{
    g_clear_pointer(&job->poll, vr_ref_listing_cancel);
    g_clear_pointer(&job->watched_poll, vr_watched_poll_cancel);
}

void vr_job_free(void *data)
{
    g_autofree VrJob *job = data;
    vr_job_stop_polling(job);
    json_decref(job->record);
    g_queue_clear(&job->runs);
}

/* Steals @record. */
static VrJob *add(VrOperator *op, VrTenant *tenant, json_t *record)
{
    VrJob *job = g_new(VrJob, 1);
    *job = (VrJob){.op = op, .tenant = tenant, .record = record};
    g_hash_table_insert(tenant->jobs->by_key, g_strdup(vr_json_text(record, "key")), job);
    return job;
}

bool vr_jobs_load(VrOperator *op, GError **error)
{
    json_auto_t *records = vr_store_load(op->store, RECORD_KIND, error);
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        VrTenant *tenant = vr_fleet_tenant_with_uid(op, vr_json_text(record, "teamUid"));
        if (tenant)
            add(op, tenant, json_incref(record));
    }
    return records != NULL;
}

static void store(VrOperator *op, const VrJob *job, const json_t *record)
{
    g_autofree char *key = g_strconcat(job->tenant->uid, " ", vr_json_text(job->record, "key"), NULL);
    vr_store_put(op->store, RECORD_KIND, key, record, false);
}

void vr_job_save(VrOperator *op, VrJob *job)
{
    if (!job->forgotten)
        store(op, job, job->record);
}

bool vr_job_is_primary(const VrJob *job)
{
    return !vr_json_at(job->record, "ref");
}

/* A branch that has since become the primary job's leaves its triggers to that. */
bool vr_job_follows_branch(const VrJob *job)
{
    const char *ref = vr_json_str(job->record, "ref");
    return !ref || (g_str_has_prefix(ref, "refs/heads/") &&
                    !vr_pipeline_ref_is_primary(vr_job_pipeline(job->op, job), ref));
}

const json_t *vr_job_pipeline(const VrOperator *op, const VrJob *job)
{
    return vr_pipeline_find(op, job->tenant, vr_json_text(job->record, "pipeline"), NULL);
}

GPtrArray *vr_jobs_of(const VrTenant *tenant, const char *pipeline)
{
    GPtrArray *jobs = g_ptr_array_new();
    VrJob *job;
    vr_table_foreach (tenant->jobs->by_key, job) {
        if (!job->forgotten && (!pipeline || vr_str_equal(pipeline, vr_json_str(job->record, "pipeline"))))
            g_ptr_array_add(jobs, job);
    }
    return jobs;
}

VrJob *vr_job_find(const VrTenant *tenant, const json_t *pipeline, const char *ref)
{
    json_auto_t *names = vr_pipeline_job_names(tenant->name, pipeline, ref);
    VrJob *job = g_hash_table_lookup(tenant->jobs->by_key, vr_json_text(names, "key"));
    return job && !job->forgotten ? job : NULL;
}

static void make_room(VrOperator *op, VrTenant *tenant)
{
    VrJob *job, *idlest = NULL;
    if (g_hash_table_size(tenant->jobs->by_key) < MAX_JOBS_PER_TEAM)
        return;
    vr_table_foreach (tenant->jobs->by_key, job) {
        if (job->runs.length == 0 && !vr_job_is_primary(job) &&
            (!idlest || vr_json_int(job->record, "usedAt") < vr_json_int(idlest->record, "usedAt")))
            idlest = job;
    }
    if (idlest)
        vr_job_forget(op, idlest, NULL);
}

VrJob *vr_job_get(VrOperator *op, VrTenant *tenant, const json_t *pipeline, const char *ref)
{
    json_auto_t *record = vr_pipeline_job_names(tenant->name, pipeline, ref);
    VrJob *job = g_hash_table_lookup(tenant->jobs->by_key, vr_json_text(record, "key"));
    if (job && !job->forgotten)
        return job;
    json_object_update_new(record, json_pack("{ss ss ss*}", "teamUid", tenant->uid, "pipeline",
                                             vr_object_name(pipeline), "ref",
                                             vr_pipeline_ref_is_primary(pipeline, ref) ? NULL : ref));
    if (!job) {
        make_room(op, tenant);
        return add(op, tenant, json_incref(record));
    }
    json_decref(job->record);
    job->record = json_incref(record);
    job->forgotten = false;
    return job;
}

void vr_job_forget(VrOperator *op, VrJob *job, const char *reason)
{
    g_autoptr(GList) runs = g_list_copy(job->runs.head);
    for (const GList *entry = g_list_last(runs); entry; entry = entry->prev) {
        if (!((VrRun *)entry->data)->node)
            vr_run_finish(entry->data, "ABORTED", reason, -1);
    }
    store(op, job, NULL);
    vr_workspaces_announce_retirement(op, job->tenant, vr_json_text(job->record, "workspace"));
    job->forgotten = true;
    vr_job_stop_polling(job);
    if (job->runs.length == 0)
        g_hash_table_remove(job->tenant->jobs->by_key, vr_json_text(job->record, "key"));
}

/* --- Its runs. */

void vr_job_document(VrOperator *op, const VrTenant *tenant, const json_t *request, json_t *document)
{
    VrJob *job = g_hash_table_lookup(tenant->jobs->by_key, vr_json_text(request, "names.key"));
    const json_t *trigger = json_object_get(request, "order");
    const char *commit = vr_json_str(trigger, "commit");
    int64_t number = vr_next_build_number(op, tenant->uid, vr_json_text(job->record, "key"));
    bool awaits =
        vr_json_at(trigger, "change.fork") && !vr_str_equal(commit, vr_json_str(job->record, "approved"));
    json_object_update_new(document, json_pack("{sI sO sO sO s[] sO* sO* so*}", "number", (json_int_t)number,
                                               "pipeline", json_object_get(job->record, "pipeline"), "job",
                                               json_object_get(job->record, "name"), "cause",
                                               json_object_get(trigger, "cause"), "changes", "pullRequest",
                                               json_object_get(trigger, "change"), "upstream",
                                               json_object_get(trigger, "upstream"), "awaitsApproval",
                                               awaits ? json_true() : NULL));
    vr_json_put_str(document, "causeClass", vr_json_str(trigger, "causeClass"));
    if (commit && !vr_json_at(trigger, "retryOf"))
        json_object_update_new(job->record,
                               json_pack("{ss sI sO*}", "commit", commit, "commitRun", (json_int_t)number,
                                         "change", json_object_get(trigger, "change")));
    vr_json_put(job->record, "usedAt", json_integer(vr_wall_ms()));
    vr_job_save(op, job);
}

/* A run that outlived its job's record gets a blank one. */
void vr_job_admit(VrRun *run)
{
    run->job = g_hash_table_lookup(run->tenant->jobs->by_key, vr_json_text(run->request, "names.key"));
    if (!run->job) {
        run->job = add(run->op, run->tenant, json_deep_copy(json_object_get(run->request, "names")));
        run->job->forgotten = true;
    }
    g_queue_push_tail(&run->job->runs, run);
    vr_job_review(run->job);
}

static void note_built(const VrRun *run, const char *commit)
{
    json_t *record = run->job->record;
    if (!commit || vr_json_at(run->request, "order.retryOf") || run->number < vr_json_int(record, "builtRun"))
        return;
    json_object_update_new(record,
                           json_pack("{ss sI}", "built", commit, "builtRun", (json_int_t)run->number));
    if (run->number >= vr_json_int(record, "commitRun"))
        json_object_update_new(record,
                               json_pack("{ss sI}", "commit", commit, "commitRun", (json_int_t)run->number));
    vr_job_save(run->op, run->job);
}

void vr_job_begin(VrRun *run)
{
    vr_step_requests_save_notes(run);
    note_built(run, vr_json_str(run->request, "order.commit"));
    vr_statuses_post(run);
    vr_json_put(run->job->record, "startedAt", json_integer(vr_wall_ms()));
    vr_job_save(run->op, run->job);
    vr_job_review(run->job);
}

const char *vr_job_cause_class(const json_t *run)
{
    static const char *const causes[][2] = {{"Push", "BranchEventCause"},
                                            {"PullRequest", "BranchEventCause"},
                                            {"Cron", "TimerTriggerCause"},
                                            {"Poll", "SCMTriggerCause"},
                                            {"Upstream", "UpstreamCause"}};
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        if (vr_str_equal(causes[i][0], vr_json_str(run, "cause")))
            return vr_json_str(run, "causeClass") ?: causes[i][1];
    }
    return NULL;
}

/* NULL if it has none. A password's default is masked only once the pipeline has declared it. */
static json_t *saved_parameters(const VrJob *job)
{
    json_auto_t *saved = json_array();
    size_t index;
    const json_t *parameter;
    json_array_foreach (vr_json_at(job->record, "properties.parameters"), index, parameter) {
        if (!vr_str_equal(vr_json_str(parameter, "type"), "password"))
            json_array_append_new(saved, json_pack("{ss ss sO*}", "name", vr_json_text(parameter, "name"),
                                                   "type", vr_json_text(parameter, "type"), "default",
                                                   json_object_get(parameter, "default")));
    }
    return json_array_size(saved) ? json_incref(saved) : NULL;
}

void vr_job_describe(const VrRun *run, json_t *entry)
{
    json_t *start = json_object_get(entry, "pipeline");
    vr_json_put_str(start, "job", vr_json_str(run->request, "names.fullName"));
    vr_json_put_str(start, "jobKey", vr_json_str(run->request, "names.key"));
    vr_json_put_str(entry, "workspace", vr_json_str(run->request, "names.workspace"));
    vr_json_put(start, "savedParameters", saved_parameters(run->job));
    vr_json_put_str(start, "cause", vr_job_cause_class(run->document));
}

/* A cell may report one twice, if it restarts. */
static void add_library(json_t *document, json_t *library)
{
    if (!json_is_object(library))
        return;
    json_object_update_missing_new(document, json_pack("{s[]}", "libraries"));
    json_t *all = json_object_get(document, "libraries");
    size_t index = 0;
    while (index < json_array_size(all) &&
           !vr_str_equal(vr_json_str(json_array_get(all, index), "name"), vr_json_str(library, "name")))
        index++;
    json_array_remove(all, index);
    json_array_insert(all, index, library);
}

void vr_job_take_source(VrRun *run, const json_t *source)
{
    json_t *repositories = json_object_get(source, "repositories");
    const json_t *pipeline = run->job && !run->job->forgotten ? vr_job_pipeline(run->op, run->job) : NULL;
    add_library(run->document, json_object_get(source, "library"));
    vr_baseline_add_checkout(run, json_object_get(source, "fetched"));
    if (json_is_array(repositories))
        json_object_set(run->document, "repositories", repositories);
    if (repositories && !vr_json_at(run->document, "startDelay.checkoutMs"))
        vr_json_put(
            run->document, "startDelay.checkoutMs",
            json_integer(MAX(vr_wall_ms() - vr_time_parse(vr_json_str(run->document, "startedAt")), 0)));
    if (json_is_array(json_object_get(source, "changes")))
        json_object_set(run->document, "changes", json_object_get(source, "changes"));
    vr_run_save(run);
    if (pipeline && json_object_get(source, "checkout"))
        vr_watched_note(run, pipeline, json_object_get(source, "checkout"));
    if (!pipeline || !repositories)
        return;
    note_built(run, vr_json_str(json_array_get(repositories, 0), "commit"));
    if (!vr_json_at(run->request, "order.commit"))
        vr_statuses_post(run);
    if (vr_json_str(source, "defaultBranch"))
        vr_pipeline_set_status(run->op, pipeline, "defaultBranch",
                               json_string(vr_json_str(source, "defaultBranch")));
}

void vr_job_release(VrRun *run)
{
    VrJob *job = run->job;
    vr_statuses_post(run);
    g_queue_remove(&job->runs, run);
    vr_job_review(job);
    vr_watched_prune(run);
    vr_downstream_follow(run);
    run->job = NULL;
    if (job->forgotten && job->runs.length == 0)
        g_hash_table_remove(job->tenant->jobs->by_key, vr_json_text(job->record, "key"));
}

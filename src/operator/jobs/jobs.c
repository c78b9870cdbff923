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

VrJob *vr_job_add(VrOperator *op, VrTenant *tenant, json_t *record)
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
            vr_job_add(op, tenant, json_incref(record));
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
    return vr_definition_find(op, job->tenant, vr_json_text(job->record, "pipeline"), NULL);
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
        return vr_job_add(op, tenant, json_incref(record));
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
            vr_run_finish(entry->data, VR_RESULT_ABORTED, reason, -1);
    }
    store(op, job, NULL);
    vr_workspaces_announce_retirement(op, job->tenant, vr_json_text(job->record, "workspace"));
    vr_caches_forget(op, job->tenant->uid, vr_json_text(job->record, "key"));
    job->forgotten = true;
    vr_job_stop_polling(job);
    if (job->runs.length == 0)
        g_hash_table_remove(job->tenant->jobs->by_key, vr_json_text(job->record, "key"));
}

#include "cache_scopes.h"

#include "operator/jobs/jobs.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"

static void add_job(VrCacheScopes *scopes, const VrRun *run, const json_t *pipeline, const char *ref)
{
    json_auto_t *names = vr_pipeline_job_names(run->demand.team, pipeline, ref);
    scopes->scopes[scopes->count].is_protected = run->spec.is_protected;
    scopes->scopes[scopes->count++].job_key = g_strdup(vr_json_text(names, "key"));
}

VrCacheScopes vr_cache_scopes_of(const VrRun *run, const char *default_branch)
{
    VrCacheScopes scopes = {.count = 1};
    VrSavedCache *own = &scopes.scopes[0];
    if (!vr_run_is_pipeline(run->spec.request)) {
        own->repository = g_strdup(vr_json_str(json_array_get(run->spec.repositories, 0), "url"));
        return scopes;
    }
    /* Only the key of a Pipeline's job has a "/", so no name that is given to "run --job" meets one. */
    own->job_key = g_strdup(vr_run_job_key(run) ?: "");
    own->job = g_strdup(run->status.job);
    own->is_forks = vr_trigger_is_fork(&run->spec.trigger);
    own->is_protected = run->spec.is_protected;
    const json_t *pipeline = run->job ? vr_job_pipeline(run->op, run->job) : NULL;
    if (!pipeline)
        return scopes;
    if (default_branch &&
        (!own->is_forks || vr_str_equal(default_branch, vr_json_str(run->spec.trigger.change, "target")))) {
        g_autofree char *ref = g_strconcat("refs/heads/", default_branch, NULL);
        add_job(&scopes, run, pipeline, ref);
    }
    add_job(&scopes, run, pipeline, NULL);
    return scopes;
}

void vr_cache_scopes_clear(VrCacheScopes *scopes)
{
    for (size_t i = 0; i < scopes->count; i++)
        vr_members_clear(vr_saved_cache_members, &scopes->scopes[i]);
}

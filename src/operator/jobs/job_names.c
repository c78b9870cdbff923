/* Finding the job that a running pipeline names. */
#include "jobs_private.h"
#include "varroa/base/text.h"

static bool ends_with(const VrJob *job, const char *name)
{
    g_autofree char *suffix = g_strconcat("/", name, NULL);
    return g_str_has_suffix(vr_json_text(job->record, "fullName"), suffix);
}

const char *vr_job_key_named(const VrRun *run, const char *name)
{
    name += *name == '/';
    g_autofree char *in_team = g_strconcat(run->status.tenant, "/", name, NULL);
    const VrJob *job;
    vr_table_foreach (run->tenant->jobs->by_key, job) {
        const char *full = vr_json_text(job->record, "fullName");
        if (!g_ascii_strcasecmp(full, name) || !g_ascii_strcasecmp(full, in_team))
            return vr_json_text(job->record, "key");
    }
    return NULL;
}

const char *vr_job_key_of_branch(const VrRun *run, const char *branch)
{
    g_autofree char *ref = g_strconcat("refs/heads/", branch, NULL);
    const char *primary = vr_run_job_key(run);
    const VrJob *job;
    vr_table_foreach (run->tenant->jobs->by_key, job) {
        if (!run->job ||
            !vr_str_equal(vr_json_str(job->record, "pipeline"), vr_json_str(run->job->record, "pipeline")))
            continue;
        const char *own = vr_json_str(job->record, "ref");
        if (own ? vr_str_equal(own, ref) : ends_with(job, branch))
            return vr_json_text(job->record, "key");
        if (!own)
            primary = vr_json_text(job->record, "key");
    }
    return primary;
}

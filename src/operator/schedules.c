#include "listings.h"
#include "triggers.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/cron.h"

#define POLL_RETRY_MS (2 * VR_SECOND) /* while the cell is away or busy */

typedef struct {
    const char *name;
    const char *in_spec, *in_properties; /* where its text is; only the primary job follows the spec */
    bool polls;
} Schedule;

static const Schedule schedules[] = {
    {"cron", "spec.triggers.cron"},
    {"ownCron", NULL, "properties.cron"},
    {"poll", "spec.triggers.pollSCM", NULL, true},
    {"ownPoll", NULL, "properties.pollSCM", true},
};

static json_t *timer_of(const VrJob *job, const Schedule *schedule)
{
    return json_object_get(json_object_get(job->record, "timers"), schedule->name);
}

/* A minute at most, since the wall clock may be set meanwhile. */
static void wake_by(VrOperator *op, int64_t due)
{
    op->next_due = due && (!op->next_due || due < op->next_due) ? due : op->next_due;
    if (op->next_due)
        vr_timer_start(op->alarm, CLAMP(op->next_due - vr_wall_ms(), 0, VR_MINUTE));
}

static void wind(const VrJob *job, json_t *timer)
{
    g_autoptr(VrCron) cron =
        vr_cron_parse(vr_json_text(timer, "text"), vr_json_text(job->record, "fullName"), NULL);
    vr_json_put(timer, "due", json_integer(cron ? vr_cron_next(cron, vr_wall_ms()) : 0));
}

static const char *text_of(const json_t *pipeline, const VrJob *job, const Schedule *schedule)
{
    if (schedule->polls && !vr_json_at(pipeline, "spec.source"))
        return NULL;
    if (schedule->in_spec)
        return vr_job_is_primary(job) ? vr_json_str(pipeline, schedule->in_spec) : NULL;
    return vr_job_follows_branch(job) ? vr_json_str(job->record, schedule->in_properties) : NULL;
}

void vr_schedules_sync(VrOperator *op, VrJob *job)
{
    const json_t *pipeline = vr_job_pipeline(op, job);
    int64_t next_cron = 0;
    for (const Schedule *schedule = schedules; schedule < schedules + G_N_ELEMENTS(schedules); schedule++) {
        const char *text = text_of(pipeline, job, schedule);
        if (!vr_str_equal(text, vr_json_str(timer_of(job, schedule), "text"))) {
            g_autofree char *path = g_strconcat("timers.", schedule->name, NULL);
            vr_json_put(job->record, path, text ? json_pack("{ss}", "text", text) : NULL);
            if (text)
                wind(job, timer_of(job, schedule));
            vr_job_save(op, job);
        }
        int64_t due = vr_json_int(timer_of(job, schedule), "due");
        wake_by(op, due);
        next_cron = !schedule->polls && due && (!next_cron || due < next_cron) ? due : next_cron;
    }
    g_autofree char *shown = next_cron ? vr_time_format(next_cron) : NULL;
    if (pipeline && vr_job_is_primary(job))
        vr_pipeline_set_status(op, pipeline, "nextCronAt", shown ? json_string(shown) : NULL);
}

/* A slow job's timed builds do not pile up. */
static void build(VrOperator *op, VrJob *job, const json_t *pipeline)
{
    for (const GList *entry = job->runs.head; entry; entry = entry->next) {
        const VrRun *run = entry->data;
        if (!run->node && vr_str_equal(vr_json_str(run->document, "cause"), "Cron"))
            return;
    }
    g_autoptr(GError) error = NULL;
    json_auto_t *order = json_pack("{ss ss sO*}", "cause", "Cron", "user", "timer", "ref",
                                   json_object_get(job->record, "ref"));
    if (!vr_order_place(op, job->tenant, pipeline, order, &error))
        vr_log("operator", "cannot start %s on its schedule: %s", vr_json_text(job->record, "fullName"),
               error->message);
}

static void on_listed(void *data, VrTenant *tenant, const json_t *pipeline, json_t *found,
                      const GError *error)
{
    VrJob *job = data;
    job->poll = NULL;
    if (!error)
        json_decref(vr_poll_apply(job->op, tenant, pipeline, found, job->polls_all ? NULL : job));
    else if (pipeline)
        vr_pipeline_set_status(job->op, pipeline, "pollError", json_string(error->message));
}

/* False if it is to be tried again soon. */
static bool start_poll(VrOperator *op, VrJob *job, const json_t *pipeline, bool all)
{
    g_autoptr(GError) error = NULL;
    job->polls_all = all || (job->poll && job->polls_all);
    job->poll = job->poll ?: vr_ref_listing_start(op, job->tenant, pipeline, on_listed, job, &error);
    if (error && error->code != VR_ERROR_UNAVAILABLE)
        vr_pipeline_set_status(op, pipeline, "pollError", json_string(error->message));
    return !error || error->code != VR_ERROR_UNAVAILABLE;
}

static void fire_job(VrOperator *op, VrJob *job, int64_t now)
{
    bool fired = false, built = false;
    for (const Schedule *schedule = schedules; schedule < schedules + G_N_ELEMENTS(schedules); schedule++) {
        json_t *timer = timer_of(job, schedule);
        int64_t due = vr_json_int(timer, "due");
        const json_t *pipeline = due && due <= now ? vr_job_pipeline(op, job) : NULL;
        bool acts = pipeline && !vr_json_bool(pipeline, "spec.paused");
        if (acts && schedule->polls && !start_poll(op, job, pipeline, schedule->in_spec != NULL)) {
            wake_by(op, now + POLL_RETRY_MS);
            continue;
        }
        if (acts && !schedule->polls && !built)
            build(op, job, pipeline);
        built |= acts && !schedule->polls;
        if (pipeline)
            wind(job, timer);
        fired |= pipeline != NULL;
        wake_by(op, vr_json_int(timer, "due") > now ? vr_json_int(timer, "due") : 0);
    }
    if (fired) {
        vr_job_save(op, job);
        vr_schedules_sync(op, job);
    }
}

void vr_schedules_fire(void *data)
{
    VrOperator *op = data;
    int64_t now = vr_wall_ms();
    if (now < op->next_due || vr_store_stall(op->store)) {
        vr_timer_start(op->alarm, CLAMP(op->next_due - now, now < op->next_due ? 1 : VR_SECOND, VR_MINUTE));
        return;
    }
    op->next_due = 0;
    VrTenant *tenant;
    vr_table_foreach (op->tenants, tenant) {
        g_autoptr(GPtrArray) jobs = vr_jobs_of(tenant, NULL);
        for (guint i = 0; i < jobs->len; i++)
            fire_job(op, jobs->pdata[i], now);
    }
    vr_registry_commit(op);
}

void vr_schedules_close(VrOperator *op)
{
    const VrTenant *tenant;
    VrJob *job;
    vr_table_foreach (op->tenants, tenant) {
        vr_table_foreach (tenant->jobs, job)
            g_clear_pointer(&job->poll, vr_ref_listing_cancel);
    }
    vr_timer_free(op->alarm);
}

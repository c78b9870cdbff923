#include "retention.h"

#include "fleet.h"
#include "jobs.h"
#include "registry.h"
#include "triggers.h"
#include "uploads.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/store/ledger.h"

#define BATCH 200
#define QUIET_HEARTBEATS 20 /* between looks at a team that has finished nothing */

/* False if there may be more to remove. */
static bool sweep_team(VrOperator *op, const char *uid)
{
    VrTenant *tenant = vr_fleet_tenant_with_uid(op, uid);
    int64_t now = vr_wall_ms(), keep_ms = op->limits.keep_ms;
    if (tenant && now - tenant->swept_at < QUIET_HEARTBEATS * op->limits.heartbeat_ms)
        return true;
    const json_t *own = vr_json_at(tenant ? vr_registry_get(op, &vr_kind_team, NULL, tenant->name) : NULL,
                                   "spec.pipelines.retention");
    vr_duration_parse(vr_json_text(own, "maxAge"), &keep_ms, NULL);
    bool done = vr_ledger_expire(op->store, uid, now - keep_ms,
                                 vr_json_int(own, "maxRuns") ?: op->limits.keep_runs, BATCH) < BATCH &&
                (!tenant || vr_jobs_discard(op, tenant));
    if (tenant && done)
        tenant->swept_at = now;
    return done;
}

void vr_retention_review(VrOperator *op, const char *team_uid)
{
    VrTenant *tenant = vr_fleet_tenant_with_uid(op, team_uid);
    tenant->swept_at = 0;
    VrJob *job;
    vr_table_foreach (tenant->jobs, job)
        job->swept_at = 0;
}

static void go_on(void *data, const GError *stall)
{
    VrOperator *op = data;
    vr_timer_start(op->sweep, json_array_size(op->unswept) > 0 ? 1 : op->limits.heartbeat_ms);
}

void vr_retention_sweep(void *data)
{
    VrOperator *op = data;
    if (json_array_size(op->unswept) == 0) {
        json_decref(op->unswept);
        op->unswept = vr_ledger_teams(op->store, NULL);
        vr_uploads_expire(op);
    }
    size_t last = json_array_size(op->unswept);
    if (last > 0 && sweep_team(op, json_string_value(json_array_get(op->unswept, last - 1))))
        json_array_remove(op->unswept, last - 1);
    /* Only what is committed is read, so the next look waits for this one's removals. */
    vr_store_after_commit(op->store, true, go_on, op);
}

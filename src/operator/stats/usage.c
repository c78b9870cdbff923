#include "usage.h"

#include "operator/fleet/fleet.h"
#include "operator/pipelines/pipelines.h"
#include "operator/runs/runs.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/kind.h"
#include "varroa/store/history.h"

#define WHOLE_SERVER ""
#define POINTS 60
#define KEPT_MS (7 * VR_DAY)

static const char *subject_of(const VrTenant *tenant)
{
    return tenant ? tenant->uid : WHOLE_SERVER;
}

static void add_load(VrUsage *usage, const VrTenant *tenant)
{
    usage->queued += vr_runs_waiting(tenant)->length;
    for (guint i = 0;
         (vr_runs_count_capped(tenant) > 0 || vr_pipelines_are_running(tenant)) && i < tenant->nodes->len;
         i++)
        usage->busy += ((const VrNode *)tenant->nodes->pdata[i])->busy;
}

/* Here and below, a NULL @tenant means all of them. */
static VrUsage load_of(const VrOperator *op, const VrTenant *tenant)
{
    VrUsage usage = {.minute = vr_wall_ms() / VR_MINUTE};
    if (tenant) {
        add_load(&usage, tenant);
        return usage;
    }
    const VrTenant *each;
    vr_table_foreach (vr_fleet_tenants(op), each)
        add_load(&usage, each);
    return usage;
}

static int64_t executors_of(const VrOperator *op, const VrTenant *tenant)
{
    int64_t total = 0;
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    const VrTenant *each;
    vr_table_foreach (vr_fleet_tenants(op), each) {
        for (guint i = 0; (!tenant || each == tenant) && i < each->nodes->len; i++) {
            const VrNode *node = each->nodes->pdata[i];
            if (!node->online || node->paused)
                total += node->busy;
            else if (!node->pool || g_hash_table_add(counted, node->pool))
                total += node->pool ? node->pool->capacity : node->executors;
        }
    }
    return total;
}

static void sample(VrOperator *op, const VrTenant *tenant, const VrRun *started)
{
    VrUsage usage = load_of(op, tenant);
    if (started) {
        usage.started = 1;
        usage.wait_ms = usage.longest_wait_ms = MAX(vr_wall_ms() - started->status.submitted_at, 0);
    }
    if (usage.busy > 0 || usage.queued > 0)
        vr_history_add_usage(op->store, subject_of(tenant), &usage);
}

void vr_usage_count_start(const VrRun *run)
{
    if (run->demand.kind == VR_DEMAND_PIPELINE)
        return;
    sample(run->op, run->tenant, run);
    sample(run->op, NULL, run);
}

void vr_usage_tick(VrOperator *op)
{
    if (vr_store_stall(op->store))
        return;
    const VrTenant *tenant;
    vr_table_foreach (vr_fleet_tenants(op), tenant)
        sample(op, tenant, NULL);
    sample(op, NULL, NULL);
    int64_t minute = vr_wall_ms() / VR_MINUTE;
    if (minute % 60 == 0)
        vr_history_expire_usage(op->store, minute - KEPT_MS / VR_MINUTE);
}

static json_t *describe(const VrUsage *point)
{
    g_autofree char *time = vr_time_format(point->minute * VR_MINUTE);
    return json_pack("{ss sI sI sI so so}", "time", time, "busy", (json_int_t)point->busy, "queued",
                     (json_int_t)point->queued, "started", (json_int_t)point->started, "meanWaitMs",
                     point->started ? json_integer(point->wait_ms / point->started) : json_null(),
                     "longestWaitMs", point->started ? json_integer(point->longest_wait_ms) : json_null());
}

bool vr_handle_usage(VrCall *call, GError **error)
{
    const json_t *team;
    int64_t span = VR_HOUR;
    const char *asked = vr_request_query(call->request, "span");
    if (asked && (!vr_duration_parse(asked, &span, NULL) || span < VR_HOUR || span > KEPT_MS))
        return vr_fail(error, VR_ERROR_USAGE, "the parameter span must be a duration from 1h to 7d");
    if (!vr_call_listed_team(call, &team, error))
        return false;
    const VrTenant *tenant = team ? vr_fleet_tenant(call->op, vr_object_name(team)) : NULL;

    VrUsage now = load_of(call->op, tenant), points[POINTS] = {0};
    int64_t step = span / VR_MINUTE / POINTS;
    for (int i = 0; i < POINTS; i++)
        points[i].minute = (now.minute / step - (POINTS - 1 - i)) * step;
    if (!vr_history_usage(call->op->store, subject_of(tenant), step, points, POINTS, error))
        return false;
    points[POINTS - 1].busy = MAX(points[POINTS - 1].busy, now.busy);
    points[POINTS - 1].queued = MAX(points[POINTS - 1].queued, now.queued);

    json_auto_t *reply =
        json_pack("{sI sI sI sI s[]}", "executors", (json_int_t)executors_of(call->op, tenant), "busy",
                  (json_int_t)now.busy, "queued", (json_int_t)now.queued, "stepMs",
                  (json_int_t)step * VR_MINUTE, "points");
    for (int i = 0; i < POINTS; i++)
        json_array_append_new(json_object_get(reply, "points"), describe(&points[i]));
    vr_call_reply(call, 200, reply);
    return true;
}

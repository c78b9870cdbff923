/* A team's unfinished runs as a whole: listing them with estimates, and cancelling them together. */
#include "operator/fleet/fleet.h"
#include "operator/pipelines/pipelines.h"
#include "operator/runs/runs.h"
#include "routes.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"
#include "varroa/queue/estimate.h"
#include "varroa/store/ledger.h"

#define HISTORY_RUNS 200
#define MAX_LISTED_WAITING 1000

static bool same_work(const VrRunStatus *run, const VrRunStatus *other)
{
    if (run->job || other->job)
        return vr_str_equal(run->job, other->job);
    return json_equal(run->command, other->command) && vr_str_equal(run->label, other->label) &&
           g_strcmp0(run->image, other->image) == 0;
}

static void clear_status(void *status)
{
    vr_run_status_clear(status);
}

/* The team's latest successes, as VrRunStatus. Borrowed from @histories, which keeps them by tenant. */
static const GArray *history_of(VrOperator *op, const VrTenant *tenant, GHashTable *histories)
{
    GArray *history = g_hash_table_lookup(histories, tenant);
    if (history)
        return history;
    json_auto_t *rows = vr_ledger_successes(op->store, tenant->uid, HISTORY_RUNS, NULL);
    history = g_array_new(FALSE, FALSE, sizeof(VrRunStatus));
    g_array_set_clear_func(history, clear_status);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        VrRunStatus past = vr_run_status_from_json(json_object_get(json_array_get(rows, i), "run"));
        g_array_append_val(history, past);
    }
    g_hash_table_insert(histories, (void *)tenant, history);
    return history;
}

/* The mean for the same command, label and image, or else for all of the team's work. */
static int64_t expected_duration(const GArray *history, const VrRun *run)
{
    int64_t total = 0, alike_total = 0, alike = 0;
    for (guint i = 0; i < history->len; i++) {
        const VrRunStatus *past = &g_array_index(history, VrRunStatus, i);
        int64_t duration = MAX(past->finished_at - past->started_at, 0);
        total += duration;
        if (same_work(past, &run->status)) {
            alike_total += duration;
            alike++;
        }
    }
    if (alike > 0)
        return alike_total / alike;
    return history->len > 0 ? total / history->len : VR_UNKNOWN_MS;
}

static json_t *time_after(int64_t now, int64_t ms)
{
    g_autofree char *text = ms == VR_UNKNOWN_MS ? NULL : vr_time_format_precise(now + ms);
    return text ? json_string(text) : json_null();
}

/* Without the command, which may be large. */
static void add_item(json_t *items, const VrRun *run, unsigned position, int64_t now, int64_t start_ms,
                     int64_t finish_ms)
{
    json_t *item = vr_run_view(run);
    json_object_del(item, "command");
    json_object_set_new(item, "position", position ? json_integer(position) : json_null());
    json_object_set_new(item, "estimatedStartAt", time_after(now, start_ms));
    json_object_set_new(item, "estimatedFinishAt", time_after(now, finish_ms));
    json_array_append_new(items, item);
}

static int64_t time_left(const VrRun *run, GHashTable *histories, int64_t now)
{
    int64_t elapsed = now - vr_run_whole(run)->status.started_at;
    int64_t left =
        vr_forecast_sum(expected_duration(history_of(run->op, run->tenant, histories), run), -elapsed);
    return MAX(left, 0);
}

static bool waits_for(const VrFleetNode *cloud_node)
{
    const GList *entry = vr_runs_waiting(cloud_node->tenant)->head;
    for (int looked = 0; entry && looked < MAX_LISTED_WAITING; entry = entry->next, looked++) {
        if (vr_node_suits(&cloud_node->view, entry->data))
            return true;
    }
    return false;
}

static void add_cloud(VrOperator *op, VrForecast *forecast, const VrFleetNode *cloud_node,
                      GHashTable *histories, int64_t now)
{
    g_autoptr(GArray) running = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (const GList *entry = vr_runs_running(op)->head; entry; entry = entry->next) {
        int64_t left = ((VrRun *)entry->data)->node->cloud == cloud_node->cloud
                           ? time_left(entry->data, histories, now)
                           : -1;
        if (left >= 0)
            g_array_append_val(running, left);
    }
    unsigned rivals = 0;
    for (guint i = 0; i < cloud_node->cloud->nodes->len; i++)
        rivals +=
            cloud_node->cloud->nodes->pdata[i] != cloud_node && waits_for(cloud_node->cloud->nodes->pdata[i]);
    vr_forecast_add_cloud(forecast, &cloud_node->view, running, rivals);
}

/* Returns how many of its waiting runs there was no room to list. */
static unsigned list_tenant(VrOperator *op, const VrTenant *tenant, GHashTable *histories, json_t *items,
                            unsigned *room)
{
    if (vr_runs_count_capped(tenant) == 0 && !vr_pipelines_are_running(tenant) &&
        vr_runs_waiting(tenant)->length == 0)
        return 0;
    int64_t now = vr_wall_ms();
    const GArray *history = history_of(op, tenant, histories);
    g_autoptr(VrForecast) forecast = vr_forecast_new(tenant->nodes, vr_tenant_cap(op, tenant));
    for (const GList *entry = vr_runs_running(op)->head; entry; entry = entry->next) {
        const VrRun *run = entry->data;
        if (run->tenant != tenant)
            continue;
        int64_t left = time_left(run, histories, now);
        if (!vr_place_is_given_up(run))
            vr_forecast_add_running(forecast, &run->node->view, left);
        add_item(items, run, 0, now, VR_UNKNOWN_MS, left);
    }
    for (guint i = 0; i < tenant->nodes->len && vr_runs_waiting(tenant)->length > 0; i++) {
        if (((VrFleetNode *)tenant->nodes->pdata[i])->cloud)
            add_cloud(op, forecast, tenant->nodes->pdata[i], histories, now);
    }
    unsigned position = 0;
    for (const GList *entry = vr_runs_waiting(tenant)->head; entry && *room > 0;
         entry = entry->next, --*room) {
        const VrRun *run = entry->data;
        int64_t duration = expected_duration(history, run);
        int64_t start = run->demand.kind == VR_DEMAND_PIPELINE
                            ? VR_UNKNOWN_MS
                            : vr_forecast_add_waiting(forecast, &run->demand, duration);
        add_item(items, run, ++position, now, start, vr_forecast_sum(start, duration));
    }
    return vr_runs_waiting(tenant)->length - position;
}

static bool handle_queue_list(VrCall *call, GError **error)
{
    g_autoptr(GPtrArray) teams = vr_call_listed_teams(call, error);
    if (!teams)
        return false;

    json_t *items = json_array();
    g_autoptr(GHashTable) histories = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    unsigned room = MAX_LISTED_WAITING, unlisted = 0;
    for (guint i = 0; i < teams->len; i++) {
        unlisted += list_tenant(call->op, vr_fleet_tenant(call->op, vr_object_name(teams->pdata[i])),
                                histories, items, &room);
    }
    json_auto_t *reply = json_pack("{so si}", "items", items, "unlisted", unlisted);
    vr_call_reply(call, 200, reply);
    return true;
}

static bool check_state(const char *text, GError **error)
{
    return vr_str_equal(text, "QUEUED") || vr_str_equal(text, "RUNNING") ||
           vr_fail(error, VR_ERROR_INVALID, "must be QUEUED or RUNNING");
}

static bool is_on(const VrRun *run, const VrKind *kind, const char *name)
{
    return !name ||
           (run->node && run->node->owner->kind == kind && vr_str_equal(name, run->node->owner->name));
}

static void choose_runs(const GQueue *runs, const VrTenant *tenant, const json_t *filter, GPtrArray *chosen)
{
    const char *state = vr_json_str(filter, "state");
    for (const GList *entry = runs->head; entry; entry = entry->next) {
        VrRun *run = entry->data;
        if (run->tenant == tenant && (!state || vr_str_equal(state, vr_run_state_name(run->status.state))) &&
            is_on(run, &vr_kind_runner, vr_json_str(filter, "runner")) &&
            is_on(run, &vr_kind_cloud, vr_json_str(filter, "cloud")) &&
            (run->demand.kind == VR_DEMAND_COMMAND || !g_ptr_array_find(chosen, vr_run_whole(run), NULL)))
            g_ptr_array_add(chosen, vr_run_whole(run));
    }
}

static bool handle_queue_cancel(VrCall *call, GError **error)
{
    static const VrField fields[] = {
        {"tenant", VR_FIELD_STRING, "The team.", .check = vr_check_dns_subdomain},
        {"state", VR_FIELD_STRING, "Only runs in this state.", .check = check_state},
        {"runner", VR_FIELD_STRING, "Only runs on this runner.", .check = vr_check_dns_subdomain},
        {"cloud", VR_FIELD_STRING, "Only runs on this cloud.", .check = vr_check_dns_subdomain},
        {0},
    };
    json_auto_t *body = vr_call_json(call, error);
    json_auto_t *filter = body ? vr_schema_check(fields, body, error) : NULL;
    const json_t *team = filter ? vr_call_team(call, vr_json_str(filter, "tenant"), error) : NULL;
    if (!team)
        return false;
    const char *runner = vr_json_str(filter, "runner");
    if (runner &&
        !vr_str_equal(vr_json_str(vr_registry_get(call->op, &vr_kind_runner, NULL, runner), "spec.team"),
                      vr_object_name(team)))
        return vr_fail(error, VR_ERROR_NOT_FOUND, "team %s has no runner \"%s\"", vr_object_name(team),
                       runner);
    const char *cloud = vr_json_str(filter, "cloud");
    if (cloud &&
        !vr_json_contains(vr_json_at(vr_registry_get(call->op, &vr_kind_cloud, NULL, cloud), "spec.teams"),
                          vr_object_name(team)))
        return vr_fail(error, VR_ERROR_NOT_FOUND, "team %s has no cloud \"%s\"", vr_object_name(team), cloud);

    const VrTenant *tenant = vr_fleet_tenant(call->op, vr_object_name(team));
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    choose_runs(vr_runs_waiting(tenant), tenant, filter, chosen);
    choose_runs(vr_runs_running(call->op), tenant, filter, chosen);
    json_auto_t *reply = json_pack("{s[]}", "items");
    for (guint i = 0; i < chosen->len; i++) {
        VrRun *run = chosen->pdata[i];
        vr_run_cancel(run, vr_call_caller(call));
        json_array_append_new(json_object_get(reply, "items"),
                              json_pack("{ss ss ss? ss}", "id", run->id, "state",
                                        vr_run_state_name(run->status.state), "result",
                                        vr_result_name(run->status.result), "cancelReason",
                                        run->status.cancel_reason));
    }
    vr_call_reply(call, 200, reply);
    return true;
}

const VrRoute vr_queue_routes[] = {
    {"GET",
     "/api/v1/queue",
     VR_ROLE_PEOPLE,
     handle_queue_list,
     {"getQueue", "List running and waiting runs", .answer = "Queue", .query = "tenant"}},
    {"POST",
     "/api/v1/queue/cancel",
     VR_ROLE_BUILDERS,
     handle_queue_cancel,
     {"cancelRuns", "Cancel a team's runs", .answer = "CancelledList", .body = "CancelRequest"}},
    {0},
};

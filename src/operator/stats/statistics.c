#include "statistics.h"

#include "operator/fleet/fleet.h"
#include "operator/runs/runs.h"
#include "stats_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/cloud_type.h"

#define DOCUMENT_KIND "statistics"
#define WHOLE_SERVER "server"

bool vr_statistics_load(VrOperator *op, GError **error)
{
    json_auto_t *records = vr_store_load(op->store, DOCUMENT_KIND, error);
    for (size_t i = 0; i < json_array_size(records); i++)
        json_object_set(op->stats->counts, vr_json_text(json_array_get(records, i), "key"),
                        json_array_get(records, i));
    return records != NULL;
}

const json_t *vr_statistics_of(const VrOperator *op, const char *uid)
{
    return json_object_get(op->stats->counts, uid ?: WHOLE_SERVER);
}

char *vr_statistics_cloud_share_key(const char *cloud_uid, const char *team_uid)
{
    return g_strconcat(cloud_uid, "/", team_uid, NULL);
}

static void add(json_t *record, const char *field, int64_t amount)
{
    vr_json_put(record, field, json_integer(vr_json_int(record, field) + amount));
}

static void add_result(json_t *record, const VrRunStatus *run, int64_t times)
{
    bool timed_out = run->result == VR_RESULT_ABORTED && g_str_has_prefix(run->reason, "timed out");
    g_autofree char *field = g_strconcat("results.", vr_result_name(run->result), NULL);
    if (run->result)
        add(record, field, times);
    add(record, "timedOut", timed_out ? times : 0);
}

static void count_result(json_t *record, const VrRunStatus *run)
{
    g_autofree char *finished_at = vr_time_format_precise(run->finished_at);
    add(record, "builds", 1);
    add_result(record, run, 1);
    vr_json_put_str(record, "lastBuildAt", finished_at);
    if (!run->started_at)
        return;
    add(record, "started", 1);
    add(record, "waitMs", MAX(run->started_at - run->submitted_at, 0));
    add(record, "durationMs", MAX(run->finished_at - run->started_at, 0));
}

static void count_fault(json_t *record, const VrRunStatus *run)
{
    add(record, "faults", 1);
}

static json_t *record_of(VrOperator *op, const char *key)
{
    if (!json_object_get(op->stats->counts, key))
        json_object_set_new(op->stats->counts, key, json_pack("{ss}", "key", key));
    return json_object_get(op->stats->counts, key);
}

/* A record of how often a pipeline has used each machine, which lasts until it has a result. Caller frees. */
static char *uses_key(const VrRun *pipeline)
{
    return g_strconcat("uses of ", pipeline->id, NULL);
}

static void note_use(const VrRun *allocation, const char *machine_key)
{
    g_autofree char *key = uses_key(vr_run_whole(allocation)),
                    *field = g_strconcat("uses.", machine_key, NULL);
    json_t *record = record_of(allocation->op, key);
    add(record, field, 1);
    vr_store_put(allocation->op->store, DOCUMENT_KIND, key, record, false);
}

static void settle_uses(const VrRun *pipeline)
{
    VrOperator *op = pipeline->op;
    g_autofree char *key = uses_key(pipeline);
    const json_t *noted = json_object_get(op->stats->counts, key), *uses;
    const char *machine_key;
    if (!noted)
        return;
    json_object_foreach (json_object_get(noted, "uses"), machine_key, uses) {
        json_t *record = json_object_get(op->stats->counts, machine_key);
        if (!record)
            continue; /* it has been deleted */
        add_result(record, &pipeline->status, json_integer_value(uses));
        vr_store_put(op->store, DOCUMENT_KIND, machine_key, record, false);
    }
    vr_store_put(op->store, DOCUMENT_KIND, key, NULL, false);
    json_object_del(op->stats->counts, key);
}

static void count_everywhere(const VrRun *run, void (*count)(json_t *record, const VrRunStatus *run))
{
    g_autofree char *cloud_node = run->node && run->node->cloud
                                      ? vr_statistics_cloud_share_key(run->node->owner->uid, run->team_uid)
                                      : NULL;
    const char *keys[] = {WHOLE_SERVER, run->team_uid, run->node ? run->node->owner->uid : NULL, cloud_node,
                          NULL};
    /* The server and the team count a pipeline once, and each machine its node allocation. */
    for (const char *const *key = run->parent ? keys + 2 : keys; *key; key++) {
        json_t *record = record_of(run->op, *key);
        if (count == count_result && run->parent && !run->status.result)
            note_use(run, *key);
        count(record, &run->status);
        vr_store_put(run->op->store, DOCUMENT_KIND, *key, record, false);
    }
}

void vr_statistics_count_run(const VrRun *run)
{
    count_everywhere(run, count_result);
    if (!run->parent)
        settle_uses(run);
}

void vr_statistics_count_fault(const VrRun *run)
{
    count_everywhere(run, count_fault);
}

void vr_statistics_forget(VrOperator *op, const char *uid)
{
    const char *key;
    json_t *record;
    void *next;
    json_object_foreach_safe (op->stats->counts, next, key, record) {
        if (!g_str_has_prefix(key, uid) && !g_str_has_suffix(key, uid))
            continue;
        vr_store_put(op->store, DOCUMENT_KIND, key, NULL, false);
        json_object_del(op->stats->counts, key);
    }
}

/* Whether a running run counts towards @object, as the caller may know of it. */
static bool counts_towards(const VrCall *call, const VrRun *run, const VrKind *kind, const json_t *object)
{
    if (!object || kind == &vr_kind_team)
        return !run->parent && (!object || vr_str_equal(run->team_uid, vr_object_uid(object)));
    if (vr_principal_is_outside(&call->principal, run->demand.team))
        return false;
    const json_t *owner = vr_registry_get(call->op, run->node->owner->kind, NULL, run->node->owner->name);
    return owner == object ||
           (kind == &vr_kind_runner &&
            vr_str_equal(vr_cloud_settings(json_object_get(owner, "spec")).runner, vr_object_name(object)));
}

static json_t *mean_of(const json_t *record, const char *total)
{
    int64_t started = vr_json_int(record, "started");
    return started ? json_integer(vr_json_int(record, total) / started) : json_null();
}

/* NULL for a server admin. */
static const char *share_in_view(const VrCall *call, const json_t *cloud)
{
    const char *named = vr_request_query(call->request, "tenant");
    bool has_share = call->principal.team && named && vr_principal_role_in(&call->principal, named) &&
                     vr_json_contains(vr_json_at(cloud, "spec.teams"), named);
    return has_share ? named : vr_permit_team_of(call, &vr_kind_cloud, cloud);
}

static json_t *describe(const VrCall *call, const VrKind *kind, const json_t *object)
{
    /* A team sees only its own share of a cloud. */
    const char *team = kind == &vr_kind_cloud ? share_in_view(call, object) : NULL;
    g_autofree char *key = team ? vr_statistics_cloud_share_key(vr_object_uid(object),
                                                                vr_object_uid(vr_call_team(call, team, NULL)))
                                : g_strdup(object ? vr_object_uid(object) : WHOLE_SERVER);
    const json_t *record = vr_statistics_of(call->op, key);
    unsigned running = 0, queued = 0;
    for (const GList *entry = vr_runs_running(call->op)->head; entry; entry = entry->next)
        running += counts_towards(call, entry->data, kind, object);
    const VrTenant *tenant;
    vr_table_foreach (vr_fleet_tenants(call->op), tenant)
        queued +=
            !object || vr_str_equal(tenant->uid, vr_object_uid(object)) ? vr_runs_waiting(tenant)->length : 0;

    return json_pack("{si so* sI so sI sI so so ss?}", "running", running, "queued",
                     !object || kind == &vr_kind_team ? json_integer(queued) : NULL, "builds",
                     (json_int_t)vr_json_int(record, "builds"), "results",
                     json_deep_copy(json_object_get(record, "results")) ?: json_object(), "timedOut",
                     (json_int_t)vr_json_int(record, "timedOut"), "faults",
                     (json_int_t)vr_json_int(record, "faults"), "meanDurationMs",
                     mean_of(record, "durationMs"), "meanWaitMs", mean_of(record, "waitMs"), "lastBuildAt",
                     vr_json_str(record, "lastBuildAt"));
}

bool vr_handle_statistics(VrCall *call, GError **error)
{
    const VrKind *kind = call->params->len > 0 ? vr_kind_find(call->params->pdata[0], NULL) : NULL;
    const json_t *object =
        kind && !kind->namespaced ? vr_registry_get(call->op, kind, NULL, call->params->pdata[1]) : NULL;
    if (call->params->len > 0 && (!object || !vr_permit_sees(call, kind, object)))
        return vr_fail(error, VR_ERROR_NOT_FOUND, "there is no such team, runner or cloud");
    json_auto_t *reply = describe(call, kind, object);
    vr_call_reply(call, 200, reply);
    return true;
}

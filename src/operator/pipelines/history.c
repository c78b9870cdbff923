/* What a pipeline is told of its job's earlier builds. */
#include "pipeline.h"
#include "varroa/base/text.h"
#include "varroa/protocol/interpreter.h"
#include "varroa/store/ledger.h"

#define MAX_RECENT 25

static json_t *summary_of(const json_t *run)
{
    const char *result = vr_json_text(run, "result");
    /* Jenkins has no INTERRUPTED, and fails a build that loses its agent. */
    return json_pack("{sI ss ss* ss* ss*}", "number", (json_int_t)vr_json_int(run, "number"), "result",
                     vr_str_equal(result, "INTERRUPTED") ? "FAILURE" : result, "commit",
                     vr_json_str(json_array_get(json_object_get(run, "repositories"), 0), "commit"),
                     "displayName", vr_json_str(run, "displayName"), "description",
                     vr_json_str(run, "description"));
}

/* Keeps @history newest first, with each build once. */
static void add_if_earlier(json_t *history, const VrRun *run, const json_t *other)
{
    int64_t number = vr_json_int(other, "number");
    size_t at = 0;
    while (vr_json_int(json_array_get(history, at), "number") > number)
        at++;
    if (number < run->number && number != vr_json_int(json_array_get(history, at), "number"))
        json_array_insert_new(history, at, summary_of(other));
}

static size_t add_stored(json_t *history, const VrRun *run, const char *result, int64_t limit)
{
    json_auto_t *rows =
        vr_ledger_job_history(run->op->store, run->team_uid, vr_run_job_key(run), result, limit, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_if_earlier(history, run, json_object_get(json_array_get(rows, i), "run"));
    return json_array_size(rows);
}

static bool is_same_job(const VrRun *run, const VrRun *other)
{
    return vr_str_equal(other->team_uid, run->team_uid) &&
           vr_str_equal(vr_run_job_key(other), vr_run_job_key(run));
}

/* One that was unstable only for its many paths counts, or the next would have as many again. */
static bool has_passed(const json_t *run)
{
    const char *result = vr_json_str(run, "result");
    return vr_str_equal(result, "SUCCESS") ||
           (vr_str_equal(result, "UNSTABLE") &&
            g_str_has_prefix(vr_json_text(run, "reason"), VR_PIPELINE_MISSED_PATHS));
}

static void keep_if_later(const VrRun *run, json_t **best, json_t *other)
{
    int64_t number = vr_json_int(other, "number");
    if (number >= run->number || number <= vr_json_int(*best, "number") || !has_passed(other))
        return;
    json_decref(*best);
    *best = json_incref(other);
}

static void search_stored(const VrRun *run, json_t **best, const char *result, int64_t limit)
{
    json_auto_t *rows =
        vr_ledger_job_history(run->op->store, run->team_uid, vr_run_job_key(run), result, limit, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        keep_if_later(run, best, json_object_get(json_array_get(rows, i), "run"));
}

json_t *vr_pipeline_last_success(const VrRun *run)
{
    json_t *best = NULL;
    search_stored(run, &best, NULL, 1);
    if (!best)
        search_stored(run, &best, NULL, MAX_RECENT);
    if (!best)
        search_stored(run, &best, "SUCCESS", 1);
    for (const GList *entry = vr_runs_ending(run->op)->head; entry; entry = entry->next) {
        const VrRun *other = entry->data;
        if (is_same_job(run, other))
            keep_if_later(run, &best, other->document);
    }
    return best;
}

json_t *vr_pipeline_history(const VrRun *run)
{
    json_t *history = json_array();
    bool is_cut = add_stored(history, run, NULL, MAX_RECENT) == MAX_RECENT;
    /* The ledger may not have the latest ends yet. */
    for (const GList *entry = vr_runs_ending(run->op)->head; entry; entry = entry->next) {
        const VrRun *other = entry->data;
        if (is_same_job(run, other))
            add_if_earlier(history, run, other->document);
    }
    size_t recent = json_array_size(history);
    if (!is_cut || !recent)
        return history;
    add_stored(history, run, "SUCCESS", 1);
    add_stored(history, run, "FAILURE", 1);
    for (size_t i = recent - 1; i < json_array_size(history); i++)
        vr_json_put(json_array_get(history, i), "followsGap", json_true());
    return history;
}

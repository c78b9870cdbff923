/* What a pipeline is told of its job's earlier builds. */
#include "pipelines_private.h"
#include "varroa/base/text.h"
#include "varroa/protocol/interpreter.h"
#include "varroa/store/ledger.h"

#define MAX_RECENT 25

typedef void (*Visitor)(void *data, const VrRun *run, const VrRunStatus *other);

/* The newest finished runs of its job that have @result, or any with UNSET. Returns how many there were. */
static size_t visit_stored(const VrRun *run, VrResult result, int64_t limit, Visitor visit, void *data)
{
    json_auto_t *rows = vr_ledger_job_history(run->op->store, run->team_uid, vr_run_job_key(run),
                                              vr_result_name(result), limit, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        g_auto(VrRunStatus) other = vr_run_status_from_json(json_object_get(json_array_get(rows, i), "run"));
        visit(data, run, &other);
    }
    return json_array_size(rows);
}

/* The ledger may not have the latest ends yet. */
static void visit_ending(const VrRun *run, Visitor visit, void *data)
{
    for (const GList *entry = vr_runs_ending(run->op)->head; entry; entry = entry->next) {
        const VrRun *other = entry->data;
        if (vr_str_equal(other->team_uid, run->team_uid) &&
            vr_str_equal(vr_run_job_key(other), vr_run_job_key(run)))
            visit(data, run, &other->status);
    }
}

static json_t *summary_of(const VrRunStatus *status)
{
    /* Jenkins has no INTERRUPTED, and fails a build that loses its agent. */
    VrResult result = status->result == VR_RESULT_INTERRUPTED ? VR_RESULT_FAILURE : status->result;
    return json_pack("{sI ss ss* ss* ss*}", "number", (json_int_t)status->number, "result",
                     vr_result_name(result), "commit", vr_run_status_commit(status), "displayName",
                     status->display_name, "description", status->description);
}

json_t *vr_build_summary(const VrRunStatus *status)
{
    bool is_running = status->result == VR_RESULT_UNSET;
    json_t *summary = is_running
                          ? json_pack("{sI ss* ss*}", "number", (json_int_t)status->number, "displayName",
                                      status->display_name, "description", status->description)
                          : summary_of(status);
    json_object_update_new(
        summary,
        json_pack(
            "{ss sI sI ss* ss* s[III]}", "run", status->id, "timeInMillis", (json_int_t)status->started_at,
            "duration",
            (json_int_t)(is_running || !status->started_at ? 0 : status->finished_at - status->started_at),
            "cause", vr_run_status_cause_class(status), "user", status->submitted_by, "tests",
            (json_int_t)status->tests.passed, (json_int_t)status->tests.failed,
            (json_int_t)status->tests.skipped));
    return summary;
}

/* Keeps @history newest first, with each build once. */
static void add_if_earlier(void *history, const VrRun *run, const VrRunStatus *other)
{
    size_t at = 0;
    while (vr_json_int(json_array_get(history, at), "number") > other->number)
        at++;
    if (other->number < run->status.number &&
        other->number != vr_json_int(json_array_get(history, at), "number"))
        json_array_insert_new(history, at, summary_of(other));
}

json_t *vr_earlier_builds(const VrRun *run)
{
    json_t *history = json_array();
    bool is_cut = visit_stored(run, VR_RESULT_UNSET, MAX_RECENT, add_if_earlier, history) == MAX_RECENT;
    visit_ending(run, add_if_earlier, history);
    size_t recent = json_array_size(history);
    if (!is_cut || !recent)
        return history;
    visit_stored(run, VR_RESULT_SUCCESS, 1, add_if_earlier, history);
    visit_stored(run, VR_RESULT_FAILURE, 1, add_if_earlier, history);
    for (size_t i = recent - 1; i < json_array_size(history); i++)
        vr_json_put(json_array_get(history, i), "followsGap", json_true());
    return history;
}

/* One that was unstable only for its many paths counts, or the next would have as many again. */
static bool has_passed(const VrRunStatus *status)
{
    return status->result == VR_RESULT_SUCCESS ||
           (status->result == VR_RESULT_UNSTABLE &&
            g_str_has_prefix(status->reason ?: "", VR_PIPELINE_MISSED_PATHS));
}

static void keep_if_later(void *data, const VrRun *run, const VrRunStatus *other)
{
    VrRunStatus *best = data;
    if (other->number >= run->status.number || other->number <= best->number || !has_passed(other))
        return;
    vr_run_status_clear(best);
    *best = vr_run_status_copy(other);
}

VrRunStatus vr_earlier_success(const VrRun *run)
{
    VrRunStatus best = vr_run_status_from_json(NULL);
    visit_stored(run, VR_RESULT_UNSET, 1, keep_if_later, &best);
    if (!best.id)
        visit_stored(run, VR_RESULT_UNSET, MAX_RECENT, keep_if_later, &best);
    if (!best.id)
        visit_stored(run, VR_RESULT_SUCCESS, 1, keep_if_later, &best);
    visit_ending(run, keep_if_later, &best);
    return best;
}

#include "varroa/store/discard.h"

#include <string.h>

#include "varroa/base/clock.h"

#define MOST_DAYS 100000

static int64_t bytes_left(const VrFinishedRun *run)
{
    if (run->fate == VR_RUN_STAYS)
        return run->log_bytes + run->artifact_bytes;
    return run->fate == VR_RUN_LOSES_ARTIFACTS ? run->log_bytes : 0;
}

static bool is_set(const VrJobLimit *limit)
{
    return limit->count > 0 || limit->days > 0;
}

static bool is_past(const VrJobLimit *limit, int64_t newer_runs, int64_t age_ms)
{
    return (limit->count > 0 && newer_runs >= limit->count) ||
           (limit->days > 0 && age_ms > MIN(limit->days, MOST_DAYS) * VR_DAY);
}

static void apply_discarder(const VrDiscarder *discarder, VrFinishedRun *run, int64_t newer_runs,
                            int64_t age_ms, bool is_last_success)
{
    bool is_spared = run->is_kept || (is_last_success && !discarder->removes_last_success);
    if (!is_spared && is_past(&discarder->runs, newer_runs, age_ms)) {
        run->fate = VR_RUN_GOES;
        return;
    }
    if (!is_spared && run->artifact_bytes > 0 && is_past(&discarder->artifacts, newer_runs, age_ms))
        run->fate = VR_RUN_LOSES_ARTIFACTS;
    bool keeps_artifacts =
        is_set(&discarder->artifacts) && run->artifact_bytes > 0 && run->fate == VR_RUN_STAYS;
    run->is_protected |= is_last_success || is_set(&discarder->runs) || keeps_artifacts;
}

static int compare_by_job_then_newest(const void *left, const void *right)
{
    const VrFinishedRun *one = *(VrFinishedRun *const *)left, *other = *(VrFinishedRun *const *)right;
    return strcmp(one->job, other->job)
               ?: (one->sequence < other->sequence) - (one->sequence > other->sequence);
}

/* @runs are one job's, newest first. */
static void apply_job(const VrRetention *retention, VrFinishedRun *const *runs, size_t count)
{
    const VrDiscarder *discarder = g_hash_table_lookup(retention->jobs, runs[0]->job);
    bool is_only_a_name = !strchr(runs[0]->job, '/'), has_met_success = false;
    for (size_t i = 0; i < count; i++) {
        VrFinishedRun *run = runs[i];
        int64_t age_ms = retention->now - run->finished_at;
        bool is_last_success = run->has_succeeded && !has_met_success;
        has_met_success |= run->has_succeeded;
        if (discarder)
            apply_discarder(discarder, run, (int64_t)i, age_ms, is_last_success);
        else if (is_only_a_name && is_last_success && age_ms <= retention->max_age_ms)
            run->is_protected = true;
    }
}

static void apply_jobs(const VrRetention *retention, VrFinishedRun *runs, size_t count)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (size_t i = 0; i < count; i++) {
        runs[i].is_protected = runs[i].is_kept;
        if (runs[i].job)
            g_ptr_array_add(sorted, &runs[i]);
    }
    g_ptr_array_sort(sorted, compare_by_job_then_newest);
    VrFinishedRun **all = (VrFinishedRun **)sorted->pdata;
    for (size_t first = 0, end = 1; first < sorted->len; end++) {
        if (end < sorted->len && strcmp(all[end]->job, all[first]->job) == 0)
            continue;
        apply_job(retention, all + first, end - first);
        first = end;
    }
}

static void apply_age_and_count(const VrRetention *retention, VrFinishedRun *runs, size_t count)
{
    int64_t later_runs = 0;
    for (VrFinishedRun *run = runs; run < runs + count; run++) {
        if (!run->is_protected &&
            (later_runs >= retention->max_runs || retention->now - run->finished_at > retention->max_age_ms))
            run->fate = VR_RUN_GOES;
        later_runs += run->fate != VR_RUN_GOES;
    }
}

/* How many of the newest runs keep their logs in any case. */
static size_t count_recent(const VrRetention *retention, const VrFinishedRun *runs, size_t count)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += runs[i].is_protected || runs[i].fate == VR_RUN_GOES ? 0 : runs[i].log_bytes;
        if (bytes > retention->recent_log_bytes)
            return i;
    }
    return count;
}

static void shed(const VrRetention *retention, VrFinishedRun *runs, size_t count, int64_t excess)
{
    size_t recent = count_recent(retention, runs, count);
    for (size_t i = count; i-- > 0 && excess > 0;) {
        VrFinishedRun *run = &runs[i];
        if (run->is_protected)
            continue;
        if (run->fate == VR_RUN_STAYS && run->artifact_bytes > 0) {
            run->fate = VR_RUN_LOSES_ARTIFACTS;
            excess -= run->artifact_bytes;
        }
        if (excess > 0 && i >= recent && bytes_left(run) > 0) {
            run->fate = VR_RUN_LOSES_FILES;
            excess -= run->log_bytes;
        }
    }
}

int64_t vr_discard_plan(const VrRetention *retention, VrFinishedRun *runs, size_t count)
{
    if (count == 0)
        return 0;
    if (retention->jobs)
        apply_jobs(retention, runs, count);
    apply_age_and_count(retention, runs, count);

    int64_t held = 0, protected_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        held += bytes_left(&runs[i]);
        protected_bytes += runs[i].is_protected ? bytes_left(&runs[i]) : 0;
    }
    bool can_make_room = protected_bytes + retention->wanted_bytes <= retention->most_bytes;
    shed(retention, runs, count,
         held - retention->most_bytes + (can_make_room ? retention->wanted_bytes : 0));
    return protected_bytes;
}

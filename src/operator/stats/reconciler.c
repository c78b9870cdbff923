#include "stats_private.h"

static void open_stats(VrOperator *op)
{
    static const VrRunObserver observer = {.started = vr_usage_count_start,
                                           .finishing = vr_statistics_count_run};
    vr_runs_observe(op, &observer);
    op->stats = g_new(VrStats, 1);
    *op->stats = (VrStats){.counts = json_object()};
}

static void follow_changes(VrOperator *op, VrChange *const *changes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!changes[i]->after)
            vr_statistics_forget(op, vr_object_uid(changes[i]->before));
    }
}

static void close_stats(VrOperator *op)
{
    json_decref(op->stats->counts);
    g_free(op->stats);
}

const VrReconciler vr_stats_reconciler = {
    .open = open_stats,
    .changed = follow_changes,
    .tick = vr_usage_tick,
    .close = close_stats,
};

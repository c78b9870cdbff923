#include "reconciler.h"

#include "core_private.h"
#include "varroa/base/clock.h"

#define TICK_MS (10 * VR_SECOND)

static void tick(void *data)
{
    VrOperator *op = data;
    for (const VrReconciler *const *each = op->core->reconcilers; *each; each++) {
        if ((*each)->tick)
            (*each)->tick(op);
        vr_registry_commit(op);
    }
    vr_watchers_tick(op);
    vr_timer_start(op->core->tick, TICK_MS);
}

void vr_reconcilers_open(VrOperator *op, const VrReconciler *const *reconcilers, unsigned most_calls)
{
    op->core = g_new(VrOperatorCore, 1);
    *op->core =
        (VrOperatorCore){.reconcilers = reconcilers,
                         .tick = vr_timer_new(op->loop, tick, op),
                         .parked_calls = g_hash_table_new(NULL, NULL),
                         .shares = vr_shares_new(op->loop, most_calls),
                         .history_from = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    for (const VrReconciler *const *each = op->core->reconcilers; *each; each++) {
        if ((*each)->open)
            (*each)->open(op);
    }
}

void vr_reconcilers_start_ticking(VrOperator *op)
{
    vr_timer_start(op->core->tick, TICK_MS);
}

void vr_reconcilers_tell_changed(VrOperator *op, VrChange *const *changes, size_t count)
{
    for (const VrReconciler *const *each = op->core->reconcilers; *each; each++) {
        if ((*each)->changed)
            (*each)->changed(op, changes, count);
    }
    vr_reconcilers_settle(op);
}

void vr_reconcilers_settle(VrOperator *op)
{
    for (const VrReconciler *const *each = op->core->reconcilers; *each; each++) {
        if ((*each)->settle)
            (*each)->settle(op);
    }
}

void vr_reconcilers_tell_committed(VrOperator *op, const VrChange *change)
{
    for (const VrReconciler *const *each = op->core->reconcilers; *each; each++) {
        if ((*each)->committed)
            (*each)->committed(op, change);
    }
}

bool vr_reconcilers_hold_reply(VrCall *call, unsigned status, const VrKind *kind, const json_t *reply)
{
    for (const VrReconciler *const *each = call->op->core->reconcilers; *each; each++) {
        if ((*each)->hold_reply && (*each)->hold_reply(call, status, kind, reply))
            return true;
    }
    return false;
}

void vr_reconcilers_resume(VrOperator *op)
{
    for (const VrReconciler *const *each = op->core->reconcilers; *each; each++) {
        if ((*each)->resume)
            (*each)->resume(op);
    }
    vr_registry_commit(op);
    vr_reconcilers_settle(op);
}

void vr_reconcilers_close(VrOperator *op)
{
    VrOperatorCore *core = op->core;
    vr_shares_stop(core->shares);
    vr_calls_review(op, true);
    size_t count = 0;
    for (; core->reconcilers[count]; count++) {
        if (core->reconcilers[count]->stop)
            core->reconcilers[count]->stop(op);
    }
    vr_store_close(op->store);
    while (count-- > 0) {
        if (core->reconcilers[count]->close)
            core->reconcilers[count]->close(op);
    }
    vr_registry_close(op);
    g_hash_table_unref(core->parked_calls);
    g_hash_table_unref(core->history_from);
    vr_shares_free(core->shares);
    vr_timer_free(core->tick);
    g_free(core);
}

#include "idleness.h"
#include "journal.h"
#include "task.h"
#include "varroa/base/text.h"

/* Between two steps inside a `timeout`, a pipeline seems for a moment to wait only for that. */
#define SETTLE_MS 200

static bool only_waits(const VrPipeline *pipeline)
{
    const VrTask *task;
    const VrExecTarget *target;
    vr_table_foreach (pipeline->tasks, task) {
        if (!task->kind->is_wait)
            return false;
    }
    vr_table_foreach (pipeline->targets, target) {
        if (target->allocated)
            return false;
    }
    return g_hash_table_size(pipeline->tasks) > 0 && vr_journal_is_settled(pipeline->journal);
}

void vr_idleness_report(void *data)
{
    VrPipeline *pipeline = data;
    if (pipeline->over || pipeline->said_idle || !only_waits(pipeline))
        return;
    pipeline->said_idle = true;
    vr_uplink_post(pipeline->uplink, "phase", json_pack("{sb}", "idle", true));
}

void vr_idleness_watch(VrPipeline *pipeline)
{
    vr_timer_start(pipeline->idleness, SETTLE_MS);
}

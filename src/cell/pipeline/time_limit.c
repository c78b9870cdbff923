/* How long a pipeline may go on. A timeout that its run was given counts all the time since its start. The
 * default is there so that a hung build gives its node back: it counts only while the pipeline holds a node,
 * and not where the file itself allows longer. */
#include "time_limit.h"
#include "journal.h"
#include "task.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

static bool is_default(const VrPipeline *pipeline)
{
    return pipeline->assignment->pipeline.timeout_is_default;
}

/* Whether the requests are of one branch, or one's branch is inside the other's. */
static bool share_branch(const char *first_id, const char *second_id)
{
    g_autofree char *first = vr_request_branch(first_id), *second = vr_request_branch(second_id);
    return g_str_has_prefix(first, second) || g_str_has_prefix(second, first);
}

int64_t vr_time_limit_allowed(const VrPipeline *pipeline, const char *node_request)
{
    int64_t longest = 0;
    const VrTask *task;
    vr_table_foreach (pipeline->tasks, task) {
        if (!vr_str_equal(task->kind->op, "sleep"))
            continue;
        int64_t ms = vr_json_int(task->request, "ms");
        if (ms >= pipeline->assignment->timeout_ms && share_branch(task->id, node_request))
            longest = MAX(longest, ms);
    }
    return is_default(pipeline) ? longest : 0;
}

static bool should_count(const VrPipeline *pipeline)
{
    const VrExecTarget *target;
    vr_table_foreach (pipeline->targets, target) {
        if (target->allocated && target->allocated->serving &&
            !vr_time_limit_allowed(pipeline, target->allocated->request_id))
            return true;
    }
    return false;
}

static int64_t spent_ms(const VrTimeLimit *limit)
{
    return limit->spent_ms + (limit->counting_since ? MAX(vr_wall_ms() - limit->counting_since, 0) : 0);
}

void vr_time_limit_arm(VrPipeline *pipeline)
{
    const VrTimeLimit *limit = &pipeline->time_limit;
    if (!is_default(pipeline))
        vr_timer_start(pipeline->timeout, vr_assignment_time_left(pipeline->assignment, vr_wall_ms()));
    else if (limit->counting_since)
        vr_timer_start(pipeline->timeout, MAX(pipeline->assignment->timeout_ms - spent_ms(limit), 0));
    else
        vr_timer_stop(pipeline->timeout);
}

void vr_time_limit_review(VrPipeline *pipeline)
{
    VrTimeLimit *limit = &pipeline->time_limit;
    if (!is_default(pipeline) || pipeline->abort_reason || vr_journal_is_replaying(pipeline->journal))
        return;
    *limit = (VrTimeLimit){spent_ms(limit), should_count(pipeline) ? vr_wall_ms() : 0};
    vr_time_limit_arm(pipeline);
}

json_t *vr_time_limit_save(const VrTimeLimit *limit)
{
    return json_pack("{sI sI}", "spentMs", (json_int_t)limit->spent_ms, "countingSince",
                     (json_int_t)limit->counting_since);
}

VrTimeLimit vr_time_limit_load(const json_t *saved)
{
    return (VrTimeLimit){vr_json_int(saved, "spentMs"), vr_json_int(saved, "countingSince")};
}

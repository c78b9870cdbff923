#include "turns.h"
#include "task.h"

struct VrTurns {
    char *name;
    GQueue holders, waiters; /* VrTask */
};

static VrTurns *turns_for(VrPipeline *pipeline, const char *name)
{
    pipeline->turns = pipeline->turns ?: g_hash_table_new(g_str_hash, g_str_equal);
    VrTurns *turns = g_hash_table_lookup(pipeline->turns, name);
    if (turns)
        return turns;
    turns = g_new(VrTurns, 1);
    *turns = (VrTurns){g_strdup(name)};
    g_hash_table_insert(pipeline->turns, turns->name, turns);
    return turns;
}

bool vr_task_take_turn(VrTask *task, const char *kind, const char *subject, unsigned capacity)
{
    if (!task->turns) {
        g_autofree char *name = g_strconcat(kind, " ", subject, NULL);
        VrTurns *turns = task->turns = turns_for(task->pipeline, name);
        g_queue_push_tail(turns->holders.length < capacity ? &turns->holders : &turns->waiters, task);
    }
    return g_queue_find(&task->turns->holders, task) != NULL;
}

VrTask *vr_task_next_in_turn(const VrTask *task)
{
    return task->turns ? g_queue_peek_head(&task->turns->waiters) : NULL;
}

void vr_task_leave_turn(VrTask *task)
{
    VrTurns *turns = g_steal_pointer(&task->turns);
    if (!turns || g_queue_remove(&turns->waiters, task))
        return;
    g_queue_remove(&turns->holders, task);
    VrTask *next = g_queue_pop_head(&turns->waiters);
    if (next) {
        g_queue_push_tail(&turns->holders, next);
        vr_retry_after(next->retry, 0);
    } else if (turns->holders.length == 0) {
        g_hash_table_remove(task->pipeline->turns, turns->name);
        g_free(turns->name);
        g_free(turns);
    }
}

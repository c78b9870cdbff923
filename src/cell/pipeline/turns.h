/* turns.h: tasks of one pipeline that need the same thing, of which only so many go ahead at once. */
#pragma once

#include "task.h"

/* True if it is among the first @capacity of its pipeline's tasks to name this @kind and @subject. If not,
 * its retry is due once it is. It keeps its turn until it ends. */
bool vr_task_take_turn(VrTask *task, const char *kind, const char *subject, unsigned capacity);
VrTask *vr_task_next_in_turn(const VrTask *task); /* the first that waits behind it, or NULL */
void vr_task_leave_turn(VrTask *task);

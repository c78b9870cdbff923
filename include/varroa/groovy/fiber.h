/* fiber.h: coroutines, each with its own guarded stack. They switch only in the calls below, so the host
 * alone decides their order. A fiber belongs to its interpreter, and its stack goes when it finishes. */
#pragma once

#include "varroa/groovy/value.h"

#define VR_GROOVY_MAX_FIBERS 1024             /* unfinished ones */
#define VR_FIBER_STACK_SIZE ((size_t)2 << 20) /* of address space for each, and a small guard */

typedef struct VrFiber VrFiber;
typedef VrValue (*VrFiberFunction)(VrGroovy *groovy, void *data);

/* Does not start it. @data is the host's. NULL if there are too many, which halts the interpreter. */
VrFiber *vr_fiber_new(VrGroovy *groovy, VrFiberFunction function, void *data);
/* Runs a new or suspended fiber until it suspends or finishes. One fiber may resume another. */
void vr_fiber_resume(VrFiber *fiber);
/* Returns to whoever resumed the current fiber. */
void vr_fiber_suspend(VrGroovy *groovy);

VrFiber *vr_fiber_current(const VrGroovy *groovy); /* NULL outside any */
bool vr_fiber_finished(const VrFiber *fiber);
VrValue vr_fiber_result(const VrFiber *fiber); /* once it has finished; may be thrown */

/* health.h: taking a runner out of rotation when the machine itself keeps failing builds, and bringing
 * it back. These stage changes to Runners, which the caller commits. */
#pragma once

#include "fleet.h"

/* @fault is why the machine could not run a build, or NULL if it could, whatever the script then did. */
void vr_health_note(VrOperator *op, VrFleetNode *node, const char *fault);
/* Ends an automatic pause, and forgets the faults. */
void vr_health_forgive(VrOperator *op, const char *runner);
/* Gives each runner that has sat out its pause one build to show that it is well. */
void vr_health_tick(VrOperator *op);

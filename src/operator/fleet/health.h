/* health.h: taking a runner or a cloud out of rotation when the machine itself keeps failing builds, and
 * bringing it back. These stage changes to its object, which the caller commits. */
#pragma once

#include "operator/core/core.h"
#include "tenants.h"

/* @fault is why the machine could not run a build, or NULL if it could, whatever the script then did. */
void vr_health_note(VrOperator *op, VrOwner *owner, const char *fault);
/* Ends an automatic pause, and forgets the faults. */
void vr_health_forgive(VrOperator *op, const VrKind *kind, const char *name);
/* Puts back on trial each one that has sat out its pause: one more fault pauses it again. */
void vr_health_tick(VrOperator *op);

/* locks.h: throttles, for the steps that they limit. */
#pragma once

#include "jenkinsfile/flow.h"

/* Takes a place in each category of the context's: among all, or else on that @node. Gives what to release.
 */
VrValue vr_throttles_take(VrFlow *flow, const VrContext *context, const char *node);
void vr_throttles_release(VrFlow *flow, VrValue taken);
/* For a bound throttleJobProperty: waits for a place, which the run then keeps. */
VrValue vr_throttle_job(VrFlow *flow, const json_t *property);

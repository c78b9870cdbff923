/* why.h: what an unfinished run is doing, in words. */
#pragma once

#include "run.h"

/* What it is waiting for, or where it runs. See vr_wait_reason() for @advise. */
VrWaitReason vr_run_explain(const VrRun *run, bool advise);
/* Its status as the API shows it, with the reason for a wait. Caller owns. */
json_t *vr_run_view(const VrRun *run);

/* Takes its cell's {"code"?, "message", "nextStep"?, "phase"?}. NULL clears the phase. */
void vr_run_set_phase(VrRun *run, const json_t *report);

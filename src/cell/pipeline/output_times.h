/* output_times.h: when each branch's commands last wrote, for a `timeout` that waits for silence. A branch
 * is named by the start that its requests' ids share. */
#pragma once

#include "pipeline_run.h"

/* @branch has written just now. */
void vr_output_times_note(VrPipeline *pipeline, const char *branch);
/* The monotonic time at which @branch, or one inside it, last wrote; or 0. */
int64_t vr_output_times_latest(const VrPipeline *pipeline, const char *branch);

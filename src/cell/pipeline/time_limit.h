/* time_limit.h: how long a pipeline may go on. */
#pragma once

#include "pipeline_run.h"

/* Sets the pipeline's "timeout" timer. */
void vr_time_limit_arm(VrPipeline *pipeline);
/* Before each checkpoint, since every change to what it holds and waits for makes one. */
void vr_time_limit_review(VrPipeline *pipeline);
/* The file's own `timeout` or `sleep` that sets the default limit aside for that node, in ms; or 0. */
int64_t vr_time_limit_allowed(const VrPipeline *pipeline, const char *node_request);
json_t *vr_time_limit_save(const VrTimeLimit *limit);
VrTimeLimit vr_time_limit_load(const json_t *saved);

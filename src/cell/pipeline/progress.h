/* progress.h: a pipeline's stages and description, which go to the operator masked and a moment later. */
#pragma once

#include "pipeline_run.h"

/* The interpreter's notices "stage" and "describe". */
void vr_progress_take_stage(VrPipeline *pipeline, const json_t *notice);
void vr_progress_take_description(VrPipeline *pipeline, const json_t *notice);
/* Sends them now. */
void vr_progress_send(void *pipeline);

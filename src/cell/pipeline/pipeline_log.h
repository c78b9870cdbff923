/* pipeline_log.h: Varroa's own lines in a pipeline's log, and the secrets that are kept out of it. */
#pragma once

#include "pipeline_run.h"

#define VR_PIPELINE_MAX_MASK_BYTES ((size_t)8 << 20) /* of all its secrets, in every form */

/* False, and the pipeline is over, if it has too many. */
bool vr_cell_pipeline_add_secrets(VrPipeline *pipeline, const json_t *bindings);
/* @branch is the name of a parallel branch, or NULL. */
void vr_cell_pipeline_note(VrPipeline *pipeline, const char *branch, const char *line);

/* pipeline_source.h: what the checkout of a pipeline's own source tells the operator and the interpreter. */
#pragma once

#include "pipeline_run.h"

/* Once its own source is fetched, and for the interpreter's @start. */
void vr_cell_pipeline_report_source(VrPipeline *pipeline);
void vr_cell_pipeline_describe_source(const VrPipeline *pipeline, json_t *start);

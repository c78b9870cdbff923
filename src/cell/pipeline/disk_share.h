/* disk_share.h: what each team's pipelines keep on the cell's disk: their sources and stashes. */
#pragma once

#include "pipeline_run.h"

/* A claim counts the @bytes too, or is VR_ERROR_FORBIDDEN. They may be negative. */
bool vr_cell_pipeline_claim_disk(VrPipeline *pipeline, int64_t bytes, const char *what, GError **error);
void vr_cell_pipeline_count_disk(VrPipeline *pipeline, int64_t bytes);
int64_t vr_tree_bytes(int tree); /* 0 for none */

/* idleness.h: telling the operator that a pipeline only waits, so that it counts against no limit on running
 * ones. */
#pragma once

#include "pipeline_run.h"

/* The first is called whenever something has happened, and sets the timer for the second. */
void vr_idleness_watch(VrPipeline *pipeline);
void vr_idleness_report(void *pipeline);

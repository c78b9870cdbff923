/* baseline.h: the commits from which a pipeline's changes count.
 *
 * A stage may be skipped because its files are as they were, which proves something only if they passed then.
 * So a build is compared with its job's last success, a pull request with its merge base, and a retry with
 * whatever the run that it repeats was compared with. */
#pragma once

#include "operator/runs/runs.h"

/* Chooses them as the pipeline begins, and keeps them in its notes. */
void vr_baseline_choose(VrRun *run);
/* Adds them to the run's @assignment, whose repositories are a copy. */
void vr_baseline_describe(const VrRun *run, VrAssignment *assignment);

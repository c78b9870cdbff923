/* prefetch.h: having a team's cell bring its mirror up to date while a run waits for its turn. Nothing waits
 * for one, and one that fails or is dropped only leaves the work to the run's own checkout. */
#pragma once

#include "operator/core/core.h"
#include "operator/fleet/fleet.h"

/* @source is {"url", "credentialRef"?} with any clone options, and @ref may be NULL. Each URL has one fetch
 * at a time, and all that is asked for meanwhile makes one more, of the latest ref. */
void vr_prefetch(VrOperator *op, const VrTenant *tenant, const json_t *source, const char *ref);
/* Those of @tenant, or with NULL all. */
void vr_prefetches_cancel(VrOperator *op, const VrTenant *tenant);

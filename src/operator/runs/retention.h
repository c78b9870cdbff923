/* retention.h: sweeping a team's finished runs by the rules of varroa/store/discard.h. A sweep surveys them
 * off the loop, and then removes a few in each transaction. */
#pragma once

#include "operator/core/core.h"
#include "storage.h"

/* Starts the sweeps that are due. */
void vr_retention_tick(VrOperator *op);
/* Starts one now, unless one is under way. */
void vr_retention_sweep(VrAccount *account);
/* A run has ended, so a sweep is due at the next tick. */
void vr_retention_review(VrAccount *account);
/* What the team keeps has changed: the verdicts of a sweep under way are void, and another is due. */
void vr_retention_reconsider(VrOperator *op, const char *team_uid);

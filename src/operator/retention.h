/* retention.h: removing finished runs, by age and by count, a few at a time. */
#pragma once

#include "state.h"

/* For op->sweep, which it starts again. */
void vr_retention_sweep(void *op);
/* What the team's runs are kept for has changed. */
void vr_retention_review(VrOperator *op, const char *team_uid);

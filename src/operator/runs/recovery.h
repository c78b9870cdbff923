/* recovery.h: taking runs up again, in a new operator process and in a new process of their cell. */
#pragma once

#include "run.h"

/* Stores who runs it and how far it has got. */
void vr_run_record(const VrRun *run);
/* Gives a run that was running its node back, from that @record. Otherwise it stays queued, or is interrupted
 * because its node is gone. */
bool vr_run_restore(VrRun *run, const json_t *record);

/* After the fleet is reconciled. */
bool vr_runs_load(VrOperator *op, GError **error);

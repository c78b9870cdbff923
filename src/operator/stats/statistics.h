/* statistics.h: counts of finished runs for each runner, cloud and team, and for the whole server. They are
 * kept on disk, and outlast the runs themselves. */
#pragma once

#include "operator/core/core.h"
#include "operator/runs/runs.h"

bool vr_statistics_load(VrOperator *op, GError **error);
/* A run that has just been given its result, and still has its tenant and node. A pipeline's result also
 * counts for each use that it made of a machine, unless that use was lost and so has its own. */
void vr_statistics_count_run(const VrRun *run);
void vr_statistics_count_fault(const VrRun *run);
void vr_statistics_forget(VrOperator *op, const char *uid);

/* {"builds", "results": {RESULT: count}, "timedOut", "faults", "started", "durationMs", "waitMs",
 * "lastBuildAt"} of the object with @uid, or with NULL, of the server. Borrowed, and NULL before its first
 * run. */
const json_t *vr_statistics_of(const VrOperator *op, const char *uid);
/* Where one team's share of a cloud is counted. Caller frees. */
char *vr_statistics_cloud_share_key(const char *cloud_uid, const char *team_uid);

bool vr_handle_statistics(VrCall *call, GError **error);

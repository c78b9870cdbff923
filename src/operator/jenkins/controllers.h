/* controllers.h: Jenkins cells. No process of Varroa's serves one: the operator keeps its controller in line
 * with a plan (controller_plan.c), in passes that run on a worker, and records its builds
 * (controller_runs.c). */
#pragma once

#include "jenkins.h"
#include "operator/core/core.h"
#include "operator/fleet/fleet.h"
#include "operator/runs/runs.h"

extern const VrCellEngine vr_jenkins_engine;
extern const VrRunKind vr_run_kind_jenkins;

/* controllers.c: as VrCellEngine has them. */
bool vr_controller_is_ready(const VrCellState *state);
void vr_controller_describe(const VrCellState *state, const json_t *cell, json_t *status);
void vr_controller_warn_team(const VrOperator *op, const json_t *team, const char *cell, json_t *warnings);

/* controller_plan.c. Results belong to the caller. */
/* {"url", "username", "password", "doorUsername"?, "doorPassword"?, "caCertificate"?}. NULL sets @reason to
 * that of the Ready condition. */
json_t *vr_plan_connection(const VrOperator *op, const json_t *cell, const char **reason, GError **error);
/* The cell's bundle, composed, or NULL. @memo is an object that keeps the last readable one between calls. */
json_t *vr_plan_bundle(const VrOperator *op, const json_t *cell, json_t *memo, json_t *warnings);
/* A plan (jenkins/sync.h) without its connection, and with "clouds", their names. Takes @bundle. A runner
 * whose host has not been looked up yet is in it only as a @preview. */
json_t *vr_plan_controller(const VrOperator *op, const json_t *cell, json_t *bundle, bool preview,
                           json_t *warnings);
/* Why the destination policy keeps an ssh runner with this @status from a controller, or NULL. Caller frees.
 */
char *vr_plan_refusal(const VrOperator *op, const json_t *status);
const json_t *vr_team_bundle(const VrOperator *op, const json_t *team);

/* controller_runs.c: a build that is seen on a runner is a run that occupies it, and that no cell is given.
 */
/* What a pass should watch. Caller frees. */
json_t *vr_controller_runs_watched(const VrOperator *op, const char *cell);
void vr_controller_runs_take(VrOperator *op, const char *cell, const char *cell_url, const json_t *report);

/* controllers.h: Jenkins cells. No process of Varroa's serves one: the operator keeps its controller in line
 * with a plan (controller_plan.c), in passes that run on a worker, and records its builds
 * (controller_runs.c). */
#pragma once

#include "operator/core/registry.h"
#include "operator/runs/runs.h"

bool vr_cell_is_jenkins(const json_t *cell);
/* The address of a "job" or a "computer" on @cell, or NULL unless that is a Jenkins cell. */
json_t *vr_jenkins_page(const json_t *cell, const char *kind, const char *name);

/* controllers.c */
void vr_controllers_open(VrOperator *op);
void vr_controllers_close(VrOperator *op);
bool vr_controllers_depend_on(const VrChange *change);
/* After such a change. The work is done in a later turn. */
void vr_controllers_touch(VrOperator *op);
bool vr_controller_is_ready(const VrOperator *op, const char *cell);
/* Sets the Ready condition, the warnings and the clouds in a Jenkins @cell's @status. */
void vr_controller_describe(const VrOperator *op, const json_t *cell, json_t *status);
/* Appends what is amiss with @team's bundle, or with its folder on the cell named @cell, which may be NULL.
 */
void vr_controller_warn_team(const VrOperator *op, const json_t *team, const char *cell, json_t *warnings);
bool vr_handle_cell_render(VrCall *call, GError **error);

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

/* Each fails with the place to go in Jenkins: for a @team or a @runner on a Jenkins cell, or for a @call that
 * wants more of such a build than its @view. @what is as "builds are started". */
bool vr_check_not_on_jenkins(const json_t *team_or_runner, const char *what, GError **error);
bool vr_check_run_is_ours(const VrCall *call, const json_t *view, GError **error);

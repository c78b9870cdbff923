/* cell_engine.h: what differs between kinds of cell. A Cell's spec.engine names its row. */
#pragma once

#include "operator/core/core.h"

typedef struct VrCellState VrCellState;

typedef struct {
    const char *name;
    const char *title; /* "a Jenkins cell" */
    /* A process of Varroa's serves it, and runs Varroa's own builds. If not, these say why a team's runners
     * and clouds there take none. */
    bool has_process;
    const char *why_no_builds, *why_no_clouds;

    bool (*is_ready)(const VrCellState *state);
    /* Sets the Ready condition, and what else is known, in the @cell's @status. */
    void (*describe)(const VrCellState *state, const json_t *cell, json_t *status);
    /* A new entry that tells the @role, a door or the probe, how to reach it. */
    json_t *(*entry)(const VrOperator *op, const json_t *cell, const char *role);

    /* The rest may be NULL. */
    /* New strings: the addresses of its own pages. */
    json_t *(*team_page)(const json_t *cell, const char *team);
    json_t *(*runner_page)(const json_t *cell, const char *node);
    /* Why it may not have a runner with this @status, or NULL. Caller frees. */
    char *(*refuse_runner)(const VrOperator *op, const json_t *status);
    /* Appends what is amiss with @team's settings for this engine. It is asked about every team, with the
     * name of the @cell that the team is on, or NULL. */
    void (*warn_team)(const VrOperator *op, const json_t *team, const char *cell, json_t *warnings);
} VrCellEngine;

/* From a reconciler's open. Borrows @engine. */
void vr_fleet_add_engine(VrOperator *op, const VrCellEngine *engine);
/* The embedded one for a NULL @cell. */
const VrCellEngine *vr_cell_engine(const VrOperator *op, const json_t *cell);

/* Fails with the place to go in Jenkins, for a team or a runner on a Jenkins cell. @what is as "builds are
 * started". */
bool vr_check_on_embedded_cell(const json_t *team_or_runner, const char *what, GError **error);

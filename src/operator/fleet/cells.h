/* cells.h: the processes that serve cells, and what doors and the probe are told about them. */
#pragma once

#include "cell_engine.h"
#include "operator/core/core.h"

struct VrCellState {
    VrOperator *op;
    char *name;
    const VrCellEngine *engine;
    VrFeedSource *feed;
    json_t *hello;    /* of the process that serves it, or last did */
    json_t *ousted;   /* instances that a newer process has replaced */
    VrTimer *review;  /* after its process comes or goes */
    VrTimer *absence; /* drops a silent process, and later interrupts its runs */
};

/* Made on first use: a process may start before its Cell object exists. */
VrCellState *vr_cell_state(VrOperator *op, const char *name);
bool vr_cell_is_connected(const VrCellState *state);
/* Whether @instance is the process that now serves the cell. */
bool vr_cell_is_served_by(const VrCellState *state, const char *instance);

/* Its process has reported, so it is not hung. */
void vr_cell_heard(VrCellState *state);

/* Makes the process that says @hello the one that serves the cell, and streams its feed to @call. */
bool vr_cell_connect(VrCellState *state, VrCall *call, json_t *hello, GError **error);

/* How often a Jenkins controller is asked, since it cannot wait for a change. */
int64_t vr_cells_poll_ms(const VrOperator *op);

/* placement.c: places every team that can be placed, and brings each Cell's status up to date. It stages
 * changes, which the caller commits. */
void vr_placement_sync(VrOperator *op);
/* The Cell that @team is placed on, or NULL. */
const json_t *vr_team_cell(const VrOperator *op, const json_t *team);

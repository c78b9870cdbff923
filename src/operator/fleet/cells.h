/* cells.h: the processes that serve cells, and what doors and the probe are told about them. */
#pragma once

#include "operator/core/feed_source.h"

typedef struct {
    VrOperator *op;
    char *name;
    bool is_jenkins; /* so no process may serve it */
    VrFeedSource *feed;
    json_t *hello;    /* of the process that serves it, or last did */
    json_t *ousted;   /* instances that a newer process has replaced */
    VrTimer *review;  /* after its process comes or goes */
    VrTimer *absence; /* drops a silent process, and later interrupts its runs */
} VrCellState;

/* Made on first use: a process may start before its Cell object exists. */
VrCellState *vr_cell_state(VrOperator *op, const char *name);
void vr_cell_state_free(void *state);
void vr_cell_set_engine(VrCellState *state, bool is_jenkins);
bool vr_cell_is_connected(const VrCellState *state);
/* Whether @instance is the process that now serves the cell. */
bool vr_cell_is_served_by(const VrCellState *state, const char *instance);

/* Its process has reported, so it is not hung. */
void vr_cell_heard(VrCellState *state);

/* Makes the process that says @hello the one that serves the cell, and streams its feed to @call. */
bool vr_cell_connect(VrCellState *state, VrCall *call, json_t *hello, GError **error);

/* How often a Jenkins controller is asked, since it cannot wait for a change. */
int64_t vr_cells_poll_ms(const VrOperator *op);
/* Brings the door's and the probe's entries for a cell in line with its @object, or NULL. */
void vr_cell_publish(VrOperator *op, const char *name, const json_t *object);
/* After a change to the destination policy. */
void vr_cells_publish_config(const VrOperator *op);
/* After a door's or a probe's token is revoked: the logins that it knew stop working. */
void vr_cells_change_logins(VrOperator *op);

/* inbound.h: letting in the agents of inbound runners. */
#pragma once

#include "runner.h"

/* NULL unless there is an inbound runner of this @name, which may be NULL. */
VrCellNode *vr_inbound_node_find(const VrCell *cell, const char *name);
/* Finishes the WebSocket upgrade @request of an agent that has proved itself, now or within a few seconds. */
void vr_inbound_node_admit(VrCellNode *node, VrRequest *request);
/* Refuses with a reason that the door passes on to the agent. */
void vr_cell_refuse(VrRequest *request, unsigned status, const char *reason);

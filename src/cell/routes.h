/* routes.h: the few routes of a Jenkins controller that the door and the probe use. */
#pragma once

#include "cell/core/core.h"

void vr_cell_handle(void *cell, VrRequest *request);
void vr_cell_answer_probes(void *cell);
/* Refuses with a reason that the door passes on to the agent. */
void vr_cell_refuse(VrRequest *request, unsigned status, const char *reason);

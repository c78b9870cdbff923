/* routes.h: the few routes of a Jenkins controller that the door and the probe use. */
#pragma once

#include "cell/core/core.h"
#include "varroa/base/http_server.h"

extern const VrCellModule vr_cell_routes_module;

/* Call once the cell has its feed. */
void vr_cell_routes_mount(VrCell *cell, VrHttpServer *server);

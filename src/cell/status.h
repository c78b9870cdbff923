/* status.h: what the cell tells the operator about its runners and clouds. */
#pragma once

#include "cell/clouds/clouds.h"
#include "cell/core/core.h"

extern const VrCellModule vr_cell_status_module;

void vr_cell_cloud_changed(VrCellCloud *cloud);
void vr_cell_listen(VrCell *cell);

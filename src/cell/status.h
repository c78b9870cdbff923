/* status.h: what the cell tells the operator about its nodes. */
#pragma once

#include "cell/clouds/clouds.h"
#include "cell/runners/runners.h"

void vr_cell_node_changed(VrCellNode *node);
void vr_cell_cloud_changed(VrCellCloud *cloud);

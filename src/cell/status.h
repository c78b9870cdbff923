/* status.h: what the cell tells the operator about its runners and clouds. */
#pragma once

#include "cell/core/core.h"

extern const VrCellModule vr_cell_status_module;

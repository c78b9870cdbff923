/* runners.h: the cell's runners: reaching them, checking them, and keeping their workspaces. */
#pragma once

#include "runner.h"
#include "workspaces.h"
#include "cell/core/core.h"

extern const VrCellModule vr_cell_runners_module;

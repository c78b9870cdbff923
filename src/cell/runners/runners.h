/* runners.h: the cell's runners: reaching them, checking them, and keeping their workspaces. */
#pragma once

#include "cell/core/core.h"
#include "inbound.h"
#include "listener.h"
#include "runner.h"
#include "workspaces.h"

extern const VrCellModule vr_cell_runners_module;

/* workspaces.h: telling a cell which of its runners' workspaces have lost their jobs. The operator keeps no
 * list of them: the cell looks on the runner, and asks. */
#pragma once

#include "operator/core/core.h"
#include "operator/fleet/fleet.h"

/* Has the cell look at the team's runners now, since the job with this @workspace has gone; or with NULL, the
 * team itself. */
void vr_workspaces_announce_retirement(VrOperator *op, const VrTenant *tenant, const char *workspace);

bool vr_handle_cell_workspaces(VrCall *call, GError **error);

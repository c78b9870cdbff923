/* jenkins.h: cells whose engine is a stock Jenkins controller. */
#pragma once

#include "operator/core/core.h"

extern const VrReconciler vr_jenkins_reconciler;

/* Once the fleet is loaded. */
void vr_controllers_start(VrOperator *op);

bool vr_handle_cell_render(VrCall *call, GError **error);

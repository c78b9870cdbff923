/* jenkins.h: cells whose engine is a stock Jenkins controller. */
#pragma once

#include "operator/core/core.h"

extern const VrReconciler vr_jenkins_reconciler;

/* Once the fleet is loaded. */
void vr_controllers_start(VrOperator *op);

bool vr_handle_cell_render(VrCall *call, GError **error);
/* Fails with the place to go in Jenkins, if @call wants more of a Jenkins build than its @view. */
bool vr_check_run_is_ours(const VrCall *call, const json_t *view, GError **error);

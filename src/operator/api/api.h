/* api.h: the HTTP API and the dashboard. */
#pragma once

#include "events.h"
#include "operator/core/core.h"
#include "previews.h"

extern const VrReconciler vr_api_reconciler;

/* For the server to mount at "/". */
void vr_operator_handle(void *op, VrRequest *request);

/* api.h: the HTTP API and the dashboard. */
#pragma once

#include "events.h"
#include "handlers.h"
#include "operator/core/core.h"
#include "previews.h"

extern const VrReconciler vr_api_reconciler;

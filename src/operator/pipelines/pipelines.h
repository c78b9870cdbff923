/* pipelines.h: running pipelines: their node allocations, and their steps' requests. */
#pragma once

#include "places.h"
#include "progress.h"
#include "step_requests.h"

extern const VrReconciler vr_pipelines_reconciler;

/* Whether any of its pipelines is running, idle or not. */
bool vr_pipelines_are_running(const VrTenant *tenant);

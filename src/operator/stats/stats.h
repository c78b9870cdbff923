/* stats.h: counts of runs, usage over time, and metrics. */
#pragma once

#include "operator/core/core.h"
#include "statistics.h"
#include "usage.h"

extern const VrReconciler vr_stats_reconciler;

/* Mounted at /metrics. */
void vr_operator_serve_metrics(void *op, VrRequest *request);

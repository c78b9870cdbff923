/* pipelines.h: running pipelines: their node allocations, and their steps' requests. */
#pragma once

#include "baseline.h"
#include "forks.h"
#include "operator/core/core.h"
#include "pipeline.h"
#include "places.h"
#include "step_requests.h"

extern const VrReconciler vr_pipelines_reconciler;

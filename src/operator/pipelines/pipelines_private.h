#pragma once

#include "pipelines.h"

struct VrTenantPipelines {
    GList *running;   /* VrRun */
    GQueue returning; /* VrStepRequest, of idle pipelines that need a place again */
    GList *lockers;   /* VrStepRequest, for locks: held or wanted */
};

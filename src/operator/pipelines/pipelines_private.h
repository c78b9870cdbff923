#pragma once

#include "notes.h"
#include "operator/jobs/jobs.h"
#include "pipelines.h"

struct VrTenantPipelines {
    GList *running;   /* VrRun */
    GQueue returning; /* VrStepRequest, of idle pipelines that need a place again */
    GList *lockers;   /* VrStepRequest, for locks: held or wanted */
};

struct VrPipelineRun {
    GHashTable *step_requests; /* by id */
    VrPipelineNotes notes;
};

extern const VrRunKind vr_run_kind_pipeline, vr_run_kind_allocation;

/* history.c. The "history" of varroa/protocol/interpreter.h. Caller owns. */
json_t *vr_earlier_builds(const VrRun *run);
/* An item of the answer to "builds". Caller owns. */
json_t *vr_build_summary(const VrRunStatus *status);
/* The status of the last earlier run of its job that passed, with no id if there is none. Caller clears. */
VrRunStatus vr_earlier_success(const VrRun *run);

/* allocations.c. A pipeline's start delay includes its first node's. Returns @delay with @allocation's added
 * if it is that. Caller owns. */
json_t *vr_allocation_add_delay(const VrRun *allocation, json_t *delay);
/* The name of the node that a step request holds, even before vr_allocation_restore(); or NULL. */
const char *vr_allocation_node_name(const VrStepRequest *step_request);
/* In a new operator process. False if no node allocation was stored with the step request. */
bool vr_allocation_restore(VrStepRequest *step_request);

/* downstream.c: answers the run that waits for it, and starts the jobs that follow its own. */
void vr_downstream_follow(const VrRun *finished);

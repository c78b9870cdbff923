/* pipeline.h: what sets a pipeline and its node allocations apart from a command. runs.h has what they
 * share. */
#pragma once

#include "operator/runs/runs.h"
#include "step_requests.h"

void vr_pipeline_begin(VrRun *run);
/* Ends its node allocations, and gives the stages that are still open the run's @result. */
void vr_pipeline_end(VrRun *run, const char *result);
/* Adds what its cell needs to its @entry in the feed. */
void vr_pipeline_describe(const VrRun *run, json_t *entry);
/* Takes its cell's word on {"stages", "displayName"?, "description"?, "parameters"?}. */
void vr_pipeline_take_progress(VrRun *run, const json_t *progress);

/* Why it has not begun. */
VrWaitReason vr_pipeline_wait_reason(const VrRun *run, unsigned reached_cap);
/* The limit that keeps it from a place: its team's @reached_cap, or with 0 the one on pipelines. */
VrWaitReason vr_pipeline_limit_reason(const VrRun *run, unsigned reached_cap);
/* What one that has begun waits for, or else where it runs. */
VrWaitReason vr_pipeline_explain(const VrRun *run, bool advise);
void vr_pipeline_add_to_view(const VrRun *run, json_t *view);

/* history.c: the "history" of varroa/protocol/interpreter.h. Caller owns. */
json_t *vr_pipeline_history(const VrRun *run);
/* The document of the last earlier run of its job that passed, or NULL. Caller owns. */
json_t *vr_pipeline_last_success(const VrRun *run);

/* parts.c */
void vr_allocation_granted(const VrRun *allocation);
void vr_allocation_describe(const VrRun *allocation, json_t *entry);
/* A pipeline's start delay includes its first node's. If @allocation is that, this adds it to the pipeline's
 * @view.
 */
void vr_allocation_add_delay(const VrRun *allocation, json_t *view);
void vr_allocation_ended(VrRun *allocation);
/* Keeps a node allocation with its step request. @record is what vr_run_record() would store. */
void vr_allocation_record(const VrRun *allocation, json_t *record);
/* recovery.c */
void vr_allocation_restore(VrStepRequest *step_request, const json_t *record);

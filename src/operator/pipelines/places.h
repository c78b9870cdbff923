/* places.h: a running pipeline has a place under its team's two limits, on builds and on pipelines. One that
 * only waits for an input, a lock or a timer is idle, and gives its place up. It gets one again, ahead of the
 * queue, before it has a node or starts a build. */
#pragma once

#include "operator/core/core.h"
#include "operator/fleet/fleet.h"
#include "operator/runs/runs.h"
#include "step_requests.h"

/* Whether it is an idle pipeline. */
bool vr_place_is_given_up(const VrRun *run);
/* On its cell's word. */
void vr_place_give_up(VrRun *run);
/* Whether or not there is room: also for one that ends, which then leaves as any other does. */
void vr_place_take(VrRun *run);

/* False if the step request is put off until its pipeline has a place. */
bool vr_place_admit(VrStepRequest *step_request);
/* For a step request that is dropped. */
void vr_place_forget(VrStepRequest *step_request);
VrWaitReason vr_place_explain(const VrStepRequest *step_request);
/* The limit that keeps a pipeline from a place: its team's @reached_cap, or with 0 the one on pipelines. */
VrWaitReason vr_place_explain_limit(const VrRun *run, unsigned reached_cap);

/* Before the scheduler's round, so that the places go to idle pipelines first. */
void vr_places_return(VrTenant *tenant);
/* After it, so that their step requests overtake no one who waited for a node. */
void vr_places_resume(VrOperator *op);

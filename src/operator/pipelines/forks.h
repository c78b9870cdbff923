/* forks.h: what the run of a pull request from a fork may have. Anyone can have written its Jenkinsfile, so
 * it gets only the credentials and the jobs that its Pipeline's spec.forks names at the time. */
#pragma once

#include "operator/runs/runs.h"
#include "step_requests.h"

/* Each passes any other run. */
bool vr_fork_check_step_request(const VrStepRequest *step_request, GError **error);
/* For a pod that the Cloud's @spec allows the team. */
bool vr_fork_check_pod(const VrRun *allocation, const json_t *spec, json_t *pod, GError **error);
/* Marks a pipeline's @assignment, whose repositories are a copy, and keeps its login from submodules that the
 * fork chose. */
void vr_fork_describe(const VrRun *run, VrAssignment *assignment);

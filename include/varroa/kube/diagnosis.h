/* diagnosis.h: from what a cluster says, to what holds a build up and what to do about it. No I/O.
 * Only statuses and messages are read, so no answer can hold a pod's environment. */
#pragma once

#include "varroa/base/json.h"

/* Where a build runs, in a pod that is not a template's. */
#define VR_POD_BUILDER "builder"

typedef struct {
    const char *code;
    const char *next_step;
} VrKubeAdvice;

/* For a refusal by the API, a warning event, or the scheduler's word. */
VrKubeAdvice vr_kube_advise(const char *message);

typedef enum {
    VR_POD_COMING,
    VR_POD_HELD_UP,
    VR_POD_RUNNING,
    VR_POD_FAILED,      /* through what the run asked for or did */
    VR_POD_INTERRUPTED, /* through the cluster, or the cloud's own settings */
} VrPodState;

typedef struct {
    VrPodState state;
    const char *phase; /* while it is coming or held up: "schedule", "pull" or "start" */
    char *message;     /* unless it is coming or running; the caller frees it */
    bool is_about_helper;
    bool may_be_eviction;
} VrPodVerdict;

/* @asked is the spec that the @pod was made from. A container that the cluster has added is its own affair.
 */
VrPodVerdict vr_kube_judge_pod(const json_t *pod, const json_t *asked);
/* For a status, a condition or an event whose "reason" and "message" say why the cluster has ended a pod. */
VrPodVerdict vr_kube_judge_eviction(const json_t *word);

/* Appends to @ceilings a {"name", "builds", "detail"} for each of the ResourceQuotas @quotas that bounds how
 * many pods like the spec @pod can run at once, while @running of them do. */
void vr_kube_quota_ceilings(const json_t *quotas, const json_t *pod, int64_t running, json_t *ceilings);
/* The same for the Nodes @nodes, as if nothing else ran on them. */
void vr_kube_node_ceiling(const json_t *nodes, const json_t *pod, json_t *ceilings);

/* kube_private.h: the parts of the Kubernetes transport.
 *
 *   kube_cluster.c   the API's health, orphans, and room
 *   kube_manifest.c  what a build's Job looks like
 *   kube_pod.c       from a Job to a running pod, and its end
 *   kube_service.c   Deployments
 *   kube_link.c      processes in a pod's containers */
#pragma once

#include "node/owner.h"
#include "varroa/node/service.h"

#define VR_POD_HELPER "helper"
#define VR_POD_AGENT_ID 1000 /* its user and group, as in Jenkins' own agent image */
/* The builder's first process makes it, to tell the helper whose the workspace is to be. */
#define VR_POD_OWNER_FILE VR_CONTAINER_ROOT "/.owner"

struct VrCluster {
    VrKube *kube;
    const VrNodeOwner *owner;
    GHashTable *pods;
    VrKubeCall *checking;
    VrEngineCallback checked;
    void *checked_data;
    VrIsWanted is_wanted;
    void *wanted_data;
    const VrServiceSweep *service_sweep;
    GHashTable *removals; /* by the uid of a service's account */
};

/* The path that lists those of this installation in @collection that have @label. Caller frees. */
char *vr_cluster_own_path(const VrCluster *cluster, const char *collection, const char *label);
void vr_kube_removal_free(void *removal);

typedef struct VrPod VrPod;

typedef struct {
    VrLink link;
    VrPod *pod;
    const char *container;
} VrPodLink;

struct VrPod {
    VrPodLink *links; /* into each of its containers */
    VrCluster *cluster;
    json_t *settings, *container_spec, *spec;
    const char *namespace;
    char *job, *name; /* the pod's is NULL until it appears */
    VrKubeCall *creating;
    unsigned refusals;
    VrKubeWatch *pods, *events;
    VrTimer *deadline, *retry, *suspicion;
    const char *phase;
    char *obstacle; /* in this phase; or once it is ready, what has ended it */
    bool is_helpers_obstacle, is_helpers_end, may_have_pulled;
    bool ready, over;
    const VrContainerHandlers *handlers; /* NULL once freed */
    void *data;
};

/* The caller owns what these return. */
char *vr_kube_job_name(const json_t *container_spec);
json_t *vr_kube_pod_spec(const json_t *settings, const json_t *container_spec);
json_t *vr_kube_job(const VrPod *pod);
/* The spec's login, as a Secret that goes when @job does. */
json_t *vr_kube_pull_secret(const json_t *job, const json_t *container_spec);

/* With its pod. */
void vr_cluster_delete_job(VrCluster *cluster, const char *namespace, const char *name);
void vr_pod_release(VrLink *link);
void vr_pod_free(void *pod);
/* An exec was refused for a reason that will not pass. May free the pod's links. */
void vr_pod_refuse(VrPod *pod, const char *cause);

extern const VrLinkDriver vr_pod_driver;

/* kube_private.h: single-use pods on a Kubernetes cluster, each of a Job of its own.
 *
 *   driver.c    the VrCloudDriver, and the API's health
 *   cluster.c   removing Jobs
 *   capacity.c  how many pods there is room for
 *   manifest.c  what a build's Job looks like
 *   pod.c       from a Job to a running pod, and its end
 *   examine.c   how one of its containers has ended, and its log
 *   store.c     the volume that outlives it
 *   service.c   Deployments
 *   link.c      processes in a pod's containers */
#pragma once

#include "node/owner.h"
#include "varroa/kube/client.h"

#define VR_POD_HELPER "helper"
/* The builder's first process makes it, to tell the helper whose the workspace is to be. */
#define VR_POD_OWNER_FILE VR_CONTAINER_ROOT "/.owner"

typedef struct {
    VrCloud cloud; /* first, so that the cloud is the cluster */
    VrKube *kube;
    const VrCloudOwner *owner;
    GHashTable *pods;
    VrKubeCall *checking;
    GHashTable *namespaces; /* all that its teams have had, where services may be left */
    GHashTable *removals;   /* by the uid of a service's account */
} VrCluster;

extern const VrCloudDriver vr_kubernetes_cloud_driver;

/* That driver's entry points. */
void vr_cluster_sweep(VrCloud *cloud);
VrCloudCall *vr_cluster_keep_service(VrCloud *cloud, json_t *service_spec, VrServiceCallback callback,
                                     void *data);
void vr_cluster_sweep_services(VrCloud *cloud);
VrCloudCall *vr_cluster_measure_capacity(VrCloud *cloud, const VrContainerSpec *container_spec,
                                         int64_t running, VrCapacityCallback callback, void *data);
VrLink *vr_pod_start(VrCloud *cloud, VrContainerSpec *container_spec, VrNodeOrigin origin,
                     const VrContainerHandlers *handlers, void *data);
VrLink *vr_pod_link_into(VrLink *link, const char *container, GError **error);
bool vr_pod_may_have_pulled(const VrLink *link);
VrCloudCall *vr_pod_examine(VrLink *link, bool reads_log, VrExamineCallback callback, void *data);
const char *vr_pod_store(const VrLink *link);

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
    json_t *settings; /* the Cloud's spec.kubernetes, as it was at the start */
    VrContainerSpec *container_spec;
    VrNodeOrigin origin;
    json_t *spec; /* the Pod's own */
    json_t *seen; /* the Pod, as the cluster last showed it */
    char *store;  /* the name of its store, or NULL */
    bool has_asked_for_store;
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
char *vr_kube_job_name(const VrContainerSpec *container_spec);
json_t *vr_kube_pod_spec(const json_t *settings, const VrContainerSpec *container_spec);
json_t *vr_kube_job(const VrPod *pod);
/* The spec's logins and its services' secrets, if it has any, are in a Secret that goes when @job does. */
bool vr_kube_needs_secret(const VrContainerSpec *container_spec);
json_t *vr_kube_run_secret(const json_t *job, const VrContainerSpec *container_spec);
/* A container of the helper image that runs as root. Steals @capabilities. */
json_t *vr_kube_trusted_container(const json_t *settings, const char *name, const char *script,
                                  json_t *capabilities);
/* Mounts the @volume at @path, unless @container has something there. Returns the mount, borrowed. */
json_t *vr_kube_mount(json_t *container, const char *volume, const char *path);

/* Gives the pod's spec a store, if the cloud has them. Either it returns NULL, or the call that it has begun,
 * whose answer must be passed to the second function. That returns the same. */
VrKubeCall *vr_pod_find_store(VrPod *pod, VrKubeCallback callback);
VrKubeCall *vr_pod_take_store(VrPod *pod, const VrKubeReply *reply, VrKubeCallback callback);
void vr_cluster_sweep_stores(VrCluster *cluster, const char *namespace);

/* With its pod. */
void vr_cluster_delete_job(VrCluster *cluster, const char *namespace, const char *name);
void vr_pod_release(VrLink *link);
void vr_pod_free(void *pod);
/* An exec was refused for a reason that will not pass. May free the pod's links. */
void vr_pod_refuse(VrPod *pod, const char *cause);

extern const VrLinkDriver vr_pod_link_driver;

/* kubernetes.h: single-use pods, each of a Job of its own. See container.h.
 * Callbacks fire from the loop, never from inside a call below. */
#pragma once

#include "varroa/kube/client.h"
#include "varroa/node/container.h"

typedef struct VrCluster VrCluster;

/* Borrows @owner. */
VrCluster *vr_cluster_new(VrLoop *loop, const VrNodeOwner *owner);
/* No callback fires again. Its pods must have been freed. */
void vr_cluster_free(VrCluster *cluster);
/* Borrowed. */
VrKube *vr_cluster_client(VrCluster *cluster);

/* Asks whether the API answers, in place of any such question that is still open. */
void vr_cluster_check(VrCluster *cluster, VrEngineCallback callback, void *data);
/* Deletes our Jobs in @namespace, except those whose run is wanted. */
void vr_cluster_sweep(VrCluster *cluster, const char *namespace, VrIsWanted is_wanted, void *data);

/* @settings is a Cloud's spec.kubernetes. @spec is as for vr_container_start(), with the "namespace", and the
 * "mirroredStep", if any, whose output the builder's own log may show. Both are referenced. */
VrLink *vr_pod_start(VrCluster *cluster, json_t *settings, json_t *spec, const VrContainerHandlers *handlers,
                     void *data);
/* A link into another container of the same pod, which is freed with the first. */
VrLink *vr_pod_link_into(VrLink *link, const char *container, GError **error);
/* False if the pod has certainly brought no new image to a node. */
bool vr_pod_may_have_pulled(const VrLink *link);

/* What the cluster has room for of such pods, while @running of them are there. */
typedef struct VrCapacityQuery VrCapacityQuery;
/* Gets [{"name", "builds"?, "detail"}]. The VrCapacityQuery is gone by then. */
typedef void (*VrCapacityQueryCallback)(void *data, json_t *ceilings);
VrCapacityQuery *vr_cluster_query_capacity(VrCluster *cluster, const json_t *settings, const json_t *spec,
                                           int64_t running, VrCapacityQueryCallback callback, void *data);
void vr_cluster_cancel_query(VrCapacityQuery *survey); /* accepts NULL */

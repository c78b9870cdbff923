/* service.h: a program that a Cloud keeps running, such as a GitLab runner's manager: a Deployment on a
 * cluster, and a container on an engine. Both outlive the cell. Callbacks fire from the loop, never from
 * inside a call.
 *
 * A spec has "id", "name", "revision", "cloud", "team", "teamUid", "placement", "labels", "paused",
 * "graceSeconds" for a stop, and "files", by name, to put in its "directory". For a cluster it also has
 * "namespace", a "pod" of one container, and the "role" that the pod's own account is given. For an engine it
 * also has "environment", "binds", and what vr_container_start() takes. */
#pragma once

#include "varroa/node/docker.h"
#include "varroa/node/kubernetes.h"

#define VR_LABEL_SERVICE "varroa.dev/service"
#define VR_LABEL_REVISION "varroa.dev/revision"

/* One look at a service, which puts right what is not as wished. */
typedef struct VrServiceReconcile {
    void (*cancel)(struct VrServiceReconcile *reconcile); /* no callback fires afterwards */
} VrServiceReconcile;

/* @reason is NULL if it runs as wished, and otherwise Starting, RBACFailed, ConfigSecretFailed or
 * DeploymentFailed. Called once. The VrServiceReconcile is gone by then. */
typedef void (*VrServiceCallback)(void *data, const char *reason, const char *message);

/* These reference @settings, which is a Cloud's spec.docker, and @spec. */
VrServiceReconcile *vr_engine_reconcile_service(VrEngine *engine, json_t *settings, json_t *spec,
                                                VrServiceCallback callback, void *data);
VrServiceReconcile *vr_cluster_reconcile_service(VrCluster *cluster, json_t *spec, VrServiceCallback callback,
                                                 void *data);

/* Borrowed; NULL if the service @id is not wanted anywhere. */
typedef const json_t *(*VrServiceSpecFor)(void *data, const char *id);

/* These stop and remove our services that are not wished for. That takes several sweeps, so @unfinished is
 * called if one has found anything. It is borrowed for as long as the engine or cluster lasts. */
typedef struct {
    const char *cloud; /* the one that sweeps, as a spec names it */
    VrServiceSpecFor spec_for;
    VrCallback unfinished;
    void *data;
} VrServiceSweep;

void vr_engine_sweep_services(VrEngine *engine, const VrServiceSweep *sweep);
void vr_cluster_sweep_services(VrCluster *cluster, const char *namespace, const VrServiceSweep *sweep);

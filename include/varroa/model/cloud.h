/* cloud.h: what a Cloud lets a run have. A request is a run's, or a pipeline's for a node. */
#pragma once

#include "varroa/model/cloud_type.h"

/* Where a container's files are. */
#define VR_CONTAINER_ROOT "/varroa"
/* Where it has the volume that outlives it. A pod has this name for that volume, and for its init container.
 */
#define VR_CONTAINER_STORE "/varroa-store"
#define VR_POD_STORE "varroa-store"
/* In a pod template's pod: the container that the helper becomes, and the volume that all of them share. */
#define VR_POD_AGENT "jnlp"
#define VR_POD_WORKSPACE "workspace-volume"

#define VR_DEFAULT_MAX_MANAGERS 4 /* of GitLab runners, for each team */

/* What not every cloud can give. The texts are borrowed from the request, and may be NULL. */
typedef struct {
    const char *network; /* a named one */
    const char *swap;
    bool pod;
    bool cluster;      /* for that pod, since its team has one */
    const char *cloud; /* the name that it must have, which its spec cannot tell */
} VrCloudNeeds;

VrCloudNeeds vr_cloud_needs(const json_t *request);
/* The error names the flag. */
bool vr_cloud_meets(const json_t *spec, const VrCloudNeeds *needs, GError **error);

/* What one container is given. An amount of 0 is not limited. */
typedef struct {
    char *image;   /* NULL with a pod, or if neither the request nor the cloud names one */
    json_t *pod;   /* a template's, in place of the image and the amounts; or NULL */
    char *network; /* "none" or a named one; NULL for the team's own */
    int64_t timeout_ms;
    int64_t cpu_millis, memory, memory_swap;
    bool memory_is_capped; /* it has all that the cloud allows */
    /* A command's side services, as a Pod's containers; or NULL. */
    json_t *services;
    /* What must hold before the build begins, or NULL: [{"container", "port", "command"?, "timeoutMs"}]. An
     * entry with the port 0 and no command holds once as many ports are open as there are entries. */
    json_t *readiness;
    GStrv notes; /* for the build's log */
} VrContainerGrant;

void vr_container_grant_clear(VrContainerGrant *grant);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrContainerGrant, vr_container_grant_clear)

/* Writes to @grant what @team's @request gets under a Cloud's @spec. An amount over a limit is lowered to it,
 * with a note. A need that it does not meet is an error.
 *
 * A request may have a "pod" of {"inheritFrom": [name...], "layers": [Pod...]} in place of an image. The
 * grant then has the merged pod, if the Cloud allows the team all that is in it. That always has a container
 * VR_POD_AGENT, with no command, and on a cluster with no image. */
bool vr_cloud_grant(const json_t *spec, const char *team, const json_t *request, VrContainerGrant *grant,
                    GError **error);

/* The name of a team's own network under a Cloud's @docker settings. Caller frees. */
char *vr_cloud_network(const json_t *docker, const char *team, const char *team_uid);

/* Both take a Cloud's @spec, and their errors name a field of the pod. Judging also gives each value the type
 * that Kubernetes wants. A NULL @team is allowed whatever a team could be. */
bool vr_pod_judge(const json_t *spec, const char *team, json_t *pod, GError **error);
/* Gives every container its requests and limits. Lines for the log are appended to @notes. */
bool vr_pod_limit(const json_t *spec, json_t *pod, json_t *notes, GError **error);

/* A new array of the @pod's own containers, and then its init containers. */
json_t *vr_pod_containers(const json_t *pod);
/* The entry of the array @items whose @key is @value, or NULL. */
json_t *vr_pod_find(const json_t *items, const char *key, const char *value);

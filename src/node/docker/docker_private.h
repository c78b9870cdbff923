/* docker_private.h: single-use containers on a Docker or Podman engine, over the Engine API.
 *
 *   driver.c     the VrCloudDriver, and what it reads of a Cloud's settings
 *   engine.c     calls, and the engine's health
 *   image.c      having the right image, and pulling it
 *   container.c  from an image to a running container, and its removal
 *   link.c       processes in a container
 *   examine.c    how a container has ended, and its log
 *   pod.c        several containers that share a network: a pod template's, or a command's and its services
 *   pod_shape.c  what the engine is asked for, for each of those
 *   pod_removal.c  removing them
 *   volume.c     the volumes that outlive a run
 *   service.c    containers that are kept running
 *   sweep.c      removing what is left over */
#pragma once

#include "node/owner.h"
#include "varroa/base/clock.h"
#include "varroa/base/http_client.h"
#include "varroa/model/image.h"

typedef struct VrEngine VrEngine;
typedef struct VrEngineCall VrEngineCall;
typedef struct VrEnginePod VrEnginePod;

/* Of each container of a pod. The one whose network the others join has the value VR_POD_LEAD. */
#define VR_LABEL_POD "varroa.dev/pod"
#define VR_POD_LEAD "lead"
/* Where the record has the volumes. No image can have that name. */
#define VR_RECORD_VOLUMES "/volumes"

struct VrEngine {
    VrCloud cloud; /* first, so that the cloud is the engine */
    VrLoop *loop;
    VrHttpClient *http;
    VrEndpoint *endpoint;
    char *prefix; /* "/v1.41" */
    char *architecture;
    bool is_podman;
    int64_t cpus;
    const VrCloudOwner *owner;
    GHashTable *calls;
    GHashTable *containers, *pods;
    GHashTable *removals;           /* of pods, by run */
    GHashTable *networks_in_making; /* by name: the container that makes each */

    VrEngineCall *checking;
    json_t *about;

    GHashTable *stopping; /* by container id: whether the call is still open */
    int64_t idle_before;
    json_t *pulled;          /* {"id", "usedAt"}, by reference, as in the owner's record */
    json_t *volumes;         /* likewise: when each was last used, by name */
    GHashTable *open_images; /* the ids of those that were pulled with no team's own login */
};

extern const VrCloudDriver vr_docker_cloud_driver;

/* That driver's entry points. */
VrCloud *vr_engine_open(const VrCloudOwner *owner);
void vr_engine_free(VrCloud *cloud);
void vr_engine_check(VrCloud *cloud);
void vr_engine_sweep(VrCloud *cloud);
VrCloudCall *vr_engine_keep_service(VrCloud *cloud, json_t *spec, VrServiceCallback callback, void *data);
void vr_engine_sweep_services(VrCloud *cloud);
bool vr_container_may_have_pulled(const VrLink *link);
VrLink *vr_engine_pod_link_into(VrLink *link, const char *name, GError **error);
VrCloudCall *vr_container_examine(VrLink *link, bool reads_log, VrExamineCallback callback, void *data);
const char *vr_container_store(const VrLink *link);

typedef struct {
    unsigned status; /* 0 if no whole answer came */
    bool timed_out;
    const json_t *body;
    const char *fault; /* NULL for a 2xx or a 304 */
} VrEngineReply;

typedef void (*VrReplyCallback)(void *data, const VrEngineReply *reply);

/* @spec's path has no version, and its endpoint and on_done are filled in. @callback may be NULL. */
VrEngineCall *vr_engine_fetch(VrEngine *engine, VrFetchSpec spec, VrReplyCallback callback, void *data);
/* Takes @path, and steals @body, which may be NULL. */
VrEngineCall *vr_engine_call(VrEngine *engine, const char *method, char *path, json_t *body,
                             VrReplyCallback callback, void *data);
void vr_engine_cancel(VrEngineCall *call); /* accepts NULL */
/* @before, then @name made safe for a path, then @after. Caller frees. */
char *vr_engine_path(const char *before, const char *name, const char *after);

void vr_engine_save_record(const VrEngine *engine);
void vr_engine_remove_container(VrEngine *engine, const char *name);
/* Removes the images that we pulled, and that no container has used for @idle_ms. */
void vr_engine_sweep_images(VrEngine *engine, int64_t idle_ms);
/* Notes a use of an image, if we pulled it now or before. */
void vr_engine_note_image(VrEngine *engine, const char *reference, const char *id, bool pulled_now);
bool vr_engine_has_pulled(const VrEngine *engine, const char *id);

typedef struct VrPull VrPull;
typedef struct VrContainer VrContainer;

struct VrContainer {
    VrLink link; /* first, so that the link is the container */
    VrEngine *engine;
    json_t *settings; /* the Cloud's spec.docker, as it was at the start */
    VrContainerSpec *spec;
    json_t *service;       /* the spec of the service that it is for, or NULL */
    VrEnginePod *pod;      /* or NULL */
    const json_t *member;  /* what that pod says of it; NULL for a command's own container */
    const char *exec_user; /* for its next processes, in place of its own; or NULL */
    VrNodeOrigin origin;
    char *name, *network;
    char *store;  /* the volume at VR_CONTAINER_STORE, or NULL */
    json_t *body; /* that will create it, once its store is made */
    VrImage image;
    json_t *found; /* the engine's description of the image */
    bool may_have_pulled, has_image;
    VrPull *pull;
    VrEngineCall *call;
    VrTimer *retry, *begin_again;
    unsigned network_repairs, unanswered;
    bool creating, created, over;
    const VrContainerHandlers *handlers; /* NULL once released */
    void *data;
};

/* References @settings, @spec, and @service, which may be NULL. */
VrLink *vr_container_start(VrEngine *engine, json_t *settings, VrContainerSpec *spec, json_t *service,
                           VrNodeOrigin origin, const VrContainerHandlers *handlers, void *data);
/* The same in two steps, between which its name and its place in a pod may be set. */
VrContainer *vr_container_new(VrEngine *engine, json_t *settings, VrContainerSpec *spec, VrNodeOrigin origin,
                              const VrContainerHandlers *handlers, void *data);
void vr_container_begin(VrContainer *container);
/* The first frees a node, with all of its pod. The second gives up one container. */
void vr_container_release(VrLink *link);
void vr_container_drop(VrContainer *container);
void vr_container_free(void *container);
void vr_container_enter(VrContainer *container, const char *phase);
void vr_container_note(VrContainer *container, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* May free @container. */
void vr_container_fail(VrContainer *container, bool is_engine_fault, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* True if the engine gave no answer, and the container will shortly be begun again for that. */
bool vr_container_awaits_engine(VrContainer *container, const VrEngineReply *reply);
/* From the engine's @description of one that has stopped, as for a VrExamineCallback. Caller frees. */
char *vr_container_describe_end(const json_t *description);
/* Finds out whether it has stopped, and fails it if so. */
void vr_container_check(VrContainer *container);

/* Sets container->found, and calls vr_container_has_image(), or fails the container. */
void vr_container_find_image(VrContainer *container);
void vr_container_has_image(VrContainer *container);
void vr_pull_free(VrPull *pull); /* accepts NULL */

/* Turns the @body that would create a build's container into that for a service's @spec. */
void vr_service_shape(const json_t *spec, json_t *body);

/* --- Volumes. */

/* Makes the volume, unless it is there, and keeps it for the team. Takes nothing. */
VrEngineCall *vr_engine_keep_volume(VrEngine *engine, const VrContainerSpec *spec, const char *name,
                                    VrReplyCallback callback, void *data);
/* The name of such a volume. Caller frees. */
char *vr_engine_volume_name(const VrEngine *engine, const json_t *settings, const VrContainerSpec *spec,
                            const char *kind, const char *key);
/* The name of the store for a @container that runs as @user, or NULL if it gets none. Caller frees. */
char *vr_container_choose_store(const VrContainer *container, const char *user);
/* For a sweep: whether a @volume that the engine lists was kept and is wanted no more; and dropping from the
 * record the old ones that are not among all those @listed. */
bool vr_engine_volume_has_lapsed(VrEngine *engine, const json_t *volume);
void vr_engine_forget_volumes(VrEngine *engine, const json_t *listed);

/* --- Pods. */

struct VrEnginePod {
    VrEngine *engine;
    json_t *settings;
    VrContainerSpec *spec;
    VrNodeOrigin origin;
    json_t *layout; /* a Pod's spec, without the lead among its containers */
    json_t *agent;  /* a template's container for the lead; NULL for a command's */
    VrContainer *lead;
    GPtrArray *containers; /* all that it has begun and that have not been freed */

    size_t made_volumes, begun_inits;
    unsigned starting;
    VrEngineCall *call;
    VrCloudCall *look;
    bool has_begun_all, is_over;
    const VrContainerHandlers *handlers;
    void *data;
};

/* References @settings and @spec. */
VrLink *vr_engine_pod_start(VrEngine *engine, json_t *settings, VrContainerSpec *spec, VrNodeOrigin origin,
                            const VrContainerHandlers *handlers, void *data);
void vr_engine_pod_release(VrEnginePod *pod);
/* One of its containers has been dropped, and the engine has answered all that could still make it. */
void vr_engine_pod_forget(VrEnginePod *pod, VrContainer *container);
void vr_engine_pod_free(void *pod);

/* Turns the @body that would create a build's container into that for a pod's. */
bool vr_engine_pod_shape(const VrContainer *container, json_t *body, GError **error);
/* The engine's name for one of the pod's @volumes that is no path of the host. Caller frees. */
char *vr_engine_pod_volume(const VrEnginePod *pod, const json_t *volume);
/* Where the lead has each of those, to open it to every user and to keep one in memory alive. Caller frees.
 */
char *vr_engine_pod_volume_path(const json_t *volume);

/* Removes all the containers and volumes of a @run. A removal that is under way gets the new @removed, which
 * may be NULL. */
void vr_engine_remove_pod(VrEngine *engine, const char *run, void (*removed)(void *data), void *data);
void vr_pod_removal_free(void *removal);

extern const VrLinkDriver vr_docker_link_driver;

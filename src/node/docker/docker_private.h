/* docker_private.h: single-use containers on a Docker or Podman engine, over the Engine API.
 *
 *   driver.c     the VrCloudDriver, and what it reads of a Cloud's settings
 *   engine.c     calls, and the engine's health
 *   image.c      having the right image, and pulling it
 *   container.c  from an image to a running container, and its removal
 *   link.c       processes in a container
 *   service.c    containers that are kept running
 *   sweep.c      removing what is left over */
#pragma once

#include "node/owner.h"
#include "varroa/base/clock.h"
#include "varroa/base/http_client.h"
#include "varroa/model/image.h"

typedef struct VrEngine VrEngine;
typedef struct VrEngineCall VrEngineCall;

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
    GHashTable *containers;
    GHashTable *networks_in_making; /* by name: the container that makes each */

    VrEngineCall *checking;
    json_t *about;

    GHashTable *stopping; /* by container id: whether the call is still open */
    int64_t idle_before;
    json_t *pulled;          /* {"id", "usedAt"}, by reference, as in the owner's record */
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
    json_t *service; /* the spec of the service that it is for, or NULL */
    VrNodeOrigin origin;
    char *name, *network;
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
void vr_container_release(VrLink *link);
void vr_container_free(void *container);
void vr_container_enter(VrContainer *container, const char *phase);
void vr_container_note(VrContainer *container, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* May free @container. */
void vr_container_fail(VrContainer *container, bool is_engine_fault, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* True if the engine gave no answer, and the container will shortly be begun again for that. */
bool vr_container_awaits_engine(VrContainer *container, const VrEngineReply *reply);
/* Finds out whether it has stopped, and fails it if so. */
void vr_container_check(VrContainer *container);

/* Sets container->found, and calls vr_container_has_image(), or fails the container. */
void vr_container_find_image(VrContainer *container);
void vr_container_has_image(VrContainer *container);
void vr_pull_free(VrPull *pull); /* accepts NULL */

/* Turns the @body that would create a build's container into that for a service's @spec. */
void vr_service_shape(const json_t *spec, json_t *body);

extern const VrLinkDriver vr_docker_link_driver;

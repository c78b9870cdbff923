/* docker_private.h: the parts of the Docker transport.
 *
 *   docker_engine.c     calls, and the engine's health
 *   docker_image.c      having the right image, and pulling it
 *   docker_container.c  from an image to a running container, and its removal
 *   docker_link.c       processes in a container
 *   docker_service.c    containers that are kept running
 *   docker_sweep.c      removing what is left over */
#pragma once

#include "node/owner.h"
#include "varroa/base/clock.h"
#include "varroa/base/http_client.h"
#include "varroa/model/image.h"
#include "varroa/node/service.h"

typedef struct VrEngineCall VrEngineCall;

struct VrEngine {
    VrLoop *loop;
    VrHttpClient *http;
    VrEndpoint *endpoint;
    char *prefix; /* "/v1.41" */
    char *architecture;
    bool is_podman;
    int64_t cpus;
    const VrNodeOwner *owner;
    GHashTable *calls;
    GHashTable *containers;
    GHashTable *networks_in_making; /* by name: the container that makes each */

    VrEngineCall *checking;
    json_t *about;
    VrEngineCallback checked;
    void *checked_data;

    VrIsWanted is_wanted;
    void *wanted_data;
    const VrServiceSweep *service_sweep;
    GHashTable *stopping; /* by container id: whether the call is still open */
    int64_t idle_before;
    char *record_path;
    json_t *pulled;          /* {"id", "usedAt"}, by reference */
    GHashTable *open_images; /* the ids of those that were pulled with no team's own login */
};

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
/* Notes a use of an image, if we pulled it now or before. */
void vr_engine_note_image(VrEngine *engine, const char *reference, const char *id, bool pulled_now);
bool vr_engine_has_pulled(const VrEngine *engine, const char *id);

typedef struct VrPull VrPull;
typedef struct VrContainer VrContainer;

struct VrContainer {
    VrLink link; /* first, so that the link is the container */
    VrEngine *engine;
    json_t *settings, *spec;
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

extern const VrLinkDriver vr_docker_driver;

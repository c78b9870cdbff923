/* docker.h: single-use containers on a Docker or Podman engine, over the Engine API.
 * Handlers fire from the loop, never from inside a call below, and may make any of those calls. */
#pragma once

#include "varroa/base/endpoint.h"
#include "varroa/base/json.h"
#include "varroa/node/link.h"

#define VR_CONTAINER_ROOT "/varroa"

typedef struct VrEngine VrEngine;

/* What the engine made for us carries @owner, a JSON object of labels, and nothing else is ever removed.
 * The file at @record_path lists the images that it pulled. */
VrEngine *vr_engine_new(VrLoop *loop, const json_t *owner, const char *record_path);
/* No handler fires again. Its containers must have been released. */
void vr_engine_free(VrEngine *engine);
/* References @endpoint. Calls that have begun end where they began. */
void vr_engine_aim(VrEngine *engine, VrEndpoint *endpoint);

/* Asks whether the engine is well, in place of any such question that is still open. The callback gets
 * {"kind", "version", "platform"}, or a @fault. Containers can be made once this has succeeded. */
typedef void (*VrEngineCallback)(void *data, const json_t *about, const char *fault);
void vr_engine_check(VrEngine *engine, VrEngineCallback callback, void *data);

/* Removes our containers and networks, except those whose run or team is wanted. @what is "run" or "team". */
typedef bool (*VrIsWanted)(void *data, const char *what, const char *id);
void vr_engine_sweep(VrEngine *engine, VrIsWanted is_wanted, void *data);
/* Removes the images that we pulled, and that no container has used for @idle_ms. */
void vr_engine_sweep_images(VrEngine *engine, int64_t idle_ms);

typedef struct VrContainer VrContainer;

typedef struct {
    /* One line for the build's log. It must call nothing here. */
    void (*note)(void *data, const char *line);
    /* The image is being pulled; or with NULL, no longer. Likewise. */
    void (*pulling)(void *data, const char *image);
    /* @link is up, and is borrowed from the container. */
    void (*ready)(void *data, VrLink *link);
    /* The last call, before "ready" or after it. The run's own image or settings are to blame unless
     * @is_engine_fault. */
    void (*failed)(void *data, const char *cause, bool is_engine_fault);
} VrContainerHandlers;

/* @settings is a Cloud's spec.docker. @wish is what vr_cloud_container() gives, and also "run", "team",
 * "teamUid", "processes", a registry's "login"?, whether the team "hasOwnLogin", and whether the image is
 * "guarded": one that a team must show that it can pull. Both are referenced. */
VrContainer *vr_container_start(VrEngine *engine, json_t *settings, json_t *wish,
                                const VrContainerHandlers *handlers, void *data);
/* False if it has certainly brought no new image to the engine. Accepts NULL. */
bool vr_container_may_have_pulled(const VrContainer *container);
/* Removes it, with whatever runs in it. Its link's processes must have been closed. Accepts NULL. */
void vr_container_release(VrContainer *container);

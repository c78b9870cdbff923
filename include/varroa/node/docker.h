/* docker.h: single-use containers on a Docker or Podman engine, over the Engine API.
 * Handlers fire from the loop, never from inside a call below, and may make any of those calls. */
#pragma once

#include "varroa/base/endpoint.h"
#include "varroa/node/container.h"

typedef struct VrEngine VrEngine;

/* Borrows @owner. The file at @record_path lists the images that the engine pulled for us. */
VrEngine *vr_engine_new(VrLoop *loop, const VrNodeOwner *owner, const char *record_path);
/* No handler fires again. Its containers must have been freed. */
void vr_engine_free(VrEngine *engine);
/* References @endpoint. Calls that have begun end where they began. */
void vr_engine_aim(VrEngine *engine, VrEndpoint *endpoint);

/* Asks whether the engine is well, in place of any such question that is still open. Containers can be made
 * once this has succeeded. */
void vr_engine_check(VrEngine *engine, VrEngineCallback callback, void *data);

/* Removes our containers and networks, except those whose run or team is wanted. */
void vr_engine_sweep(VrEngine *engine, VrIsWanted is_wanted, void *data);
/* Removes the images that we pulled, and that no container has used for @idle_ms. */
void vr_engine_sweep_images(VrEngine *engine, int64_t idle_ms);

/* @settings is a Cloud's spec.docker. @spec is what vr_cloud_container() gives, and also "run", "team",
 * "teamUid", "placement", "processes", a registry's "login"?, whether the team "hasOwnLogin", and whether the
 * image is "guarded": one that a team must show that it can pull. Both are referenced. */
VrLink *vr_container_start(VrEngine *engine, json_t *settings, json_t *spec,
                           const VrContainerHandlers *handlers, void *data);
/* False if the container whose link this is has certainly brought no new image to the engine. */
bool vr_container_may_have_pulled(const VrLink *link);

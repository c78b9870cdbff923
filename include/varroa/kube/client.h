/* client.h: calls to a Kubernetes API. Credentials are found, and found again, on a worker; a 429 is waited
 * out. Callbacks fire from the loop, never from inside a call below, and may make any of those calls. */
#pragma once

#include "varroa/base/json.h"
#include "varroa/base/loop.h"
#include "varroa/base/stream.h"
#include "varroa/kube/access.h"

typedef struct VrKube VrKube;
typedef struct VrKubeCall VrKubeCall;

VrKube *vr_kube_new(VrLoop *loop);
/* Cancels its calls. Its watches must have been freed. */
void vr_kube_free(VrKube *kube);
/* For the calls from now on. It is copied. */
void vr_kube_configure(VrKube *kube, const VrKubeconfig *config);
VrLoop *vr_kube_loop(const VrKube *kube);

typedef struct {
    unsigned status;   /* 0 if no whole answer came */
    const char *fault; /* NULL if it went well */
    json_t *body;
    VrStream *stream; /* of an exec; the callback may steal it */
    const char *text; /* the answer as it came, for one that need not be JSON */
} VrKubeReply;

/* Called once. The VrKubeCall is gone by then. */
typedef void (*VrKubeCallback)(void *data, VrKubeReply *reply);

/* These take @path. This one steals @body, which may be NULL, as may @callback. */
VrKubeCall *vr_kube_call(VrKube *kube, const char *method, char *path, json_t *body, VrKubeCallback callback,
                         void *data);
/* The reply has the "items" of every page, or past 20,000 a fault. @path must have a query. */
VrKubeCall *vr_kube_list(VrKube *kube, char *path, VrKubeCallback callback, void *data);
/* Appends each line of the answer to the array @lines as it comes, and then starts @arrived. */
VrKubeCall *vr_kube_stream(VrKube *kube, char *path, json_t *lines, VrTimer *arrived, VrKubeCallback callback,
                           void *data);
/* Opens a WebSocket that speaks version 5 or 4 of the channel protocol. */
VrKubeCall *vr_kube_exec(VrKube *kube, char *path, VrKubeCallback callback, void *data);
void vr_kube_cancel(VrKubeCall *call); /* accepts NULL */

/* Follows a collection through breaks and gaps: after any, what was missed is delivered. */
typedef struct VrKubeWatch VrKubeWatch;

typedef struct {
    void (*changed)(void *data, json_t *object, bool deleted);
    /* It cannot follow, and is trying again; or with a NULL @reply, it can again. May be NULL. */
    void (*troubled)(void *data, const VrKubeReply *reply);
    /* After the changes that each whole list brought. May be NULL. */
    void (*listed)(void *data, const json_t *list);
} VrKubeWatchHandlers;

/* Takes @path, which must have a query. */
VrKubeWatch *vr_kube_watch(VrKube *kube, char *path, const VrKubeWatchHandlers *handlers, void *data);
void vr_kube_watch_free(VrKubeWatch *watch); /* accepts NULL */

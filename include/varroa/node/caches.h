/* caches.h: what is done on a node for a build's cache. src/node/shell/posix_caches.sh describes each call.
 * Handlers fire from the loop, never from inside a function below, and may use any of them. */
#pragma once

#include "varroa/node/machine.h"

typedef struct VrCacheCall VrCacheCall;

typedef struct {
    const char *root, *run;
    /* WORK.TRY, for temporary directories. A shell that has lost its link may still be at an earlier try's.
     */
    const char *word;
    const char *directory; /* the cached one: absolute, or below "~/", or relative to the run's workspace */
    const char *store;     /* NULL if the node keeps nothing */
    bool has_many_users;   /* that share the store */
} VrCachePlace;

typedef struct {
    void (*output)(void *data, const char *bytes, size_t length);
    void (*fact)(void *data, const char *word, const char *text);
    /* The call takes input, and all that it was given has been passed on. */
    void (*hungry)(void *data);
    /* The call is gone by then. */
    void (*ended)(void *data, VrNodeOperationOutcome outcome, const char *fault);
} VrCacheCallHandlers;

/* @words are the call's name and its arguments, and end with NULL. Borrows @handlers. The call must be gone
 * before its machine is. */
VrCacheCall *vr_cache_call_start(VrMachine *machine, const VrCachePlace *place, const char *const *words,
                                 const VrCacheCallHandlers *handlers, void *data);
bool vr_cache_call_is_hungry(const VrCacheCall *call);
void vr_cache_call_write(VrCacheCall *call, GBytes *bytes);
/* Holds its output back on the node. */
void vr_cache_call_hold(VrCacheCall *call, bool held);
void vr_cache_call_cancel(VrCacheCall *call); /* accepts NULL */

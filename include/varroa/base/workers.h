/* workers.h: sharing a loop's worker threads, for work that a tenant can make slow, such as a clone.
 * Everything here is called on that loop. */
#pragma once

#include "varroa/base/loop.h"

#define VR_WORKERS_PER_GROUP 32
/* Of all groups together. A group with none at work may always start one. */
#define VR_WORKERS_SHARED 160

typedef struct VrWork VrWork;

/* Its texts are copied. */
typedef struct {
    const char *kind, *team; /* together, its group. A free worker goes to the group that has the fewest */
    /* Something of the group's that only @capacity may use at once, in the order in which they came. Waiting
     * for it holds no worker. May be NULL. */
    const char *resource;
    unsigned capacity;
} VrWorkClaim;

/* As vr_loop_offload(), once the @claim allows. The result lasts until @done is called. */
VrWork *vr_work_submit(VrLoop *loop, const VrWorkClaim *claim, VrCallback work, VrCallback done, void *data);
/* Passes its resource on before it is done. A repeat does nothing. */
void vr_work_release(VrWork *work);

/* For loop.c, which has one of these for each loop. */
typedef struct VrWorkQueue VrWorkQueue;
VrWorkQueue *vr_work_queue_new(VrLoop *loop);
void vr_work_queue_free(VrWorkQueue *workers); /* once all work is done */
VrWorkQueue *vr_loop_work_queue(const VrLoop *loop);

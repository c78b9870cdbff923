/* transfer.h: a cache on its way between the operator and a node. A worker talks to the operator and does the
 * compressing, the loop talks to the node, and a queue of a few MiB lies between them. Nothing is put on the
 * cell's disk. Everything here is for the loop. */
#pragma once

#include "cell/core/core.h"
#include "varroa/model/cache.h"

typedef struct VrCacheTransfer VrCacheTransfer;

typedef struct {
    VrCell *cell;
    const char *team_uid;
    const char *path; /* the operator's, with a query */
    /* There are bytes to take, or room to give more, or it is over. It may free the transfer. */
    VrCallback wake;
    void *data;
} VrCacheTransferSpec;

/* Of a cache that has @bytes. With its @tar_bytes it is decompressed, and with 0 passed on as it is. */
VrCacheTransfer *vr_cache_download(const VrCacheTransferSpec *spec, int64_t bytes, int64_t tar_bytes);
/* NULL if there are none just now. */
GBytes *vr_cache_transfer_take(VrCacheTransfer *transfer);

/* Of what the @filter takes of a tar, which is not trusted. */
VrCacheTransfer *vr_cache_upload(const VrCacheTransferSpec *spec, VrCacheFilter *filter);
/* Takes a copy in any case, and returns whether it has room for more. */
bool vr_cache_transfer_give(VrCacheTransfer *transfer, const char *bytes, size_t length);
bool vr_cache_transfer_has_room(VrCacheTransfer *transfer);
/* Once it is done: a new {"bytes", "unpackedBytes", "files"}. */
json_t *vr_cache_upload_totals(const VrCacheTransfer *transfer);

/* The node will neither give nor take any more. */
void vr_cache_transfer_close(VrCacheTransfer *transfer);
bool vr_cache_transfer_is_upload(const VrCacheTransfer *transfer);
bool vr_cache_transfer_is_done(const VrCacheTransfer *transfer);
const GError *vr_cache_transfer_error(const VrCacheTransfer *transfer); /* NULL until it has failed */
void vr_cache_transfer_free(VrCacheTransfer *transfer);                 /* accepts NULL */

/* The pause before a request that met @response is made again, which it counts in @failures; or -1 to give
 * up. A build waits some ten seconds for an operator that is away, and then does without its cache. */
int64_t vr_cache_retry_ms(const VrResponse *response, unsigned *failures);

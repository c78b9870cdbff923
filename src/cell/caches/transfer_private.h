/* transfer_private.h: a transfer as its worker sees it. */
#pragma once

#include "transfer.h"

struct VrCacheTransfer {
    /* The loop's. */
    VrLoop *loop;
    VrCallback wake; /* NULL once it is freed */
    void *data;
    bool is_done;

    /* Under the lock. */
    GMutex lock;
    GCond changed;
    GQueue queue; /* GBytes */
    size_t queued_bytes;
    bool is_closed, is_waking;
    int stopped; /* atomic too */

    /* The worker's, until it is done. */
    bool (*run)(VrCacheTransfer *transfer, GError **error);
    VrApi *api;
    char *path;
    VrCacheFilter *filter; /* only an upload has one */
    int64_t bytes, tar_bytes, files;
    GError *error;
};

/* Takes over the members that are the worker's from @settings, and starts it. */
VrCacheTransfer *vr_cache_transfer_start(const VrCacheTransferSpec *spec, const VrCacheTransfer *settings);

/* These block. The first takes @bytes, and is false if nobody wants them. The second gives NULL at the end.
 */
bool vr_cache_transfer_push(VrCacheTransfer *transfer, GBytes *bytes);
GBytes *vr_cache_transfer_pop(VrCacheTransfer *transfer);
/* Makes a request at the byte @offset, once. @spec has its method and what it sends or takes. */
void vr_cache_transfer_request(VrCacheTransfer *transfer, VrFetchSpec spec, int64_t offset,
                               VrResponse *response);
/* Waits before another try after @response; false if there is to be none. */
bool vr_cache_transfer_pause(VrCacheTransfer *transfer, const VrResponse *response, unsigned *failures);

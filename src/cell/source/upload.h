/* upload.h: gets a run's upload from the operator, but for the layers that the cell has already. */
#pragma once

#include "cell/core/core.h"
#include "varroa/checkout/snapshot.h"

typedef struct VrUploadFetch VrUploadFetch;

/* Takes @snapshot, or gets an @error, which is VR_ERROR_FAILED if the cell is at fault. It fires from the
 * loop, never from inside a call below, and the VrUploadFetch is gone by then. */
typedef void (*VrUploadCallback)(void *data, VrSnapshot *snapshot, const GError *error);
VrUploadFetch *vr_upload_fetch(VrCell *cell, const char *team_uid, const VrUplink *uplink,
                               VrUploadCallback callback, void *data);
void vr_upload_fetch_cancel(VrUploadFetch *fetch); /* accepts NULL */

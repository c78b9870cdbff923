/* delivery.h: making a directory on a node hold a snapshot, with only what the node lacks. */
#pragma once

#include "node_handle.h"
#include "varroa/checkout/snapshot.h"

typedef struct VrSourceDelivery VrSourceDelivery;

/* Gets how the node's part ended, or else an @error of the cell's, which is VR_ERROR_FAILED unless the source
 * is at fault. It fires from the loop, and the delivery is gone by then. */
typedef void (*VrDeliveryCallback)(void *data, const VrNodeOperationResult *result, const GError *error);

/* The absolute @directory keeps what builds have made in it. NULL is the attempt's own workspace, which
 * starts empty. The node must be in reach, and the delivery must be cancelled when it no longer is. */
VrSourceDelivery *vr_delivery_start(VrNodeHandle *node_handle, const char *directory, VrSnapshot *snapshot,
                                    VrDeliveryCallback callback, void *data);
void vr_delivery_cancel(VrSourceDelivery *delivery); /* accepts NULL */

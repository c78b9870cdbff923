#pragma once

#include "attempt.h"

struct VrCellAttempts {
    GHashTable *node_handles; /* VrNodeHandle, by attempt id; their holders own them */
    GHashTable *dated_stores; /* of containers, by volume and name: when each was last dated there */
};

/* store_sweep.c: looking after the stores in a container's volume, through that container, while its build
 * runs. */
typedef struct VrStoreSweep VrStoreSweep;
/* The absolute path of the store @name, which is dated soon; NULL if there is no volume, or it is being
 * removed. */
char *vr_store_sweep_use(VrNodeHandle *node_handle, const char *name);
void vr_store_sweep_free(VrStoreSweep *sweep); /* accepts NULL */

/* How node handles hear of their machines. */
extern const VrRunnerListener vr_node_handles_runner_listener;
extern const VrCloudListener vr_node_handles_cloud_listener;

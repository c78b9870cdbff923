#pragma once

#include "attempt.h"

struct VrCellAttempts {
    GHashTable *node_handles; /* VrNodeHandle, by attempt id; their holders own them */
};

/* How node handles hear of their machines. */
extern const VrRunnerListener vr_node_handles_runner_listener;
extern const VrCloudListener vr_node_handles_cloud_listener;

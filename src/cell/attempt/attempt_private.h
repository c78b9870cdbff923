#pragma once

#include "attempt.h"

struct VrCellAttempts {
    GHashTable *node_handles; /* VrNodeHandle, by attempt id; their holders own them */
};

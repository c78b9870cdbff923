#pragma once

#include "stats.h"

struct VrStats {
    json_t *counts; /* by the uid of what they are about */
};

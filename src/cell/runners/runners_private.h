#pragma once

#include "runners.h"

struct VrCellRunners {
    GHashTable *nodes;    /* VrCellNode, by name */
    GHashTable *retiring; /* VrCellNode that are gone from the feed, but still stopping builds */
    GHashTable *checks;   /* by id */
};

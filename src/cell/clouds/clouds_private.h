#pragma once

#include "clouds.h"

struct VrCellClouds {
    GHashTable *by_uid;           /* VrCellCloud; those that are gone from the feed stay a while */
    GHashTable *managers;         /* by the uid of their objects */
    GHashTable *capacity_queries; /* by id */
};

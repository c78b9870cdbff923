/* module.h: the folder's state, and what its module calls. */
#pragma once

#include "cell/core/core.h"
#include "source.h"

struct VrCellSources {
    GHashTable *listings; /* by id */
    VrTimer *prune;
    GQueue libraries; /* library_cache.c's, the latest first */
};

/* mirror_sweep.c: removes the mirrors that have long been idle, now and then every few heartbeats. */
void vr_sources_prune(void *cell);

void vr_library_cache_clear(VrCell *cell);

/* listing.c: a repository's refs, for a poll */
void vr_cell_listing_update(VrCell *cell, const char *id, const json_t *entry);
void vr_cell_listing_free(void *listing);

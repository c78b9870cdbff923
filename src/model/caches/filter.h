/* filter.h: what a listing needs of a filter, beyond varroa/model/cache.h. */
#pragma once

#include "varroa/model/cache.h"

uint64_t vr_cache_hash(uint64_t seed, const char *text);
bool vr_cache_filter_excludes(const VrCacheFilter *filter, const char *path);
/* It is part of every listing's, since a copy that one filter has thinned is not whole for another. */
uint64_t vr_cache_filter_fingerprint(const VrCacheFilter *filter);

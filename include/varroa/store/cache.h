/* cache.h: a role's copy of what it watches, in SQLite, so that it can restart while the operator is
 * away. It is disposable: one that cannot be read is started afresh, and writes are not synced.
 * Values are sealed with a key made from the role's token. */
#pragma once

#include "varroa/base/json.h"

typedef struct VrCache VrCache;

VrCache *vr_cache_open(const char *path, const char *token, GError **error);
void vr_cache_close(VrCache *cache); /* accepts NULL */

/* An object of everything in the cache that this token can open. */
json_t *vr_cache_load(VrCache *cache);
/* Writes an object of changes in one transaction; a null value deletes its key. */
void vr_cache_save(VrCache *cache, json_t *changes);

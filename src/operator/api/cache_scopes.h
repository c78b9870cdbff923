/* cache_scopes.h: whose caches a run may write, and whose it may read. It follows from the run alone, and not
 * from anything that its Jenkinsfile or its node says. */
#pragma once

#include "operator/runs/runs.h"

#define VR_CACHE_MAX_SCOPES 3

/* Each has only its scope filled in. The first is the run's own, and the only one that it writes. */
typedef struct {
    VrSavedCache scopes[VR_CACHE_MAX_SCOPES];
    size_t count;
} VrCacheScopes;

/* In the order in which they are searched. @default_branch may be NULL. The result must be cleared. */
VrCacheScopes vr_cache_scopes_of(const VrRun *run, const char *default_branch);
void vr_cache_scopes_clear(VrCacheScopes *scopes);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrCacheScopes, vr_cache_scopes_clear)

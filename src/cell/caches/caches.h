/* caches.h: putting a cache in place on a node before a build, and saving it afterwards. Whatever goes wrong
 * is a line in the log, and at worst a miss. Callbacks fire from the loop, never from inside a call below.
 *
 * The operator has each cache as a compressed tar, and says which version a run gets. A node keeps one spare
 * copy in its store, and the fingerprints of the copies that it has had. So restoring lists a directory, and
 * then renames it, or finds it in place. A copy is only ever in the hands of one workspace. */
#pragma once

#include "cell/attempt/attempt.h"
#include "varroa/base/members.h"

typedef struct VrCacheWork VrCacheWork;

/* Work copies what it needs of this, and borrows the first three, which must outlive it. */
typedef struct {
    VrNodeHandle *node_handle;
    const VrUplink *uplink;
    VrBuildLog *log;
    VrMachine *container; /* in which the build runs, if it is a pod's and not the first */
    const char *word;     /* the same each time that this work is begun, and no other work's on the node */

    const char *path, *name, *default_branch; /* what the operator finds it by; the last two may be NULL */
    const char *directory;                    /* as in VrCachePlace */
    bool is_inside_workspace;
    bool is_workspace_kept;            /* otherwise a directory in it is moved away once it is saved */
    const json_t *includes, *excludes; /* as for vr_cache_filter_new() */
    bool default_excludes;

    json_t *key_files; /* patterns, or NULL */
    const char
        *key_directory; /* NULL for a command, whose patterns are not Ant's, and start in its workspace */
} VrCacheSpec;

typedef enum {
    VR_CACHE_SAVE,
    VR_CACHE_SKIP,       /* as the build does every time */
    VR_CACHE_HAS_FAILED, /* so it is only left for the node's next build */
} VrCacheIntent;

typedef struct {
    VrCacheIntent intent;
    const json_t *restored; /* the "state" that restoring it ended with, or NULL */
    int64_t most_bytes;     /* past which all the job's caches are removed; VR_NO_NUMBER for no limit */
} VrCacheSaving;

/* It must free the work. With a @lost cause, the machine dropped out of sight, and the work may be begun
 * again. Otherwise the borrowed @outcome has "notes" for the log. After restoring it also has the "state",
 * and after saving the directory's "bytes" and whether it is "tooLarge". */
typedef void (*VrCacheCallback)(void *data, const char *lost, json_t *outcome);

/* The node's machine must be in reach, and the work must be freed before that goes. */
VrCacheWork *vr_cache_restore_start(const VrCacheSpec *spec, VrCacheCallback callback, void *data);
VrCacheWork *vr_cache_save_start(const VrCacheSpec *spec, const VrCacheSaving *saving,
                                 VrCacheCallback callback, void *data);
void vr_cache_work_free(VrCacheWork *work); /* accepts NULL */
/* A new outcome, for work on the cache of @path that has lost its machine too often. */
json_t *vr_cache_outcome_of_loss(const char *path, const char *cause);

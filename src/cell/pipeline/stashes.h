/* stashes.h: a pipeline's stashes, each a tree in a file, which counts in its team's share of the disk. */
#pragma once

#include "pipeline_run.h"

typedef struct {
    int tree;     /* -1 if it is empty, or lost */
    bool is_lost; /* with an earlier process's data directory */
} VrStash;

/* For a pipeline's "stashes". Removing one closes its file. */
GHashTable *vr_stashes_new(void);
/* NULL if there is none. */
const VrStash *vr_stash_find(const VrPipeline *pipeline, const char *name);
/* Takes the file at @tree, which is -1 for an empty stash. Past a limit it is VR_ERROR_FORBIDDEN, takes
 * nothing, and leaves an earlier stash of that @name. */
bool vr_stash_put(VrPipeline *pipeline, const char *name, int *tree, GError **error);
/* In a replay: brings back one that had this @size. */
void vr_stash_recall(VrPipeline *pipeline, const char *name, int64_t size);

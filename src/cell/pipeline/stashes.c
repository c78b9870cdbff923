#include "stashes.h"
#include "disk_share.h"
#include "saved_files.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define MAX_STASHES 200
#define MAX_STASHED_BYTES (INT64_C(8) << 30) /* of them all */

static void stash_free(void *data)
{
    g_autofree VrStash *stash = data;
    vr_fd_close(stash->tree);
}

GHashTable *vr_stashes_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, stash_free);
}

const VrStash *vr_stash_find(const VrPipeline *pipeline, const char *name)
{
    return g_hash_table_lookup(pipeline->stashes, name);
}

/* In bytes, if @tree became the stash of that @name. */
static int64_t growth_by(const VrPipeline *pipeline, const char *name, int tree)
{
    const VrStash *replaced = vr_stash_find(pipeline, name);
    return vr_tree_bytes(tree) - (replaced ? vr_tree_bytes(replaced->tree) : 0);
}

static void replace(VrPipeline *pipeline, const char *name, VrStash stash)
{
    g_hash_table_insert(pipeline->stashes, g_strdup(name), g_memdup2(&stash, sizeof stash));
}

bool vr_stash_put(VrPipeline *pipeline, const char *name, int *tree, GError **error)
{
    int64_t growth = growth_by(pipeline, name, *tree), bytes = growth;
    const VrStash *stash;
    vr_table_foreach (pipeline->stashes, stash)
        bytes += vr_tree_bytes(stash->tree);
    size_t count = g_hash_table_size(pipeline->stashes) + !vr_stash_find(pipeline, name);
    if (count > MAX_STASHES || bytes > MAX_STASHED_BYTES)
        return vr_fail(error, VR_ERROR_FORBIDDEN, "a run has at most %d stashes, of 8 GiB in all",
                       MAX_STASHES);
    if (!vr_cell_pipeline_claim_disk(pipeline, growth, "stashed files", error))
        return false;
    vr_cell_pipeline_keep(pipeline, name, *tree);
    replace(pipeline, name, (VrStash){g_steal_fd(tree)});
    return true;
}

void vr_stash_recall(VrPipeline *pipeline, const char *name, int64_t size)
{
    int tree = size ? vr_cell_pipeline_reopen(pipeline, name, size) : -1;
    vr_cell_pipeline_count_disk(pipeline, growth_by(pipeline, name, tree));
    replace(pipeline, name, (VrStash){tree, .is_lost = size && tree < 0});
}

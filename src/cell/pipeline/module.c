#include "cell/runners/runners.h"
#include "pipeline_private.h"
#include "varroa/base/text.h"

bool vr_cell_pipelines_follow_run(VrCell *cell, const char *id, const json_t *entry)
{
    if (json_object_get(entry, "pipeline") || g_hash_table_contains(cell->pipelines->by_id, id))
        vr_pipeline_update(cell, id, entry);
    else if (json_object_get(entry, "part") || g_hash_table_contains(cell->pipelines->allocated_nodes, id))
        vr_allocated_node_update(cell, id, entry);
    else
        return false;
    return true;
}

static void take_answer(VrCell *cell, const char *key, const json_t *answer)
{
    if (answer)
        vr_task_take_answer(cell, key, answer);
}

/* --- What pipelines still need on runners. */

/* A pipeline that is resumed takes its nodes only as its replay comes to them. */
static bool needs_attempt(const VrCell *cell, const char *id)
{
    const json_t *entry = vr_feed_get(cell->feed, "run/", id);
    return vr_json_at(entry, "part") && vr_json_at(entry, "resume") &&
           !g_hash_table_contains(cell->pipelines->allocated_nodes, id);
}

static bool awaits_replay(const VrCellNode *node)
{
    const VrPipeline *pipeline;
    vr_table_foreach (node->cell->pipelines->by_id, pipeline) {
        if (!pipeline->over && vr_journal_is_replaying(pipeline->journal) &&
            vr_json_contains(vr_json_at(pipeline->entry, "resume.nodes"), node->name))
            return true;
    }
    return false;
}

static void list_held_paths(const VrCellNode *node, GPtrArray *paths)
{
    char *key;
    vr_table_foreach (node->cell->pipelines->in_use, key)
        g_ptr_array_add(paths, key);
}

static void list_wanted_workspaces(const VrCell *cell, const char *team_uid, GPtrArray *names)
{
    const VrPipeline *pipeline;
    vr_table_foreach (cell->pipelines->by_id, pipeline) {
        if (!pipeline->over && vr_str_equal(vr_json_str(pipeline->entry, "teamUid"), team_uid))
            g_ptr_array_add(names, (char *)vr_pipeline_workspace(pipeline));
    }
}

/* --- The module. */

static void open_pipelines(VrCell *cell)
{
    static const VrRunnerListener listener = {.needs_attempt = needs_attempt,
                                              .awaits_replay = awaits_replay,
                                              .list_held_paths = list_held_paths,
                                              .list_wanted_workspaces = list_wanted_workspaces};
    vr_runners_listen(cell, &listener);
    cell->pipelines = g_new(VrCellPipelines, 1);
    *cell->pipelines = (VrCellPipelines){
        .by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_pipeline_free),
        .slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, vr_slots_free),
        .allocated_nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_allocated_node_free),
        .in_use = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .disk_shares = json_object()};
}

static void stop_pipelines(VrCell *cell)
{
    g_hash_table_remove_all(cell->pipelines->by_id);
    g_hash_table_remove_all(cell->pipelines->slots);
    g_hash_table_remove_all(cell->pipelines->allocated_nodes);
}

static void close_pipelines(VrCell *cell)
{
    g_hash_table_unref(cell->pipelines->by_id);
    g_hash_table_unref(cell->pipelines->slots);
    g_hash_table_unref(cell->pipelines->allocated_nodes);
    g_hash_table_unref(cell->pipelines->in_use);
    json_decref(cell->pipelines->disk_shares);
    g_free(cell->pipelines);
}

static const VrFeedRoute routes[] = {
    {"answer/", take_answer},
    {NULL},
};

const VrCellModule vr_cell_pipelines_module = {
    .open = open_pipelines,
    .routes = routes,
    .synced = vr_pipelines_remove_saved_files,
    .stop = stop_pipelines,
    .close = close_pipelines,
};

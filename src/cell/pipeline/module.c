#include "module.h"
#include "cell/runners/runners.h"
#include "interpreter_slots.h"
#include "journal.h"
#include "saved_files.h"
#include "task.h"
#include "varroa/base/text.h"

bool vr_cell_pipelines_have_run(const VrCell *cell, const char *id)
{
    return g_hash_table_contains(cell->pipelines->by_id, id) ||
           g_hash_table_contains(cell->pipelines->grants, id);
}

bool vr_cell_pipelines_follow_run(VrCell *cell, const char *id, VrAssignment *assignment)
{
    bool is_pipeline = assignment && assignment->kind == VR_ASSIGNMENT_PIPELINE;
    bool is_allocation = assignment && assignment->kind == VR_ASSIGNMENT_ALLOCATION;
    if (is_pipeline || g_hash_table_contains(cell->pipelines->by_id, id))
        vr_cell_pipeline_update(cell, id, assignment);
    else if (is_allocation || g_hash_table_contains(cell->pipelines->grants, id))
        vr_allocated_node_update(cell, id, assignment);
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
    const VrAssignment *grant = g_hash_table_lookup(cell->pipelines->grants, id);
    return grant && grant->is_resumed && !g_hash_table_contains(cell->pipelines->allocated_nodes, id);
}

static bool awaits_replay(const VrCellNode *node)
{
    const VrPipeline *pipeline;
    vr_table_foreach (node->cell->pipelines->by_id, pipeline) {
        if (!pipeline->over && vr_journal_is_replaying(pipeline->journal) &&
            vr_json_contains(pipeline->assignment->resume.nodes, node->name))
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
        if (!pipeline->over && vr_str_equal(pipeline->assignment->team_uid, team_uid))
            g_ptr_array_add(names, (char *)vr_cell_pipeline_workspace(pipeline));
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
        .by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_cell_pipeline_free),
        .slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, vr_slots_free),
        .grants = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)vr_assignment_unref),
        .allocated_nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_allocated_node_free),
        .in_use = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .disk_shares = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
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
    g_hash_table_unref(cell->pipelines->grants);
    g_hash_table_unref(cell->pipelines->allocated_nodes);
    g_hash_table_unref(cell->pipelines->in_use);
    g_hash_table_unref(cell->pipelines->disk_shares);
    g_free(cell->pipelines);
}

static const VrFeedRoute routes[] = {
    {"answer/", take_answer},
    {NULL},
};

const VrCellModule vr_cell_pipelines_module = {
    .open = open_pipelines,
    .routes = routes,
    .synced = vr_cell_pipelines_remove_saved_files,
    .stop = stop_pipelines,
    .close = close_pipelines,
};

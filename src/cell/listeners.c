/* Listeners that belong in the modules of the folders that they speak for. */
#include "cell/attempt/attempt.h"
#include "cell/clouds/clouds.h"
#include "cell/pipeline/pipeline_private.h"
#include "cell/runners/runners.h"
#include "status.h"
#include "varroa/base/text.h"

/* --- clouds/ */

static void follow_runner(VrCellNode *node)
{
    vr_cell_clouds_follow(node);
}

void vr_cell_cloud_changed(VrCellCloud *cloud)
{
    vr_cell_status_changed(cloud->cell);
}

/* --- attempt/ */

static void on_online(VrCellNode *node)
{
    vr_node_handles_tell(node, VR_NODE_ONLINE);
}

static void on_offline(VrCellNode *node)
{
    vr_node_handles_tell(node, VR_NODE_OFFLINE);
}

static void on_removed(VrCellNode *node)
{
    vr_node_handles_tell(node, VR_NODE_REMOVED);
}

/* --- pipeline/ */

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

/* --- */

void vr_cell_listen(VrCell *cell)
{
    static const VrRunnerListener clouds = {.state_changed = follow_runner};
    vr_runners_listen(cell, &clouds);

    /* attempt/ */
    static const VrRunnerListener attempts = {.online = on_online,
                                              .offline = on_offline,
                                              .removed = on_removed,
                                              .needs_attempt = vr_node_handle_is_live};
    vr_runners_listen(cell, &attempts);

    /* pipeline/ */
    static const VrRunnerListener pipelines = {.awaits_replay = awaits_replay,
                                               .list_held_paths = list_held_paths,
                                               .list_wanted_workspaces = list_wanted_workspaces};
    vr_runners_listen(cell, &pipelines);
}

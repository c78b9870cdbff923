#include "clouds_private.h"
#include "varroa/base/log.h"

static void update_cloud(VrCell *cell, const char *uid, const json_t *entry)
{
    if (!entry) {
        vr_cell_cloud_retire(cell, uid);
        return;
    }
    g_autoptr(GError) error = NULL;
    VrCloudConfig *config = vr_cloud_config_from_json(entry, &error);
    if (!config) {
        /* Its earlier teams and login may have been withdrawn, so it cannot go on with those. */
        vr_log("cell", "the cloud %s is left out, since %s", vr_json_str(entry, "name") ?: uid,
               error->message);
        vr_cell_cloud_retire(cell, uid);
        return;
    }
    vr_cell_cloud_configure(cell, uid, vr_cloud_driver_for(config->type), config);
}

static void open_clouds(VrCell *cell)
{
    static const VrRunnerListener listener = {.state_changed = vr_cloud_tunnels_follow};
    cell->clouds = g_new(VrCellClouds, 1);
    *cell->clouds = (VrCellClouds){
        .by_uid = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_cell_cloud_free),
        .managers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_manager_free),
        .capacity_queries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_capacity_query_free)};
    vr_runners_listen(cell, &listener);
}

static void stop_clouds(VrCell *cell)
{
    g_hash_table_remove_all(cell->clouds->managers);
    g_hash_table_remove_all(cell->clouds->by_uid);
    g_hash_table_remove_all(cell->clouds->capacity_queries);
}

static void close_clouds(VrCell *cell)
{
    g_hash_table_unref(cell->clouds->managers);
    g_hash_table_unref(cell->clouds->by_uid);
    g_hash_table_unref(cell->clouds->capacity_queries);
    g_slist_free(cell->clouds->listeners);
    g_free(cell->clouds);
}

static const VrFeedRoute routes[] = {
    {"cloud/", update_cloud},
    {"manager/", vr_manager_update},
    {"survey/", vr_capacity_query_update},
    {NULL},
};

const VrCellModule vr_cell_clouds_module = {
    .open = open_clouds,
    .routes = routes,
    .stop = stop_clouds,
    .close = close_clouds,
};

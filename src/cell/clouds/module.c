#include "cell/core/core.h"
#include "clouds_private.h"

static void open_clouds(VrCell *cell)
{
    cell->clouds = g_new(VrCellClouds, 1);
    *cell->clouds = (VrCellClouds){
        .by_uid = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_cell_cloud_free),
        .managers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_manager_free),
        .capacity_queries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_capacity_query_free)};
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
    g_free(cell->clouds);
}

static const VrFeedRoute routes[] = {
    {"cloud/", vr_cell_cloud_update},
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

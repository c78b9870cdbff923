#include "runners_private.h"

VrCellNode *vr_cell_node_find(const VrCell *cell, const char *name)
{
    return g_hash_table_lookup(cell->runners->nodes, name);
}

GList *vr_cell_nodes(const VrCell *cell)
{
    return g_hash_table_get_values(cell->runners->nodes);
}

static void update_node(VrCell *cell, const char *name, const json_t *entry)
{
    VrCellNode *node = g_hash_table_lookup(cell->runners->nodes, name);
    if (!node) {
        node = vr_cell_node_new(cell, name);
        g_hash_table_insert(cell->runners->nodes, node->name, node);
    }
    if (entry) {
        vr_cell_node_configure(node, entry);
        return;
    }
    vr_listeners_tell(node, VR_RUNNER_CHANGED);
    g_hash_table_steal(cell->runners->nodes, name);
    vr_cell_node_retire(node);
}

static void take_retirement(VrCell *cell, const char *unused, const json_t *entry)
{
    if (entry)
        vr_workspaces_take_retirement(cell, entry);
}

static void open_runners(VrCell *cell)
{
    cell->runners = g_new(VrCellRunners, 1);
    *cell->runners =
        (VrCellRunners){.nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_cell_node_free),
                        .retiring = g_hash_table_new_full(NULL, NULL, vr_cell_node_free, NULL),
                        .checks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_check_free)};
}

static void stop_runners(VrCell *cell)
{
    g_hash_table_remove_all(cell->runners->checks);
    g_hash_table_remove_all(cell->runners->retiring);
    g_hash_table_remove_all(cell->runners->nodes);
}

static void close_runners(VrCell *cell)
{
    g_hash_table_unref(cell->runners->checks);
    g_hash_table_unref(cell->runners->retiring);
    g_hash_table_unref(cell->runners->nodes);
    g_slist_free(cell->runners->listeners);
    g_free(cell->runners);
}

static const VrFeedRoute routes[] = {
    {"node/", update_node},
    {"check/", vr_check_update},
    {"retirement", take_retirement},
    {NULL},
};

const VrCellModule vr_cell_runners_module = {
    .open = open_runners,
    .routes = routes,
    .stop = stop_runners,
    .close = close_runners,
};

#include "launcher.h"
#include "runners_private.h"
#include "varroa/base/log.h"
#include "workspaces_private.h"

static const VrLauncher *const launchers[] = {
    [VR_LAUNCHER_INBOUND] = &vr_inbound_launcher,
    [VR_LAUNCHER_SSH] = &vr_ssh_launcher,
};

static void update_node(VrCell *cell, const char *name, const json_t *entry)
{
    if (!entry) {
        vr_cell_node_retire(cell, name);
        return;
    }
    g_autoptr(GError) error = NULL;
    VrRunnerConfig *config = vr_runner_config_from_json(entry, &error);
    if (!config) {
        /* Its earlier labels and login may have been withdrawn, so it cannot go on with those. */
        vr_log("cell",
               "%s is left out, since its settings cannot be read: %s; run the same version of the cell "
               "as of the operator",
               name, error->message);
        vr_cell_node_retire(cell, name);
        return;
    }
    vr_cell_node_configure(cell, name, launchers[vr_runner_config_launcher(config)], config);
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
                        .checks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_cell_check_free)};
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
    {"check/", vr_cell_check_update},
    {"retirement", take_retirement},
    {NULL},
};

const VrCellModule vr_cell_runners_module = {
    .open = open_runners,
    .routes = routes,
    .stop = stop_runners,
    .close = close_runners,
};

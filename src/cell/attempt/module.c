#include "attempt_private.h"

static void open_attempts(VrCell *cell)
{
    cell->attempts = g_new(VrCellAttempts, 1);
    *cell->attempts =
        (VrCellAttempts){.node_handles = g_hash_table_new(g_str_hash, g_str_equal),
                         .dated_stores = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    vr_runners_listen(cell, &vr_node_handles_runner_listener);
    vr_cell_clouds_listen(cell, &vr_node_handles_cloud_listener);
}

static void close_attempts(VrCell *cell)
{
    g_hash_table_unref(cell->attempts->node_handles);
    g_hash_table_unref(cell->attempts->dated_stores);
    g_free(cell->attempts);
}

const VrCellModule vr_cell_attempts_module = {
    .open = open_attempts,
    .close = close_attempts,
};

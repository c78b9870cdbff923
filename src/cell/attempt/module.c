#include "attempt_private.h"

static void open_attempts(VrCell *cell)
{
    cell->attempts = g_new(VrCellAttempts, 1);
    *cell->attempts = (VrCellAttempts){.node_handles = g_hash_table_new(g_str_hash, g_str_equal)};
    vr_runners_listen(cell, &vr_node_handles_runner_listener);
    vr_cell_clouds_listen(cell, &vr_node_handles_cloud_listener);
}

static void close_attempts(VrCell *cell)
{
    g_hash_table_unref(cell->attempts->node_handles);
    g_free(cell->attempts);
}

const VrCellModule vr_cell_attempts_module = {
    .open = open_attempts,
    .close = close_attempts,
};

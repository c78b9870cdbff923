#include "command_run.h"

static void open_commands(VrCell *cell)
{
    cell->commands = g_new(VrCellCommands, 1);
    *cell->commands =
        (VrCellCommands){.runs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_command_run_free)};
}

static void stop_commands(VrCell *cell)
{
    g_hash_table_remove_all(cell->commands->runs);
}

static void close_commands(VrCell *cell)
{
    g_hash_table_unref(cell->commands->runs);
    g_free(cell->commands);
}

const VrCellModule vr_cell_commands_module = {
    .open = open_commands,
    .stop = stop_commands,
    .close = close_commands,
};

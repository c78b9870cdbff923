/* command.h: runs of one command, each from its node to its result. */
#pragma once

#include "cell/core/core.h"

extern const VrCellModule vr_cell_commands_module;

/* Follows the feed's entry for a run; NULL means that the operator has withdrawn it. */
void vr_command_run_update(VrCell *cell, const char *id, const json_t *entry);

/* fake_cell.h: a cell with only some of its modules, and no operator. It stops the clock. */
#pragma once

#include "cell/core/core.h"

/* Opens the NULL-terminated @modules, which it borrows. Its feed stays empty, and nothing is ever sent. */
VrCell *fake_cell_new(const VrCellModule *const *modules);
void fake_cell_free(VrCell *cell);
/* Tells the modules of the feed's entry @prefix + @id, and runs what is then due. Steals @entry, which is
 * NULL for one that has gone. */
void fake_cell_feed(VrCell *cell, const char *prefix, const char *id, json_t *entry);

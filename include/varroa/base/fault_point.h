/* fault_point.h: named places at which a test makes something happen, without having to time it.
 *
 * They do nothing unless VARROA_FAULT_POINTS names a directory. Then each point that is reached is added to
 * the file "reached" there. A test arms one by making a file with its id, which goes when the point fires. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether the point with this id fires. Any thread may ask. */
bool vr_fault_point(const char *id_format, ...) G_GNUC_PRINTF(1, 2);

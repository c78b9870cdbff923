/* disk.h: a disk that fails on demand, and knows what a power cut would leave.
 *
 * It stands in for the C library's calls that change files, in the store and in SQLite alike. Each such call
 * under its root is one step. Outside that, and while no disk is mounted, they pass through. */
#pragma once

#include <stdbool.h>

typedef enum {
    DISK_FAILS_ONCE,
    DISK_STAYS_DOWN, /* and so nothing more is written, as after a crash */
} DiskFault;

/* Takes what is under @root as synced. Step number @step, counted from 1, fails; with 0, none does. */
void disk_mount(const char *root, unsigned step, DiskFault fault);
bool disk_has_failed(void);
void disk_mend(void);
/* Fills the new directory @copy with only what was synced. */
void disk_copy_synced(const char *copy);
void disk_unmount(void);

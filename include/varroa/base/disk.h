/* disk.h: the room on a file system, by the measures that the operator and the cells share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t size, free;
} VrDisk;

/* One that does not tell its size is taken to be large and empty. */
VrDisk vr_disk_of(const char *directory);
/* With less than this free it is short, and even what would rather stay must go. */
int64_t vr_disk_margin(VrDisk disk);
/* What one team's unfinished runs may keep there at best. */
int64_t vr_disk_largest_share(VrDisk disk);
/* What they may keep now. As the disk fills, it is no more than they leave free, so that teams do not fill it
 * together either. */
int64_t vr_disk_share(VrDisk disk);

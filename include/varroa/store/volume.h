/* volume.h: the room on the data directory's file system.
 *
 * The store holds some of it in a file, the reserve, and gives that up bit by bit when a transaction meets a
 * full disk. So small changes, and the removals that free the disk, still land. */
#pragma once

#include "varroa/base/disk.h"
#include "varroa/store/store.h"

typedef struct {
    int64_t size, free;
    int64_t spare; /* what large things may take of the free bytes; less than 0 if the disk is short */
    bool is_full;  /* half of the reserve is gone, and the rest is for ending work and cleaning up */
} VrVolume;

VrDisk vr_store_disk(const VrStore *store);
VrVolume vr_store_volume(const VrStore *store);
/* Makes or refills the reserve soon, if there is room. Call it now and then. */
void vr_store_maintain_volume(VrStore *store);

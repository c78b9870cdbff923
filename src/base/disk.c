#include "varroa/base/disk.h"

#include <glib.h>
#include <sys/statvfs.h>

#define GIB (INT64_C(1) << 30)
#define UNKNOWN_BYTES (4096 * GIB)
#define LEAST_SHARE_BYTES (1 << 20) /* so that a disk that is full for a moment refuses no modest team */
#define AMPLE_BYTES (4 * GIB)       /* less than the operator keeps free of a large disk */

VrDisk vr_disk_of(const char *directory)
{
    struct statvfs disk;
    if (statvfs(directory, &disk) < 0 || disk.f_blocks == 0)
        return (VrDisk){UNKNOWN_BYTES, UNKNOWN_BYTES};
    return (VrDisk){(int64_t)MIN(disk.f_blocks * disk.f_frsize, INT64_MAX / 4),
                    (int64_t)MIN(disk.f_bavail * disk.f_frsize, INT64_MAX / 4)};
}

int64_t vr_disk_margin(VrDisk disk)
{
    return MIN(disk.size / 10, GIB);
}

int64_t vr_disk_largest_share(VrDisk disk)
{
    return disk.size / 4;
}

int64_t vr_disk_share(VrDisk disk)
{
    int64_t largest = vr_disk_largest_share(disk);
    return disk.free >= AMPLE_BYTES ? largest : MIN(largest, MAX(disk.free, LEAST_SHARE_BYTES));
}

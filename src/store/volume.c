#include "varroa/store/volume.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store_private.h"
#include "varroa/base/file.h"

#define MIB (INT64_C(1) << 20)
#define LEAST_RESERVE (2 * MIB)
#define MOST_RESERVE (256 * MIB)
#define BYTES_TO_END_A_RUN 4096
#define DRAWS 8 /* that empty a whole reserve */
#define ROOM_TO_START (MIB / 2)
#define MOST_SHRINK_MICROSECONDS 200000 /* for which commits wait */

VrDisk vr_store_disk(const VrStore *store)
{
    return vr_disk_of(store->directory);
}

VrVolume vr_store_volume(const VrStore *store)
{
    VrDisk disk = vr_store_disk(store);
    VrVolume volume = {.size = disk.size, .free = disk.free};
    /* As much again is left free, so that the reserve is not needed for the server's own doing. */
    int64_t room = volume.free + store->reserve_held;
    volume.spare = room - 2 * store->reserve_size;
    volume.is_full = room < store->reserve_size / 2;
    return volume;
}

static char *reserve_path(const VrStore *store)
{
    return g_build_filename(store->directory, "reserve", NULL);
}

static int64_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

/* A larger database has more pages to touch for the same change, and a whole queue is cancelled at once. */
static int64_t due_size(const VrStore *store, int64_t unfinished_runs)
{
    g_autofree char *database = g_build_filename(store->directory, VR_DATABASE_FILE, NULL);
    int64_t size = size_of(database) / 8 + unfinished_runs * BYTES_TO_END_A_RUN;
    return MIN(CLAMP(size / MIB * MIB, LEAST_RESERVE, MOST_RESERVE), vr_store_volume(store).size / 8);
}

bool vr_reserve_draw(VrStore *store)
{
    g_autofree char *path = reserve_path(store);
    int64_t left = MAX(store->reserve_held - MAX(store->reserve_size / DRAWS, 1), 0);
    if (store->reserve_held == 0 || truncate(path, left) < 0)
        return false;
    store->reserve_held = left;
    return true;
}

void vr_reserve_open(VrStore *store)
{
    g_autofree char *path = reserve_path(store);
    store->reserve_held = size_of(path);
    store->reserve_size = due_size(store, 0);
    while (vr_store_volume(store).free < ROOM_TO_START && vr_reserve_draw(store))
        continue;
}

static void refill(VrStore *store)
{
    int64_t unfinished_runs = 0;
    vr_database_int(store->writer, "SELECT count(*) FROM runs WHERE result IS NULL", NULL, &unfinished_runs,
                    NULL);
    int64_t size = due_size(store, unfinished_runs);
    store->reserve_size = size;
    /* What it has just given up is not taken straight back. */
    int64_t held = MIN(size, store->reserve_held + MAX(vr_store_volume(store).free - size / 2, 0));
    if (held == store->reserve_held)
        return;
    g_autofree char *path = reserve_path(store);
    g_auto(VrFd) fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    if (posix_fallocate(fd, 0, held) != 0)
        held = store->reserve_held;
    if (ftruncate(fd, held) == 0)
        store->reserve_held = held;
}

/* Whether the database's unused pages, as an ended pipeline's journal leaves them, matter beside the free
 * room. */
static bool is_hoarding(VrStore *store)
{
    int64_t unused = 0;
    vr_database_int(store->writer,
                    "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size,"
                    " pragma_auto_vacuum WHERE auto_vacuum",
                    NULL, &unused, NULL);
    return unused > MAX(vr_store_volume(store).free / 16, MIB);
}

static void shrink_database(VrStore *store)
{
    int64_t deadline = g_get_monotonic_time() + MOST_SHRINK_MICROSECONDS;
    while (g_get_monotonic_time() < deadline && is_hoarding(store) &&
           vr_database_exec(store->writer, "PRAGMA incremental_vacuum(128); PRAGMA wal_checkpoint", NULL))
        continue;
}

void vr_reserve_maintain(VrStore *store)
{
    if (!atomic_exchange(&store->is_tending_due, false))
        return;
    shrink_database(store);
    refill(store);
}

/* A transaction that writes nothing gives the writer's thread a turn. */
void vr_store_maintain_volume(VrStore *store)
{
    if (!atomic_exchange(&store->is_tending_due, true))
        vr_store_queue_sql(store, "SELECT 1", g_variant_new("()"));
}

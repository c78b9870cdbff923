/* Mirrors are only a cache: they go when they have long been idle, and sooner from a disk that is short. */
#include "module.h"
#include "varroa/base/clock.h"
#include "varroa/base/disk.h"
#include "varroa/checkout/checkout.h"
#include "varroa/checkout/upload.h"

#define SWEEP_HEARTBEATS 4

static bool is_short(const char *directory)
{
    VrDisk disk = vr_disk_of(directory);
    return disk.free < vr_disk_margin(disk);
}

static void prune_teams(const char *teams, int64_t idle_ms)
{
    g_autoptr(GDir) directory = g_dir_open(teams, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(teams, name, NULL);
        vr_checkout_prune(path, idle_ms);
        vr_upload_prune(path, MIN(idle_ms, VR_DAY));
    }
}

static void sweep(void *teams)
{
    static const int64_t idle_ms[] = {30 * VR_DAY, VR_DAY, VR_HOUR, 0};
    for (size_t i = 0; i < G_N_ELEMENTS(idle_ms) && (i == 0 || is_short(teams)); i++)
        prune_teams(teams, idle_ms[i]);
}

void vr_sources_prune(void *data)
{
    VrCell *cell = data;
    vr_loop_offload(cell->loop, sweep, g_free, g_build_filename(cell->directory, "teams", NULL));
    vr_timer_start(cell->sources->prune, SWEEP_HEARTBEATS * vr_cell_heartbeat_ms(cell));
}

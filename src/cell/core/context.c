#include "context.h"

#include "varroa/base/clock.h"

const json_t *vr_cell_config(const VrCell *cell)
{
    return vr_feed_get(cell->feed, "config", "");
}

int64_t vr_cell_heartbeat_ms(const VrCell *cell)
{
    return vr_json_int(vr_cell_config(cell), "heartbeatMs") ?: 15 * VR_SECOND;
}

void vr_cell_status_changed(VrCell *cell)
{
    if (cell->on_status_changed)
        cell->on_status_changed(cell);
}

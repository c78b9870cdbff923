/* After a restart every agent dials at once. Let through together, they would swamp a Jenkins controller, and
 * each would hold descriptors for as long as the slowest. */
#include "door_private.h"
#include "varroa/base/clock.h"

#define SLOTS_PER_CELL 64
#define WAIT_MS (10 * VR_SECOND)

/* Exists while it has a connect slot. */
typedef struct {
    VrDoor *door;
    char *cell;
    unsigned admitted;
    GQueue waiting;
} Line;

struct VrConnectSlot {
    Line *line;
    GList link; /* its data is NULL once the turn is admitted */
    VrTimer *timer;
    VrConnectSlotCallback callback;
    void *data;
};

static void announce(void *data)
{
    const VrConnectSlot *slot = data;
    slot->callback(slot->data, !slot->link.data);
}

static void admit_next(Line *line)
{
    if (line->admitted == SLOTS_PER_CELL || line->waiting.length == 0)
        return;
    VrConnectSlot *slot = g_steal_pointer(&g_queue_pop_head_link(&line->waiting)->data);
    line->admitted++;
    vr_timer_start(slot->timer, 0);
}

VrConnectSlot *vr_connect_slot_new(VrDoor *door, const char *cell, VrConnectSlotCallback callback, void *data)
{
    Line *line = g_hash_table_lookup(door->lines, cell);
    if (!line) {
        line = g_new(Line, 1);
        *line = (Line){.door = door, .cell = g_strdup(cell)};
        g_hash_table_insert(door->lines, line->cell, line);
    }
    VrConnectSlot *slot = g_new(VrConnectSlot, 1);
    *slot = (VrConnectSlot){line, {.data = slot}, vr_timer_new(door->loop, announce, slot), callback, data};
    g_queue_push_tail_link(&line->waiting, &slot->link);
    vr_timer_start(slot->timer, WAIT_MS);
    admit_next(line);
    return slot;
}

void vr_connect_slot_free(VrConnectSlot *slot)
{
    if (!slot)
        return;
    Line *line = slot->line;
    if (slot->link.data)
        g_queue_unlink(&line->waiting, &slot->link);
    else
        line->admitted--;
    vr_timer_free(slot->timer);
    g_free(slot);
    admit_next(line);
    if (line->admitted == 0)
        g_hash_table_remove(line->door->lines, line->cell);
}

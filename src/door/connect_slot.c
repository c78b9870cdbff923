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
} SlotQueue;

struct VrConnectSlot {
    SlotQueue *queue;
    GList link; /* its data is NULL once the slot is admitted */
    VrTimer *timer;
    VrConnectSlotCallback callback;
    void *data;
};

static void announce(void *data)
{
    const VrConnectSlot *slot = data;
    slot->callback(slot->data, !slot->link.data);
}

static void admit_next(SlotQueue *queue)
{
    if (queue->admitted == SLOTS_PER_CELL || queue->waiting.length == 0)
        return;
    VrConnectSlot *slot = g_steal_pointer(&g_queue_pop_head_link(&queue->waiting)->data);
    queue->admitted++;
    vr_timer_start(slot->timer, 0);
}

VrConnectSlot *vr_connect_slot_new(VrDoor *door, const char *cell, VrConnectSlotCallback callback, void *data)
{
    SlotQueue *queue = g_hash_table_lookup(door->slot_queues, cell);
    if (!queue) {
        queue = g_new(SlotQueue, 1);
        *queue = (SlotQueue){.door = door, .cell = g_strdup(cell)};
        g_hash_table_insert(door->slot_queues, queue->cell, queue);
    }
    VrConnectSlot *slot = g_new(VrConnectSlot, 1);
    *slot = (VrConnectSlot){queue, {.data = slot}, vr_timer_new(door->loop, announce, slot), callback, data};
    g_queue_push_tail_link(&queue->waiting, &slot->link);
    vr_timer_start(slot->timer, WAIT_MS);
    admit_next(queue);
    return slot;
}

void vr_connect_slot_free(VrConnectSlot *slot)
{
    if (!slot)
        return;
    SlotQueue *queue = slot->queue;
    if (slot->link.data)
        g_queue_unlink(&queue->waiting, &slot->link);
    else
        queue->admitted--;
    vr_timer_free(slot->timer);
    g_free(slot);
    admit_next(queue);
    if (queue->admitted == 0)
        g_hash_table_remove(queue->door->slot_queues, queue->cell);
}

/* A team may have any number of pipelines that wait, but only so many interpreters. When one more is needed,
 * that which was used longest ago is put to rest: its process ends, and its tasks go on. The next answer
 * starts another process, which the journal brings to the same place. */
#include "interpreter_slots.h"
#include "journal.h"
#include "module.h"
#include "varroa/base/clock.h"

/* As many as the operator lets run at once, with those that they wait for. */
#define SLOTS_PER_TEAM 128
/* Starting a process takes far more than a trivial build does, so a team's start one at a time. The next
 * waits until the last has spoken, but no longer than this, since that may be cloning or computing. */
#define MAX_START_WAIT_MS 50

struct VrSlots {
    GQueue holders; /* VrPipeline, the least recently used first */
    GQueue waiters;
    const VrPipeline *starting;
    int64_t next_start;
    VrTimer *review;
};

void vr_slots_free(void *data)
{
    g_autofree VrSlots *slots = data;
    vr_timer_free(slots->review);
}

static void make_room(VrSlots *slots)
{
    unsigned coming = SLOTS_PER_TEAM - slots->holders.length;
    for (const GList *entry = slots->holders.head; entry; entry = entry->next)
        coming += vr_journal_is_resting(((VrPipeline *)entry->data)->journal);
    for (const GList *entry = slots->holders.head; entry && coming < slots->waiters.length;
         entry = entry->next)
        coming += vr_journal_rest(((VrPipeline *)entry->data)->journal);
}

static void move(VrPipeline *pipeline, GQueue *queue)
{
    VrSlot *slot = &pipeline->slot;
    if (slot->queue)
        g_queue_unlink(slot->queue, &slot->link);
    slot->queue = queue;
    slot->link.data = pipeline;
    if (queue)
        g_queue_push_tail_link(queue, &slot->link);
    if (slot->all->waiters.length > 0)
        vr_timer_start(slot->all->review, 0);
}

static bool can_admit(const VrSlots *slots)
{
    return slots->waiters.length > 0 && slots->holders.length < SLOTS_PER_TEAM;
}

static void review(void *data)
{
    VrSlots *slots = data;
    int64_t now = vr_monotonic_ms();
    if (can_admit(slots) && now >= slots->next_start) {
        VrPipeline *pipeline = slots->waiters.head->data;
        slots->starting = pipeline;
        slots->next_start = now + MAX_START_WAIT_MS;
        move(pipeline, &slots->holders);
        vr_journal_load(pipeline->journal);
    }
    make_room(slots);
    if (can_admit(slots))
        vr_timer_start(slots->review, slots->next_start - now);
    else
        vr_timer_stop(slots->review);
}

static VrSlots *slots_of(VrCell *cell, const char *team_uid)
{
    VrSlots *slots = g_hash_table_lookup(cell->pipelines->slots, team_uid);
    if (slots)
        return slots;
    slots = g_new0(VrSlots, 1);
    slots->review = vr_timer_new(cell->loop, review, slots);
    g_hash_table_insert(cell->pipelines->slots, g_strdup(team_uid), slots);
    return slots;
}

void vr_slot_use(VrPipeline *pipeline)
{
    VrSlot *slot = &pipeline->slot;
    if (!slot->all)
        slot->all = slots_of(pipeline->cell, pipeline->assignment->team_uid);
    if (slot->queue != &slot->all->waiters)
        move(pipeline, slot->queue ?: &slot->all->waiters);
}

void vr_slot_started(VrPipeline *pipeline)
{
    VrSlots *slots = pipeline->slot.all;
    if (!slots || slots->starting != pipeline)
        return;
    slots->starting = NULL;
    slots->next_start = 0;
    vr_timer_start(slots->review, 0);
}

void vr_slot_release(VrPipeline *pipeline)
{
    vr_slot_started(pipeline);
    if (pipeline->slot.queue)
        move(pipeline, NULL);
}

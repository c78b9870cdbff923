#include "connection_limiter.h"

#include <string.h>

#include "varroa/base/address.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"

#define GRACE_MS (2 * VR_SECOND) /* without it, a crowd that arrives at once would only evict itself */
#define PROMPT_REFUSALS_PER_MINUTE 100
#define MAX_REFUSED_ORIGINS 10000
/* Past the shared room, only origins that hold little may have more, so that one cannot shut out the rest. */
#define SHARED_BODY_BYTES ((size_t)128 << 20)
#define LITTLE_BODY_BYTES ((size_t)8 << 20)
#define MAX_BODY_BYTES ((size_t)256 << 20)

/* An IPv4 address or an IPv6 /64. It exists while it has a slot or reserved bytes. */
typedef struct {
    char *name;
    unsigned slots;
    GQueue waiting; /* the longest first */
    size_t body_bytes;
} Origin;

struct VrConnectionLimiter {
    VrLoop *loop;
    unsigned capacity, slots;
    size_t body_bytes;
    GHashTable *origins;
    GHashTable *refusals; /* this minute's counts, by origin's name */
    int64_t refusals_until, quiet_until;
};

struct VrConnectionSlot {
    VrConnectionLimiter *limiter;
    Origin *origin;
    GList link; /* its data is NULL unless the slot is waiting */
    int64_t since;
    VrTimer *deadline;
    VrCallback end;
    void *data;
};

static bool is_local(const char *peer)
{
    return vr_str_equal(peer, VR_LOCAL_PEER);
}

static Origin *origin_of(VrConnectionLimiter *limiter, const char *peer)
{
    g_autofree char *name = vr_address_origin(peer);
    Origin *origin = g_hash_table_lookup(limiter->origins, name);
    if (!origin) {
        origin = g_new0(Origin, 1);
        origin->name = g_steal_pointer(&name);
        g_hash_table_insert(limiter->origins, origin->name, origin);
    }
    return origin;
}

static void forget_if_unused(VrConnectionLimiter *limiter, const Origin *origin)
{
    if (origin->slots == 0 && origin->body_bytes == 0)
        g_hash_table_remove(limiter->origins, origin->name);
}

VrConnectionLimiter *vr_limiter_new(VrLoop *loop, unsigned capacity)
{
    VrConnectionLimiter *limiter = g_new(VrConnectionLimiter, 1);
    *limiter =
        (VrConnectionLimiter){.loop = loop,
                              .capacity = capacity,
                              .origins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                              .refusals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return limiter;
}

void vr_limiter_clear(VrConnectionLimiter *limiter)
{
    g_autoptr(GPtrArray) slots = g_ptr_array_new();
    const Origin *origin;
    vr_table_foreach (limiter->origins, origin) {
        for (const GList *link = origin->waiting.head; link; link = link->next)
            g_ptr_array_add(slots, link->data);
    }
    for (guint i = 0; i < slots->len; i++) {
        const VrConnectionSlot *slot = slots->pdata[i];
        slot->end(slot->data);
    }
}

void vr_limiter_free(VrConnectionLimiter *limiter)
{
    g_hash_table_unref(limiter->origins);
    g_hash_table_unref(limiter->refusals);
    g_free(limiter);
}

bool vr_limiter_is_full(const VrConnectionLimiter *limiter)
{
    return limiter->slots >= limiter->capacity;
}

static const VrConnectionSlot *longest_waiting(const Origin *origin)
{
    return origin->waiting.head->data;
}

static bool gives_way_before(const Origin *origin, const Origin *other)
{
    return origin->waiting.length != other->waiting.length
               ? origin->waiting.length > other->waiting.length
               : longest_waiting(origin)->since < longest_waiting(other)->since;
}

bool vr_limiter_evict(VrConnectionLimiter *limiter)
{
    int64_t now = vr_monotonic_ms();
    const Origin *origin, *chosen = NULL;
    vr_table_foreach (limiter->origins, origin) {
        if (origin->waiting.length > 0 && (!chosen || gives_way_before(origin, chosen)))
            chosen = origin;
    }
    if (now >= limiter->quiet_until) {
        limiter->quiet_until = now + VR_MINUTE;
        vr_log(
            "server",
            "at the limit of %u connections, so new ones wait and slow ones are closed, first those of %s; "
            "if they are all wanted, raise the limit on open files (ulimit -Hn) or add a door",
            limiter->capacity, chosen ? chosen->name : "whoever has most");
    }
    const VrConnectionSlot *slot = chosen ? longest_waiting(chosen) : NULL;
    if (!slot || now - slot->since < GRACE_MS)
        return false;
    slot->end(slot->data);
    return true;
}

bool vr_limiter_note_refusal(VrConnectionLimiter *limiter, const char *peer)
{
    if (is_local(peer))
        return false;
    if (vr_monotonic_ms() >= limiter->refusals_until) {
        limiter->refusals_until = vr_monotonic_ms() + VR_MINUTE;
        g_hash_table_remove_all(limiter->refusals);
    }
    g_autofree char *name = vr_address_origin(peer);
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(limiter->refusals, name)) + 1;
    if (count == 1 && g_hash_table_size(limiter->refusals) >= MAX_REFUSED_ORIGINS)
        return true;
    if (count == PROMPT_REFUSALS_PER_MINUTE + 1)
        vr_log("server",
               "%s was refused %d times in a minute, so its refusals are now slowed; "
               "look there for a client with a wrong or revoked token",
               name, PROMPT_REFUSALS_PER_MINUTE);
    g_hash_table_insert(limiter->refusals, g_steal_pointer(&name), GUINT_TO_POINTER(count));
    return count > PROMPT_REFUSALS_PER_MINUTE;
}

bool vr_limiter_reserve(VrConnectionLimiter *limiter, const char *peer, size_t bytes)
{
    Origin *origin = origin_of(limiter, peer);
    size_t room = origin->body_bytes + bytes <= LITTLE_BODY_BYTES ? MAX_BODY_BYTES : SHARED_BODY_BYTES;
    bool fits = is_local(peer) || limiter->body_bytes + bytes <= room;
    if (fits && !is_local(peer)) {
        origin->body_bytes += bytes;
        limiter->body_bytes += bytes;
    }
    forget_if_unused(limiter, origin);
    return fits;
}

void vr_limiter_release(VrConnectionLimiter *limiter, const char *peer, size_t bytes)
{
    if (bytes == 0 || is_local(peer))
        return;
    Origin *origin = origin_of(limiter, peer);
    origin->body_bytes -= bytes;
    limiter->body_bytes -= bytes;
    forget_if_unused(limiter, origin);
}

VrConnectionSlot *vr_connection_slot_new(VrConnectionLimiter *limiter, const char *peer, VrCallback end,
                                         void *data)
{
    if (is_local(peer))
        return NULL;
    VrConnectionSlot *slot = g_new(VrConnectionSlot, 1);
    *slot = (VrConnectionSlot){.limiter = limiter,
                               .origin = origin_of(limiter, peer),
                               .deadline = vr_timer_new(limiter->loop, end, data),
                               .end = end,
                               .data = data};
    slot->origin->slots++;
    limiter->slots++;
    return slot;
}

void vr_connection_slot_serve(VrConnectionSlot *slot)
{
    if (!slot || !slot->link.data)
        return;
    g_queue_unlink(&slot->origin->waiting, &slot->link);
    slot->link.data = NULL;
    vr_timer_stop(slot->deadline);
}

void vr_connection_slot_wait(VrConnectionSlot *slot, int64_t limit_ms)
{
    if (!slot)
        return;
    vr_connection_slot_serve(slot);
    slot->link.data = slot;
    slot->since = vr_monotonic_ms();
    g_queue_push_tail_link(&slot->origin->waiting, &slot->link);
    vr_timer_start(slot->deadline, limit_ms);
}

void vr_connection_slot_free(VrConnectionSlot *slot)
{
    if (!slot)
        return;
    vr_connection_slot_serve(slot);
    slot->limiter->slots--;
    slot->origin->slots--;
    forget_if_unused(slot->limiter, slot->origin);
    vr_timer_free(slot->deadline);
    g_free(slot);
}

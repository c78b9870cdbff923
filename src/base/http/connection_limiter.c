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

/* An IPv4 address or an IPv6 /64. It exists while it has a seat or reserved bytes. */
typedef struct {
    char *name;
    unsigned seats;
    GQueue waiting; /* the longest first */
    size_t body_bytes;
} Origin;

struct VrLobby {
    VrLoop *loop;
    unsigned capacity, seats;
    size_t body_bytes;
    GHashTable *origins;
    GHashTable *refusals; /* this minute's counts, by origin's name */
    int64_t refusals_until, quiet_until;
};

struct VrSeat {
    VrLobby *lobby;
    Origin *origin;
    GList link; /* its data is NULL unless the seat is waiting */
    int64_t since;
    VrTimer *deadline;
    VrCallback end;
    void *data;
};

static bool is_local(const char *peer)
{
    return vr_str_equal(peer, VR_LOCAL_PEER);
}

static char *origin_name(const char *peer)
{
    VrAddress address;
    if (!strchr(peer, ':') || !vr_address_parse(peer, &address))
        return g_strdup(peer);
    memset(address.bytes + 8, 0, 8);
    g_autofree char *network = vr_address_format(&address);
    return g_strconcat(network, "/64", NULL);
}

static Origin *origin_of(VrLobby *lobby, const char *peer)
{
    g_autofree char *name = origin_name(peer);
    Origin *origin = g_hash_table_lookup(lobby->origins, name);
    if (!origin) {
        origin = g_new0(Origin, 1);
        origin->name = g_steal_pointer(&name);
        g_hash_table_insert(lobby->origins, origin->name, origin);
    }
    return origin;
}

static void forget_if_unused(VrLobby *lobby, const Origin *origin)
{
    if (origin->seats == 0 && origin->body_bytes == 0)
        g_hash_table_remove(lobby->origins, origin->name);
}

VrLobby *vr_lobby_new(VrLoop *loop, unsigned capacity)
{
    VrLobby *lobby = g_new(VrLobby, 1);
    *lobby = (VrLobby){.loop = loop,
                       .capacity = capacity,
                       .origins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                       .refusals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return lobby;
}

void vr_lobby_clear(VrLobby *lobby)
{
    g_autoptr(GPtrArray) seats = g_ptr_array_new();
    const Origin *origin;
    vr_table_foreach (lobby->origins, origin) {
        for (const GList *link = origin->waiting.head; link; link = link->next)
            g_ptr_array_add(seats, link->data);
    }
    for (guint i = 0; i < seats->len; i++) {
        const VrSeat *seat = seats->pdata[i];
        seat->end(seat->data);
    }
}

void vr_lobby_free(VrLobby *lobby)
{
    g_hash_table_unref(lobby->origins);
    g_hash_table_unref(lobby->refusals);
    g_free(lobby);
}

bool vr_lobby_is_full(const VrLobby *lobby)
{
    return lobby->seats >= lobby->capacity;
}

static const VrSeat *longest_waiting(const Origin *origin)
{
    return origin->waiting.head->data;
}

static bool gives_way_before(const Origin *origin, const Origin *other)
{
    return origin->waiting.length != other->waiting.length
               ? origin->waiting.length > other->waiting.length
               : longest_waiting(origin)->since < longest_waiting(other)->since;
}

bool vr_lobby_evict(VrLobby *lobby)
{
    int64_t now = vr_monotonic_ms();
    const Origin *origin, *chosen = NULL;
    vr_table_foreach (lobby->origins, origin) {
        if (origin->waiting.length > 0 && (!chosen || gives_way_before(origin, chosen)))
            chosen = origin;
    }
    if (now >= lobby->quiet_until) {
        lobby->quiet_until = now + VR_MINUTE;
        vr_log(
            "server",
            "at the limit of %u connections, so new ones wait and slow ones are closed, first those of %s; "
            "if they are all wanted, raise the limit on open files (ulimit -Hn) or add a door",
            lobby->capacity, chosen ? chosen->name : "whoever has most");
    }
    const VrSeat *seat = chosen ? longest_waiting(chosen) : NULL;
    if (!seat || now - seat->since < GRACE_MS)
        return false;
    seat->end(seat->data);
    return true;
}

bool vr_lobby_note_refusal(VrLobby *lobby, const char *peer)
{
    if (is_local(peer))
        return false;
    if (vr_monotonic_ms() >= lobby->refusals_until) {
        lobby->refusals_until = vr_monotonic_ms() + VR_MINUTE;
        g_hash_table_remove_all(lobby->refusals);
    }
    g_autofree char *name = origin_name(peer);
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(lobby->refusals, name)) + 1;
    if (count == 1 && g_hash_table_size(lobby->refusals) >= MAX_REFUSED_ORIGINS)
        return true;
    if (count == PROMPT_REFUSALS_PER_MINUTE + 1)
        vr_log("server",
               "%s was refused %d times in a minute, so its refusals are now slowed; "
               "look there for a client with a wrong or revoked token",
               name, PROMPT_REFUSALS_PER_MINUTE);
    g_hash_table_insert(lobby->refusals, g_steal_pointer(&name), GUINT_TO_POINTER(count));
    return count > PROMPT_REFUSALS_PER_MINUTE;
}

bool vr_lobby_reserve(VrLobby *lobby, const char *peer, size_t bytes)
{
    Origin *origin = origin_of(lobby, peer);
    size_t room = origin->body_bytes + bytes <= LITTLE_BODY_BYTES ? MAX_BODY_BYTES : SHARED_BODY_BYTES;
    bool fits = is_local(peer) || lobby->body_bytes + bytes <= room;
    if (fits && !is_local(peer)) {
        origin->body_bytes += bytes;
        lobby->body_bytes += bytes;
    }
    forget_if_unused(lobby, origin);
    return fits;
}

void vr_lobby_release(VrLobby *lobby, const char *peer, size_t bytes)
{
    if (bytes == 0 || is_local(peer))
        return;
    Origin *origin = origin_of(lobby, peer);
    origin->body_bytes -= bytes;
    lobby->body_bytes -= bytes;
    forget_if_unused(lobby, origin);
}

VrSeat *vr_seat_new(VrLobby *lobby, const char *peer, VrCallback end, void *data)
{
    if (is_local(peer))
        return NULL;
    VrSeat *seat = g_new(VrSeat, 1);
    *seat = (VrSeat){.lobby = lobby,
                     .origin = origin_of(lobby, peer),
                     .deadline = vr_timer_new(lobby->loop, end, data),
                     .end = end,
                     .data = data};
    seat->origin->seats++;
    lobby->seats++;
    return seat;
}

void vr_seat_serve(VrSeat *seat)
{
    if (!seat || !seat->link.data)
        return;
    g_queue_unlink(&seat->origin->waiting, &seat->link);
    seat->link.data = NULL;
    vr_timer_stop(seat->deadline);
}

void vr_seat_wait(VrSeat *seat, int64_t limit_ms)
{
    if (!seat)
        return;
    vr_seat_serve(seat);
    seat->link.data = seat;
    seat->since = vr_monotonic_ms();
    g_queue_push_tail_link(&seat->origin->waiting, &seat->link);
    vr_timer_start(seat->deadline, limit_ms);
}

void vr_seat_free(VrSeat *seat)
{
    if (!seat)
        return;
    vr_seat_serve(seat);
    seat->lobby->seats--;
    seat->origin->seats--;
    forget_if_unused(seat->lobby, seat->origin);
    vr_timer_free(seat->deadline);
    g_free(seat);
}

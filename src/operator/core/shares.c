#include "shares.h"

#include <stdatomic.h>

#include "core_private.h"
#include "varroa/base/text.h"

#define MAX_UNREAD_BYTES ((size_t)128 << 20)
#define CROWDED_CALLS 64

struct VrShares {
    unsigned most_calls;
    GHashTable *by_owner;
    GQueue waiting; /* the shares that have turns */
    VrTimer *next_round;
};

/* Counted by reference, since the server's thread releases the bytes that are charged to it. */
struct VrShare {
    unsigned calls;
    GQueue turns;
    atomic_size_t unread_bytes;
};

typedef struct {
    VrCall *call;
    VrHandler handler;
} Turn;

typedef struct {
    VrShare *share;
    GBytes *bytes;
} Charge;

static const char *whose(const VrCall *call)
{
    if (call->principal.user)
        return "this user's sessions and tokens";
    return call->principal.team ? "this team's tokens" : "this role's tokens";
}

static void handle(VrCall *call, VrHandler handler)
{
    g_autoptr(GError) error = NULL;
    if (!handler(call, &error))
        vr_call_fail(call, error, NULL);
}

/* One call of each share, and then the loop has its other events. */
static void run_round(void *data)
{
    VrShares *shares = data;
    for (guint left = shares->waiting.length; left > 0; left--) {
        VrShare *share = g_queue_pop_head(&shares->waiting);
        g_autofree Turn *turn = g_queue_pop_head(&share->turns);
        if (share->turns.length > 0)
            g_queue_push_tail(&shares->waiting, share);
        if (vr_share_is_overdrawn(share))
            vr_call_refuse_for_now(turn->call, 1,
                                   json_sprintf("%s have over %zu MiB of replies unread; read or close those "
                                                "connections, and try again",
                                                whose(turn->call), MAX_UNREAD_BYTES >> 20));
        else
            handle(turn->call, turn->handler);
    }
    if (shares->waiting.length > 0)
        vr_timer_start(shares->next_round, 0);
}

VrShares *vr_shares_new(VrLoop *loop, unsigned most_calls)
{
    VrShares *shares = g_new(VrShares, 1);
    *shares = (VrShares){.most_calls = most_calls,
                         .by_owner =
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_atomic_rc_box_release),
                         .next_round = vr_timer_new(loop, run_round, shares)};
    return shares;
}

static bool refuse_for_stopping(VrCall *call, GError **error)
{
    return vr_fail(error, VR_ERROR_UNAVAILABLE, "the server is stopping; nothing was changed");
}

void vr_shares_stop(VrShares *shares)
{
    for (VrShare *share; (share = g_queue_pop_head(&shares->waiting));) {
        for (Turn *turn; (turn = g_queue_pop_head(&share->turns)); g_free(turn))
            handle(turn->call, refuse_for_stopping);
    }
}

void vr_shares_free(VrShares *shares)
{
    g_hash_table_unref(shares->by_owner);
    vr_timer_free(shares->next_round);
    g_free(shares);
}

/* A team may have a role's name, but not a space. */
static VrShare *share_of(VrShares *shares, const VrPrincipal *caller)
{
    if (!caller->team && !vr_principal_has_role(caller, VR_ROLE_SERVER_ADMIN | VR_ROLE_WEBHOOK))
        return NULL;
    g_autofree char *owner = caller->user   ? g_strconcat("user ", caller->user, NULL)
                             : caller->team ? g_strconcat("team ", caller->team, NULL)
                                            : g_strdup(vr_principal_role_name(caller));
    VrShare *share = g_hash_table_lookup(shares->by_owner, owner);
    if (!share) {
        share = g_atomic_rc_box_new0(VrShare);
        g_hash_table_insert(shares->by_owner, g_steal_pointer(&owner), share);
    }
    return share;
}

void vr_share_submit(VrCall *call, VrHandler handler)
{
    VrShares *shares = call->op->core->shares;
    VrShare *share = share_of(shares, &call->principal);
    if (!share) {
        handle(call, handler);
    } else if (share->calls >= shares->most_calls) {
        vr_call_refuse_for_now(call, 1,
                               json_sprintf("%s are at their limit of %u open requests; close some "
                                            "watches or followed logs, and try again",
                                            whose(call), shares->most_calls));
    } else {
        call->share = share;
        share->calls++;
        g_queue_push_tail(&share->turns, g_memdup2(&(Turn){call, handler}, sizeof(Turn)));
        if (share->turns.length == 1)
            g_queue_push_tail(&shares->waiting, share);
        vr_timer_start(shares->next_round, 0);
    }
}

void vr_share_leave(VrShare *share)
{
    if (share)
        share->calls--;
}

static void settle(void *data)
{
    g_autofree Charge *charge = data;
    charge->share->unread_bytes -= g_bytes_get_size(charge->bytes);
    g_bytes_unref(charge->bytes);
    g_atomic_rc_box_release(charge->share);
}

GBytes *vr_share_charge(VrShare *share, GBytes *bytes)
{
    if (!share)
        return bytes;
    gsize size;
    const void *start = g_bytes_get_data(bytes, &size);
    share->unread_bytes += size;
    return g_bytes_new_with_free_func(
        start, size, settle, g_memdup2((&(Charge){g_atomic_rc_box_acquire(share), bytes}), sizeof(Charge)));
}

bool vr_share_is_overdrawn(const VrShare *share)
{
    return share && share->unread_bytes > MAX_UNREAD_BYTES;
}

bool vr_share_is_crowded(const VrShare *share)
{
    return share && share->calls > CROWDED_CALLS;
}

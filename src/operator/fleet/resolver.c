#include "resolver.h"

#include <netdb.h>
#include <string.h>

#include "fleet_private.h"
#include "tenants.h"
#include "varroa/base/address.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define LOOKUPS_PER_TEAM 8
#define MAX_ADDRESSES 64
#define FRESH_MS VR_SECOND
#define GATHER_MS 20

struct VrHostResolver {
    VrOperator *op;
    GHashTable *lookups; /* by runner name */
    GHashTable *lanes;   /* by team name */
    GHashTable *changed; /* the names of runners whose status lacks the latest answer */
    VrTimer *round, *record;
};

typedef struct {
    GQueue waiting;
    unsigned running;
} Lane;

typedef struct {
    VrHostResolver *resolver; /* NULL once nobody wants it: its worker's end frees it */
    Lane *lane;               /* counted, since a worker may outlive the resolver */
    char *runner, *host;
    bool waiting, running;
    int64_t answered_at;
    json_t *addresses; /* NULL until the first answer */
    char *problem;

    /* The worker's. */
    json_t *found;
    int fault;
} Lookup;

static void lookup_free(Lookup *lookup)
{
    g_rc_box_release(lookup->lane);
    json_decref(lookup->addresses);
    json_decref(lookup->found);
    g_free(lookup->problem);
    g_free(lookup->runner);
    g_free(lookup->host);
    g_free(lookup);
}

static void abandon(void *data)
{
    Lookup *lookup = data;
    lookup->resolver = NULL;
    if (lookup->waiting)
        g_queue_remove(&lookup->lane->waiting, lookup);
    if (!lookup->running)
        lookup_free(lookup);
}

static int compare_addresses(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(VrAddress));
}

/* Sorted, so that a name server that rotates its answers changes nothing. */
static void look_up(void *data)
{
    Lookup *lookup = data;
    struct addrinfo *answer = NULL;
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(VrAddress));
    lookup->fault = getaddrinfo(lookup->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &answer);
    for (const struct addrinfo *each = lookup->fault ? NULL : answer; each; each = each->ai_next) {
        VrAddress address;
        if (vr_address_from_socket(each->ai_addr, &address))
            g_array_append_val(addresses, address);
    }
    if (!lookup->fault)
        freeaddrinfo(answer);
    g_array_sort(addresses, compare_addresses);
    lookup->found = json_array();
    for (guint i = 0; i < addresses->len && json_array_size(lookup->found) < MAX_ADDRESSES; i++) {
        g_autofree char *text = vr_address_format(&g_array_index(addresses, VrAddress, i));
        if (!vr_json_contains(lookup->found, text))
            json_array_append_new(lookup->found, json_string(text));
    }
}

static void on_answer(void *data);

static void start_waiting(Lane *lane)
{
    while (lane->waiting.head && lane->running < LOOKUPS_PER_TEAM) {
        Lookup *lookup = g_queue_pop_head(&lane->waiting);
        lookup->waiting = false;
        lookup->running = true;
        lane->running++;
        vr_loop_offload(lookup->resolver->op->loop, look_up, on_answer, lookup);
    }
}

static void on_answer(void *data)
{
    Lookup *lookup = data;
    lookup->running = false;
    lookup->lane->running--;
    start_waiting(lookup->lane);
    if (!lookup->resolver) {
        lookup_free(lookup);
        return;
    }
    bool changed = !vr_json_same(lookup->addresses, lookup->found);
    json_decref(lookup->addresses);
    lookup->addresses = g_steal_pointer(&lookup->found);
    lookup->answered_at = vr_monotonic_ms();
    g_clear_pointer(&lookup->problem, g_free);
    if (json_array_size(lookup->addresses) == 0)
        lookup->problem = g_strdup_printf("cannot resolve %s: %s; check spec.host", lookup->host,
                                          gai_strerror(lookup->fault ?: EAI_NODATA));
    if (!changed)
        return;
    g_hash_table_add(lookup->resolver->changed, g_strdup(lookup->runner));
    if (!vr_timer_pending(lookup->resolver->record))
        vr_timer_start(lookup->resolver->record, GATHER_MS);
}

/* Many at once, since each commit of a new address writes the network policy of the whole fleet. */
static void record_answers(void *data)
{
    VrHostResolver *resolver = data;
    const char *runner;
    vr_table_foreach (resolver->changed, runner)
        vr_fleet_sync_runner(resolver->op, runner);
    g_hash_table_remove_all(resolver->changed);
    vr_registry_commit(resolver->op);
}

static void queue_lookup(Lookup *lookup)
{
    if (lookup->waiting || lookup->running)
        return;
    lookup->waiting = true;
    g_queue_push_tail(&lookup->lane->waiting, lookup);
    start_waiting(lookup->lane);
}

static void ask_about_all(void *data)
{
    VrHostResolver *resolver = data;
    Lookup *lookup;
    vr_table_foreach (resolver->lookups, lookup)
        queue_lookup(lookup);
    vr_timer_start(resolver->round, resolver->op->limits.heartbeat_ms);
}

static Lookup *lookup_for(VrHostResolver *resolver, const json_t *runner)
{
    const char *team = vr_json_text(runner, "spec.team"), *host = vr_json_text(runner, "spec.host");
    Lookup *lookup = g_hash_table_lookup(resolver->lookups, vr_object_name(runner));
    if (lookup && vr_str_equal(lookup->host, host))
        return lookup;
    if (!g_hash_table_contains(resolver->lanes, team))
        g_hash_table_insert(resolver->lanes, g_strdup(team), g_rc_box_new0(Lane));
    lookup = g_new(Lookup, 1);
    *lookup = (Lookup){.resolver = resolver,
                       .lane = g_rc_box_acquire(g_hash_table_lookup(resolver->lanes, team)),
                       .runner = g_strdup(vr_object_name(runner)),
                       .host = g_strdup(host)};
    g_hash_table_replace(resolver->lookups, lookup->runner, lookup);
    return lookup;
}

const char *vr_resolver_describe(VrHostResolver *resolver, const json_t *runner, json_t *status)
{
    VrAddress address;
    if (vr_address_parse(vr_json_text(runner, "spec.host"), &address)) {
        g_autofree char *text = vr_address_format(&address);
        vr_resolver_forget(resolver, vr_object_name(runner));
        vr_json_put(status, "addresses", json_pack("[s]", text));
        return NULL;
    }
    Lookup *lookup = lookup_for(resolver, runner);
    if (!lookup->addresses || vr_monotonic_ms() - lookup->answered_at >= FRESH_MS)
        queue_lookup(lookup);
    if (lookup->addresses)
        vr_json_put(status, "addresses", json_deep_copy(lookup->addresses));
    return lookup->problem;
}

void vr_resolver_forget(VrHostResolver *resolver, const char *runner)
{
    g_hash_table_remove(resolver->lookups, runner);
}

VrHostResolver *vr_resolver_new(VrOperator *op)
{
    VrHostResolver *resolver = g_new(VrHostResolver, 1);
    *resolver = (VrHostResolver){op,
                                 g_hash_table_new_full(g_str_hash, g_str_equal, NULL, abandon),
                                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_rc_box_release),
                                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                 vr_timer_new(op->loop, ask_about_all, resolver),
                                 vr_timer_new(op->loop, record_answers, resolver)};
    vr_timer_start(resolver->round, op->limits.heartbeat_ms);
    return resolver;
}

void vr_resolver_free(VrHostResolver *resolver)
{
    if (!resolver)
        return;
    g_hash_table_unref(resolver->lookups);
    g_hash_table_unref(resolver->lanes);
    g_hash_table_unref(resolver->changed);
    vr_timer_free(resolver->round);
    vr_timer_free(resolver->record);
    g_free(resolver);
}

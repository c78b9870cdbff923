/* getaddrinfo() cannot be cancelled, so it runs on a thread that can be left behind. */
#include <netdb.h>

#include "tunnel.h"
#include "varroa/base/clock.h"
#include "varroa/model/destination.h"

#define MAX_ADDRESSES 8
#define TICK_MICROSECONDS 100000

typedef struct {
    char *host;
    GAsyncQueue *done;
    bool is_done; /* the asker's; until then, it may not read the rest */
    int status;
    struct addrinfo *found;
} Query;

static void query_clear(void *data)
{
    Query *query = data;
    g_free(query->host);
    g_async_queue_unref(query->done);
    g_clear_pointer(&query->found, freeaddrinfo);
}

static void query_release(Query *query)
{
    g_atomic_rc_box_release_full(query, query_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, query_release)

static void *resolve(void *data)
{
    g_autoptr(Query) query = data;
    query->status =
        getaddrinfo(query->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &query->found);
    g_async_queue_push(query->done, query);
    return NULL;
}

static GStrv keep_allowed(const json_t *policy, const struct addrinfo *found, GError **error)
{
    g_autoptr(GStrvBuilder) allowed = g_strv_builder_new();
    g_autoptr(GError) refusal = NULL;
    size_t count = 0;
    for (VrAddress address; found && count < MAX_ADDRESSES; found = found->ai_next) {
        if (vr_address_from_socket(found->ai_addr, &address) &&
            vr_destination_check(policy, &address, refusal ? NULL : &refusal)) {
            g_autofree char *text = vr_address_format(&address);
            g_strv_builder_add(allowed, text);
            count++;
        }
    }
    if (count > 0)
        return g_strv_builder_end(allowed);
    vr_fail(error, VR_ERROR_FORBIDDEN, "%s", refusal ? refusal->message : "the host has no IP address");
    return NULL;
}

static Query *ask(const VrCheckoutJob *job, const char *host, int64_t until, GError **error)
{
    g_autoptr(Query) query = g_atomic_rc_box_new0(Query);
    query->host = g_strdup(host);
    query->done = g_async_queue_new();
    g_thread_unref(g_thread_new("lookup", resolve, g_atomic_rc_box_acquire(query)));
    while (!query->is_done && vr_monotonic_ms() < until) {
        if (!vr_checkout_job_check(job, error))
            return NULL;
        query->is_done = g_async_queue_timeout_pop(query->done, TICK_MICROSECONDS) != NULL;
    }
    return g_steal_pointer(&query);
}

GStrv vr_lookup(const VrCheckoutJob *job, const char *host, GError **error)
{
    g_autoptr(Query) query = ask(job, host, INT64_MAX, error);
    if (!query)
        return NULL;
    if (query->status == 0)
        return keep_allowed(job->checkout->policy, query->found, error);
    vr_fail(error, VR_ERROR_UNAVAILABLE, "cannot resolve %s: %s; check the URL", host,
            gai_strerror(query->status));
    return NULL;
}

GStrv vr_lookup_briefly(const VrCheckoutJob *job, const char *host, int64_t wait_ms, GError **error)
{
    g_autoptr(Query) query = ask(job, host, vr_monotonic_ms() + wait_ms, error);
    if (!query)
        return NULL;
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    const struct addrinfo *found = query->is_done && query->status == 0 ? query->found : NULL;
    for (VrAddress address; found; found = found->ai_next) {
        if (!vr_address_from_socket(found->ai_addr, &address))
            continue;
        g_autofree char *text = vr_address_format(&address);
        g_strv_builder_add(all, text);
    }
    return g_strv_builder_end(all);
}

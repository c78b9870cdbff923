/* On the wire, a feed is lines of JSON: {"key", "value"} for each entry, then {"type": "SYNCED"}, then
 * a line for each change, where a null value removes the key, and {"type": "HEARTBEAT"} in between. */
#include "varroa/client/feed.h"

#include <stdatomic.h>

#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"

#define SILENCE_MS (45 * VR_SECOND)

struct VrFeed {
    VrApi *api;
    const char *role;
    json_t *hello;
    VrCache *cache;
    const VrFeedHandlers *handlers;
    void *data;

    json_t *entries;
    json_t *snapshot; /* gathers a new connection's entries until SYNCED */
    json_t *unsaved;
    atomic_bool ready;

    VrFetch *fetch;
    GString *partial;
    json_t *lines;
    VrTimer *digest, *reconnect;
    unsigned failures;
    char *last_failure;
};

static void set_entry(VrFeed *feed, const char *key, json_t *value)
{

    if (vr_json_same(json_object_get(feed->entries, key), value))
        return;
    if (value)
        json_object_set(feed->entries, key, value);
    else
        json_object_del(feed->entries, key);
    if (feed->cache)
        json_object_set(feed->unsaved, key, value ?: json_null());
    if (feed->handlers->changed)
        feed->handlers->changed(feed->data, key, value);
}

static void replace_entries(VrFeed *feed, json_t *wanted)
{
    json_auto_t *present = json_copy(feed->entries);
    const char *key;
    json_t *value;
    json_object_foreach (present, key, value) {
        if (!json_object_get(wanted, key))
            set_entry(feed, key, NULL);
    }
    json_object_foreach (wanted, key, value)
        set_entry(feed, key, value);
}

static void finish_sync(VrFeed *feed)
{
    json_auto_t *snapshot = g_steal_pointer(&feed->snapshot);
    replace_entries(feed, snapshot);
    feed->ready = true;
    feed->failures = 0;
    if (feed->last_failure)
        vr_log(feed->role, "in touch with the operator again");
    g_clear_pointer(&feed->last_failure, g_free);
    if (feed->handlers->synced)
        feed->handlers->synced(feed->data);
}

static void digest_lines(void *data)
{
    VrFeed *feed = data;
    size_t index;
    json_t *line;
    json_array_foreach (feed->lines, index, line) {
        const char *key = vr_json_str(line, "key");
        json_t *value = json_object_get(line, "value");
        if (key && feed->snapshot)
            json_object_set(feed->snapshot, key, value);
        else if (key)
            set_entry(feed, key, json_is_null(value) ? NULL : value);
        else if (feed->snapshot && vr_str_equal(vr_json_str(line, "type"), "SYNCED"))
            finish_sync(feed);
    }
    json_array_clear(feed->lines);
    if (json_object_size(feed->unsaved) > 0)
        vr_cache_save(feed->cache, feed->unsaved);
    json_object_clear(feed->unsaved);
}

/* Handlers start requests, which libcurl forbids from in here, so the lines wait for a timer. */
static bool on_data(void *data, const char *bytes, size_t length)
{
    VrFeed *feed = data;
    vr_timer_start(feed->digest, 0);
    return vr_api_split_lines(feed->partial, bytes, length, feed->lines);
}

static void on_closed(void *data, const VrResponse *response)
{
    VrFeed *feed = data;
    g_autoptr(GError) error = NULL;
    feed->fetch = NULL;
    digest_lines(feed);

    const char *failure = vr_api_check(response, &error) ? "it closed the connection" : error->message;
    if (!vr_str_equal(failure, feed->last_failure))
        vr_log(feed->role, "out of touch with the operator, and trying again: %s", failure);
    vr_str_set(&feed->last_failure, failure);
    /* An absent operator leaves the copy in force. One that disowns this role does not. */
    if (response->status == 401) {
        json_auto_t *nothing = json_object();
        replace_entries(feed, nothing);
        digest_lines(feed);
        feed->ready = false;
    }
    vr_timer_start(feed->reconnect, vr_backoff_ms(feed->failures++, 100, 3 * VR_SECOND));
}

static void connect_feed(void *data)
{
    VrFeed *feed = data;
    if (feed->cache && !feed->snapshot && feed->failures == 0) {
        json_auto_t *cached = vr_cache_load(feed->cache);
        replace_entries(feed, cached);
        json_object_clear(feed->unsaved);
        feed->ready = json_object_size(cached) > 0;
    }
    json_decref(feed->snapshot);
    feed->snapshot = json_object();
    g_string_truncate(feed->partial, 0);

    g_autofree char *path = g_strdup_printf("/api/v1/roles/%s/feed", feed->role);
    g_autoptr(GBytes) hello = vr_json_line(feed->hello);
    VrFetchSpec spec = vr_api_spec(feed->api, "POST", path);
    spec.body = hello;
    spec.timeout_ms = 0;
    spec.silence_ms = SILENCE_MS;
    spec.on_data = on_data;
    spec.on_done = on_closed;
    spec.data = feed;
    feed->fetch = vr_fetch_start(feed->api->http, &spec);
}

VrFeed *vr_feed_new(VrApi *api, const char *role, json_t *hello, VrCache *cache,
                    const VrFeedHandlers *handlers, void *data)
{
    VrFeed *feed = g_new(VrFeed, 1);
    VrLoop *loop = vr_http_client_loop(api->http);
    *feed = (VrFeed){.api = api,
                     .role = role,
                     .hello = json_incref(hello),
                     .cache = cache,
                     .handlers = handlers,
                     .data = data,
                     .entries = json_object(),
                     .unsaved = json_object(),
                     .partial = g_string_new(NULL),
                     .lines = json_array(),
                     .digest = vr_timer_new(loop, digest_lines, feed),
                     .reconnect = vr_timer_new(loop, connect_feed, feed)};
    vr_timer_start(feed->reconnect, 0);
    return feed;
}

void vr_feed_free(VrFeed *feed)
{
    vr_fetch_cancel(feed->fetch);
    vr_timer_free(feed->digest);
    vr_timer_free(feed->reconnect);
    vr_cache_close(feed->cache);
    json_decref(feed->hello);
    json_decref(feed->entries);
    json_decref(feed->snapshot);
    json_decref(feed->unsaved);
    json_decref(feed->lines);
    g_string_free(feed->partial, TRUE);
    g_free(feed->last_failure);
    g_free(feed);
}

void vr_feed_amend_hello(VrFeed *feed, const char *field, const char *value)
{
    vr_json_put_str(feed->hello, field, value);
    g_clear_pointer(&feed->fetch, vr_fetch_cancel);
    json_array_clear(feed->lines); /* the new connection's snapshot covers them */
    vr_timer_start(feed->reconnect, 0);
}

const json_t *vr_feed_get(const VrFeed *feed, const char *prefix, const char *name)
{
    g_autofree char *key = g_strconcat(prefix, name, NULL);
    return json_object_get(feed->entries, key);
}

bool vr_feed_is_ready(const VrFeed *feed)
{
    return feed->ready;
}

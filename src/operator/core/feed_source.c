#include "feed_source.h"

#include <string.h>

struct VrFeedSource {
    json_t *entries; /* in the order they were added, which is the order they are sent in */
    GList *subscribers;
    VrCallback on_left;
    void *data;
};

typedef struct {
    VrFeedSource *source;
    VrCall *call;
    json_t *hello;
} Subscriber;

VrFeedSource *vr_feed_source_new(VrCallback on_left, void *data)
{
    VrFeedSource *source = g_new(VrFeedSource, 1);
    *source = (VrFeedSource){.entries = json_object(), .on_left = on_left, .data = data};
    return source;
}

void vr_feed_source_free(VrFeedSource *source)
{
    json_decref(source->entries);
    g_free(source);
}

static GBytes *entry_line(const char *key, json_t *value)
{
    json_auto_t *line = json_pack("{ss sO?}", "key", key, "value", value);
    return vr_json_line(line);
}

static void broadcast(const VrFeedSource *source, GBytes *line)
{
    for (const GList *entry = source->subscribers; entry; entry = entry->next)
        vr_call_send(((Subscriber *)entry->data)->call, line);
}

void vr_feed_source_set(VrFeedSource *source, const char *prefix, const char *name, json_t *value)
{
    json_auto_t *owned = value;
    g_autofree char *key = g_strconcat(prefix, name, NULL);
    if (vr_json_same(json_object_get(source->entries, key), owned))
        return;
    if (owned)
        json_object_set(source->entries, key, owned);
    else
        json_object_del(source->entries, key);
    if (source->subscribers) {
        g_autoptr(GBytes) line = entry_line(key, owned);
        broadcast(source, line);
    }
}

static void on_abandoned(void *data)
{
    g_autofree Subscriber *subscriber = data;
    VrFeedSource *source = subscriber->source;
    source->subscribers = g_list_remove(source->subscribers, subscriber);
    json_decref(subscriber->hello);
    if (source->on_left)
        source->on_left(source->data);
}

void vr_feed_source_subscribe(VrFeedSource *source, VrCall *call, json_t *hello)
{
    static const char synced[] = "{\"type\":\"SYNCED\"}\n";
    Subscriber *subscriber = g_new(Subscriber, 1);
    *subscriber = (Subscriber){source, call, json_incref(hello)};
    source->subscribers = g_list_append(source->subscribers, subscriber);
    vr_call_park(call, on_abandoned, NULL, subscriber);
    vr_call_begin(call, "application/x-ndjson");

    GByteArray *snapshot = g_byte_array_new();
    const char *key;
    json_t *value;
    json_object_foreach (source->entries, key, value) {
        g_autoptr(GBytes) line = entry_line(key, value);
        g_byte_array_append(snapshot, g_bytes_get_data(line, NULL), (guint)g_bytes_get_size(line));
    }
    g_autoptr(GBytes) bytes =
        g_byte_array_free_to_bytes(g_byte_array_append(snapshot, (const guint8 *)synced, strlen(synced)));
    vr_call_send(call, bytes);
}

void vr_feed_source_drop_subscribers(VrFeedSource *source)
{
    while (source->subscribers)
        vr_call_abandon(((Subscriber *)source->subscribers->data)->call);
}

bool vr_feed_source_has_subscribers(const VrFeedSource *source)
{
    return source->subscribers != NULL;
}

json_t *vr_feed_source_hellos(const VrFeedSource *source)
{
    json_t *hellos = json_array();
    for (const GList *entry = source->subscribers; entry; entry = entry->next)
        json_array_append(hellos, ((Subscriber *)entry->data)->hello);
    return hellos;
}

void vr_feed_source_tick(VrFeedSource *source)
{
    /* Long enough to count as progress for libcurl, which measures bytes a second. */
    static const char heartbeat[] = "{\"type\":\"HEARTBEAT\"}\n";
    /* It promises nothing, so it does not wait for the disk. */
    for (const GList *entry = source->subscribers; entry; entry = entry->next)
        vr_request_write(((Subscriber *)entry->data)->call->request,
                         g_bytes_new_static(heartbeat, strlen(heartbeat)));
}

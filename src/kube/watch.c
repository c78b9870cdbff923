#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/kube/client.h"

#define WATCH_SECONDS 300

struct VrKubeWatch {
    VrKube *kube;
    char *path;
    char *version; /* NULL until it has listed, and after a gap */
    json_t *known; /* by uid */
    json_t *lines;
    VrKubeCall *call;
    VrTimer *digest, *retry;
    unsigned failures;
    bool troubled;
    const VrKubeWatchHandlers *handlers; /* NULL once freed: the memory outlives the callback that freed it */
    void *data;
};

static void release(void *data)
{
    VrKubeWatch *watch = data;
    json_decref(watch->known);
    json_decref(watch->lines);
    g_free(watch->path);
    g_free(watch->version);
    g_free(watch);
}

void vr_kube_watch_free(VrKubeWatch *watch)
{
    if (!watch)
        return;
    watch->handlers = NULL;
    vr_kube_cancel(watch->call);
    vr_timer_free(watch->digest);
    vr_timer_free(watch->retry);
    vr_loop_post(vr_kube_loop(watch->kube), release, watch);
}

static void deliver(VrKubeWatch *watch, json_t *object, bool deleted)
{
    const char *uid = vr_json_text(object, "metadata.uid");
    const char *seen = vr_json_str(json_object_get(watch->known, uid), "metadata.resourceVersion");
    bool is_news = deleted || !vr_str_equal(seen, vr_json_text(object, "metadata.resourceVersion"));
    if (deleted)
        json_object_del(watch->known, uid);
    else
        json_object_set(watch->known, uid, object);
    if (is_news && watch->handlers)
        watch->handlers->changed(watch->data, object, deleted);
}

static void set_trouble(VrKubeWatch *watch, const VrKubeReply *reply)
{
    bool is_news = reply || watch->troubled;
    watch->troubled = reply != NULL;
    if (is_news && watch->handlers && watch->handlers->troubled)
        watch->handlers->troubled(watch->data, reply);
}

static void digest(void *data)
{
    VrKubeWatch *watch = data;
    json_auto_t *lines = json_copy(watch->lines);
    json_array_clear(watch->lines);
    set_trouble(watch, NULL);
    for (size_t i = 0; i < json_array_size(lines) && watch->version; i++) {
        const char *type = vr_json_text(json_array_get(lines, i), "type");
        json_t *object = json_object_get(json_array_get(lines, i), "object");
        /* An error, such as 410 for a version that is too old, ends the stream. */
        vr_str_set(&watch->version,
                   vr_str_equal(type, "ERROR") ? NULL : vr_json_str(object, "metadata.resourceVersion"));
        watch->failures = watch->version ? 0 : watch->failures;
        if (watch->version && !vr_str_equal(type, "BOOKMARK"))
            deliver(watch, object, vr_str_equal(type, "DELETED"));
    }
}

static void on_closed(void *data, VrKubeReply *reply)
{
    VrKubeWatch *watch = data;
    watch->call = NULL;
    vr_timer_start(watch->retry, vr_backoff_ms(watch->failures++, 100, 5 * VR_SECOND));
    if (json_array_size(watch->lines) > 0)
        digest(watch);
    /* Only a list shows at once that the API is back. */
    if (reply->fault && (reply->status == 410 || watch->failures > 1))
        g_clear_pointer(&watch->version, g_free);
    if (reply->fault && reply->status != 410 && watch->failures > 1)
        set_trouble(watch, reply);
}

static void follow(void *data);

static void on_listed(void *data, VrKubeReply *reply)
{
    VrKubeWatch *watch = data;
    watch->call = NULL;
    /* What a cut list leaves out would seem to have been deleted. */
    if (!reply->fault && *vr_json_text(reply->body, "metadata.continue"))
        reply->fault = "there are more than the limit of 20,000 objects to follow";
    if (reply->fault) {
        vr_timer_start(watch->retry, vr_backoff_ms(watch->failures++, 100, 5 * VR_SECOND));
        set_trouble(watch, reply);
        return;
    }
    watch->version = g_strdup(vr_json_text(reply->body, "metadata.resourceVersion"));
    follow(watch);
    set_trouble(watch, NULL);
    json_auto_t *missing = json_copy(watch->known);
    size_t index;
    json_t *object;
    json_array_foreach (json_object_get(reply->body, "items"), index, object) {
        json_object_del(missing, vr_json_text(object, "metadata.uid"));
        deliver(watch, object, false);
    }
    const char *uid;
    json_object_foreach (missing, uid, object)
        deliver(watch, object, true);
    if (watch->handlers && watch->handlers->listed)
        watch->handlers->listed(watch->data, reply->body);
}

static void follow(void *data)
{
    VrKubeWatch *watch = data;
    if (!watch->version) {
        watch->call = vr_kube_list(watch->kube, g_strdup(watch->path), on_listed, watch);
        return;
    }
    g_autofree char *version = g_uri_escape_string(watch->version, NULL, FALSE);
    watch->call = vr_kube_stream(
        watch->kube,
        g_strdup_printf("%s&watch=1&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%s",
                        watch->path, WATCH_SECONDS, version),
        watch->lines, watch->digest, on_closed, watch);
}

VrKubeWatch *vr_kube_watch(VrKube *kube, char *path, const VrKubeWatchHandlers *handlers, void *data)
{
    VrKubeWatch *watch = g_new(VrKubeWatch, 1);
    *watch = (VrKubeWatch){.kube = kube,
                           .path = path,
                           .known = json_object(),
                           .lines = json_array(),
                           .digest = vr_timer_new(vr_kube_loop(kube), digest, watch),
                           .retry = vr_timer_new(vr_kube_loop(kube), follow, watch),
                           .handlers = handlers,
                           .data = data};
    follow(watch);
    return watch;
}

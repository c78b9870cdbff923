/* One request at a time, each repeated until the operator has it on disk. */
#include "run_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"

#define LOG_CHUNK_BYTES ((size_t)512 << 10)
#define BUNDLE_CHUNK_BYTES ((size_t)4 << 20)
#define MAX_MESSAGES 4

/* Bytes of the log, a bundle, or a document. */
typedef struct {
    const char *action;
    GByteArray *log;
    int64_t node_offset;
    int bundle;
    int64_t base, at, length;
    json_t *document;
    size_t sent; /* in its latest request; once that is not 0, a log's chunk must not grow */
} Message;

struct VrUplink {
    VrCell *cell;
    char *run;
    int64_t generation;
    GQueue messages;
    int64_t stored; /* of the log */
    bool abandoned;
    VrFetch *fetch;
    VrTimer *next;
    unsigned failures;
    VrCallback relieved;
    void *data;
};

static void message_free(void *data)
{
    Message *message = data;
    g_clear_pointer(&message->log, g_byte_array_unref);
    vr_fd_close(message->bundle);
    json_decref(message->document);
    g_free(message);
}

static void try_again(VrUplink *uplink, const char *cause)
{
    /* If the run is no longer ours, the feed withdraws it, and this stops. */
    if (uplink->failures == 3)
        vr_log("cell", "cannot report on run %s, and trying again: %s", uplink->run, cause);
    vr_timer_start(uplink->next, vr_backoff_ms(uplink->failures++, 100, 2 * VR_SECOND));
}

/* A run can end without such a document, and must not wait for ever behind it. */
static bool is_hopeless(const Message *message, const VrResponse *response)
{
    return message->document && !vr_str_equal(message->action, "finish") && !response->error &&
           (response->status == 400 || response->status == 413 || response->status == 422);
}

static void note_refusal(VrUplink *uplink, const Message *message, const GError *error)
{
    const Message *last = g_queue_peek_tail(&uplink->messages);
    g_autofree char *reason =
        g_strdup_printf("the operator refused its %s: %s", message->action, error->message);
    vr_log("cell", "run %s: %s", uplink->run, reason);
    if (vr_str_equal(vr_json_str(last->document, "result"), "SUCCESS")) {
        vr_json_put_str(last->document, "result", "UNSTABLE");
        vr_json_put_str(last->document, "reason", reason);
    }
}

static void on_answer(void *data, const VrResponse *response)
{
    VrUplink *uplink = data;
    g_autoptr(GError) error = NULL;
    Message *message = g_queue_peek_head(&uplink->messages);
    uplink->fetch = NULL;
    if (!vr_api_check(response, &error) && !is_hopeless(message, response)) {
        try_again(uplink, error->message);
        return;
    }
    if (error)
        note_refusal(uplink, message, error);
    uplink->failures = 0;
    uplink->stored += message->log ? message->log->len : 0;
    message->at += (int64_t)message->sent;
    if (message->at >= message->length)
        message_free(g_queue_pop_head(&uplink->messages));
    vr_timer_start(uplink->next, 0);
    uplink->relieved(uplink->data);
}

char *vr_uplink_path(const VrUplink *uplink, const char *action)
{
    return g_strdup_printf("/api/v1/roles/cell/runs/%s/%s?instance=%s&generation=%" G_GINT64_FORMAT
                           "&offset=%" G_GINT64_FORMAT,
                           uplink->run, action, uplink->cell->instance, uplink->generation, uplink->stored);
}

static GBytes *body_of(const Message *message)
{
    if (message->document)
        return vr_json_line(message->document);
    if (message->log)
        return g_bytes_new_with_free_func(message->log->data, message->log->len,
                                          (GDestroyNotify)g_byte_array_unref, g_byte_array_ref(message->log));
    return vr_file_read_at(message->bundle, message->at,
                           MIN(BUNDLE_CHUNK_BYTES, (size_t)(message->length - message->at)));
}

static void send_next(void *data)
{
    VrUplink *uplink = data;
    Message *message = g_queue_peek_head(&uplink->messages);
    if (uplink->fetch || !message)
        return;
    g_autoptr(GBytes) body = body_of(message);
    if (!body) {
        try_again(uplink, "its artifacts cannot be read back");
        return;
    }
    g_autofree char *start = vr_uplink_path(uplink, message->action);
    g_autofree char *path =
        g_strdup_printf("%s&%s=%" G_GINT64_FORMAT, start, message->log ? "nodeOffset" : "at",
                        message->log ? message->node_offset : message->base + message->at);
    VrFetchSpec spec = vr_api_spec(uplink->cell->api, "POST", message->document ? start : path);
    spec.content_type = message->document ? spec.content_type : "application/octet-stream";
    spec.body = body;
    spec.on_done = on_answer;
    spec.data = uplink;
    message->sent = g_bytes_get_size(body);
    uplink->fetch = vr_fetch_start(uplink->cell->api->http, &spec);
}

static void queue(VrUplink *uplink, Message message)
{
    g_queue_push_tail(&uplink->messages, g_memdup2(&message, sizeof message));
    if (uplink->abandoned)
        vr_uplink_abandon(uplink);
    else if (!uplink->fetch && !vr_timer_pending(uplink->next))
        vr_timer_start(uplink->next, 0);
}

VrUplink *vr_uplink_new(VrCell *cell, const char *run, const json_t *entry, VrCallback relieved, void *data)
{
    VrUplink *uplink = g_new(VrUplink, 1);
    *uplink = (VrUplink){.cell = cell,
                         .run = g_strdup(run),
                         .generation = vr_json_int(entry, "generation"),
                         .stored = vr_json_int(entry, "logOffset"),
                         .next = vr_timer_new(cell->loop, send_next, uplink),
                         .relieved = relieved,
                         .data = data};
    return uplink;
}

void vr_uplink_abandon(VrUplink *uplink)
{
    uplink->abandoned = true;
    g_clear_pointer(&uplink->fetch, vr_fetch_cancel);
    g_queue_clear_full(&uplink->messages, message_free);
}

void vr_uplink_free(VrUplink *uplink)
{
    vr_uplink_abandon(uplink);
    vr_timer_free(uplink->next);
    g_free(uplink->run);
    g_free(uplink);
}

void vr_uplink_write(VrUplink *uplink, const void *bytes, size_t length, int64_t node_offset)
{
    for (size_t done = 0, count; done < length && !uplink->abandoned; done += count) {
        Message *last = g_queue_peek_tail(&uplink->messages);
        if (!last || !last->log || last->sent || last->log->len >= LOG_CHUNK_BYTES)
            queue(uplink, (Message){.action = "log", .log = g_byte_array_new(), .bundle = -1});
        last = g_queue_peek_tail(&uplink->messages);
        count = MIN(length - done, LOG_CHUNK_BYTES);
        g_byte_array_append(last->log, (const guint8 *)bytes + done, (guint)count);
        last->node_offset = node_offset;
    }
}

void vr_uplink_post(VrUplink *uplink, const char *action, json_t *body)
{
    queue(uplink, (Message){.action = action, .document = body, .bundle = -1});
}

void vr_uplink_send_bundle(VrUplink *uplink, int bundle, int64_t base, int64_t length)
{
    if (length > 0)
        queue(uplink, (Message){.action = "bundle", .bundle = bundle, .base = base, .length = length});
    else
        vr_fd_close(bundle);
}

bool vr_uplink_is_full(const VrUplink *uplink)
{
    return uplink->messages.length >= MAX_MESSAGES;
}

/* One request at a time, each repeated until the operator has it on disk. */
#include "cell_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"

#define CHUNK_BYTES ((size_t)512 << 10)
#define MAX_CHUNKS 4

typedef struct {
    GByteArray *bytes;
    int64_t node_offset;
    bool sent; /* at least once, so it must not grow */
} Chunk;

struct VrUplink {
    VrCell *cell;
    char *run;
    int64_t generation;
    GQueue chunks;
    int64_t stored;
    json_t *ending;
    VrFetch *fetch;
    VrTimer *next;
    unsigned failures;
    VrCallback relieved;
    void *data;
};

static void chunk_free(void *data)
{
    Chunk *chunk = data;
    g_byte_array_unref(chunk->bytes);
    g_free(chunk);
}

static void on_answer(void *data, const VrResponse *response)
{
    VrUplink *uplink = data;
    g_autoptr(GError) error = NULL;
    uplink->fetch = NULL;
    if (!vr_api_check(response, &error)) {
        /* If the run is no longer ours, the feed withdraws it, and this stops. */
        if (uplink->failures == 3)
            vr_log("cell", "cannot report on run %s, and trying again: %s", uplink->run, error->message);
        vr_timer_start(uplink->next, vr_backoff_ms(uplink->failures++, 100, 2 * VR_SECOND));
        return;
    }
    uplink->failures = 0;
    Chunk *chunk = g_queue_peek_head(&uplink->chunks);
    if (!chunk) {
        g_clear_pointer(&uplink->ending, json_decref);
        return;
    }
    uplink->stored += chunk->bytes->len;
    chunk_free(g_queue_pop_head(&uplink->chunks));
    vr_timer_start(uplink->next, 0);
    uplink->relieved(uplink->data);
}

static void send_next(void *data)
{
    VrUplink *uplink = data;
    Chunk *chunk = g_queue_peek_head(&uplink->chunks);
    if (uplink->fetch || (!chunk && !uplink->ending))
        return;

    g_autoptr(GString) path = g_string_new(NULL);
    g_string_printf(
        path,
        "/api/v1/roles/cell/runs/%s/%s?instance=%s&generation=%" G_GINT64_FORMAT "&offset=%" G_GINT64_FORMAT,
        uplink->run, chunk ? "log" : "finish", uplink->cell->instance, uplink->generation, uplink->stored);
    if (!chunk) {
        uplink->fetch = vr_api_post(uplink->cell->api, path->str, uplink->ending, on_answer, uplink);
        return;
    }
    g_string_append_printf(path, "&nodeOffset=%" G_GINT64_FORMAT, chunk->node_offset);
    g_autoptr(GBytes) body =
        g_bytes_new_with_free_func(chunk->bytes->data, chunk->bytes->len, (GDestroyNotify)g_byte_array_unref,
                                   g_byte_array_ref(chunk->bytes));
    VrFetchSpec spec = vr_api_spec(uplink->cell->api, "POST", path->str);
    spec.content_type = "application/octet-stream";
    spec.body = body;
    spec.on_done = on_answer;
    spec.data = uplink;
    chunk->sent = true;
    uplink->fetch = vr_fetch_start(uplink->cell->api->http, &spec);
}

static void send_soon(VrUplink *uplink)
{
    if (!uplink->fetch && !vr_timer_pending(uplink->next))
        vr_timer_start(uplink->next, 0);
}

VrUplink *vr_uplink_new(VrCell *cell, const char *run, int64_t generation, VrCallback relieved, void *data)
{
    VrUplink *uplink = g_new(VrUplink, 1);
    *uplink = (VrUplink){.cell = cell,
                         .run = g_strdup(run),
                         .generation = generation,
                         .next = vr_timer_new(cell->loop, send_next, uplink),
                         .relieved = relieved,
                         .data = data};
    return uplink;
}

void vr_uplink_free(VrUplink *uplink)
{
    if (!uplink)
        return;
    vr_fetch_cancel(uplink->fetch);
    vr_timer_free(uplink->next);
    g_queue_clear_full(&uplink->chunks, chunk_free);
    json_decref(uplink->ending);
    g_free(uplink->run);
    g_free(uplink);
}

void vr_uplink_write(VrUplink *uplink, const GByteArray *bytes, int64_t node_offset)
{
    if (bytes->len == 0)
        return;
    Chunk *chunk = g_queue_peek_tail(&uplink->chunks);
    if (!chunk || chunk->sent || chunk->bytes->len >= CHUNK_BYTES) {
        chunk = g_new0(Chunk, 1);
        chunk->bytes = g_byte_array_new();
        g_queue_push_tail(&uplink->chunks, chunk);
    }
    g_byte_array_append(chunk->bytes, bytes->data, bytes->len);
    chunk->node_offset = node_offset;
    send_soon(uplink);
}

bool vr_uplink_is_full(const VrUplink *uplink)
{
    return uplink->chunks.length >= MAX_CHUNKS;
}

void vr_uplink_finish(VrUplink *uplink, json_t *ending)
{
    uplink->ending = ending;
    send_soon(uplink);
}

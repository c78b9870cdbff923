#include "transfer_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/base/workers.h"

#define QUEUE_BYTES ((size_t)4 << 20)
#define RETRIES 8

int64_t vr_cache_retry_ms(const VrResponse *response, unsigned *failures)
{
    /* A 409 is from an operator that has started again, and has yet to hear from this cell. */
    bool may_pass =
        response->error || response->status >= 500 || response->status == 409 || response->status == 429;
    return may_pass && *failures < RETRIES ? vr_backoff_ms((*failures)++, 100, 3 * VR_SECOND) : -1;
}

static void release(VrCacheTransfer *transfer)
{
    g_queue_clear_full(&transfer->queue, (GDestroyNotify)g_bytes_unref);
    g_mutex_clear(&transfer->lock);
    g_cond_clear(&transfer->changed);
    vr_api_free(transfer->api);
    g_clear_pointer(&transfer->filter, vr_cache_filter_unref);
    g_clear_error(&transfer->error);
    g_free(transfer->path);
    g_free(transfer);
}

/* --- Under the lock. */

static void on_woken(void *data)
{
    VrCacheTransfer *transfer = data;
    g_mutex_lock(&transfer->lock);
    transfer->is_waking = false;
    g_mutex_unlock(&transfer->lock);
    if (transfer->wake)
        transfer->wake(transfer->data);
}

/* Only the worker does this, so it comes before the news that the worker is done. */
static void wake_loop(VrCacheTransfer *transfer)
{
    if (!transfer->is_waking)
        vr_loop_post(transfer->loop, on_woken, transfer);
    transfer->is_waking = true;
}

static void enqueue(VrCacheTransfer *transfer, GBytes *bytes)
{
    transfer->queued_bytes += g_bytes_get_size(bytes);
    g_queue_push_tail(&transfer->queue, bytes);
    g_cond_signal(&transfer->changed);
}

static GBytes *dequeue(VrCacheTransfer *transfer)
{
    GBytes *bytes = g_queue_pop_head(&transfer->queue);
    transfer->queued_bytes -= bytes ? g_bytes_get_size(bytes) : 0;
    g_cond_signal(&transfer->changed);
    return bytes;
}

#define HOLD_LOCK(transfer) g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&(transfer)->lock)

/* --- The worker. */

bool vr_cache_transfer_push(VrCacheTransfer *transfer, GBytes *bytes)
{
    HOLD_LOCK(transfer);
    while (transfer->queued_bytes >= QUEUE_BYTES && !transfer->is_closed)
        g_cond_wait(&transfer->changed, &transfer->lock);
    if (transfer->queue.length == 0)
        wake_loop(transfer);
    enqueue(transfer, bytes);
    return !transfer->is_closed;
}

GBytes *vr_cache_transfer_pop(VrCacheTransfer *transfer)
{
    HOLD_LOCK(transfer);
    while (transfer->queue.length == 0 && !transfer->is_closed)
        g_cond_wait(&transfer->changed, &transfer->lock);
    if (transfer->queued_bytes >= QUEUE_BYTES)
        wake_loop(transfer);
    return g_atomic_int_get(&transfer->stopped) ? NULL : dequeue(transfer);
}

void vr_cache_transfer_request(VrCacheTransfer *transfer, VrFetchSpec spec, int64_t offset,
                               VrResponse *response)
{
    g_autofree char *path = g_strdup_printf("%s&at=%" G_GINT64_FORMAT, transfer->path, offset);
    spec.endpoint = transfer->api->endpoint;
    spec.authorization = transfer->api->authorization;
    spec.path = path;
    spec.stopped = &transfer->stopped;
    spec.silence_ms = 2 * VR_MINUTE;
    vr_fetch_wait(transfer->api->http, &spec, response);
}

bool vr_cache_transfer_pause(VrCacheTransfer *transfer, const VrResponse *response, unsigned *failures)
{
    int64_t pause_ms = vr_cache_retry_ms(response, failures);
    int64_t until = g_get_monotonic_time() + pause_ms * G_TIME_SPAN_MILLISECOND;
    HOLD_LOCK(transfer);
    while (!g_atomic_int_get(&transfer->stopped)) {
        if (pause_ms < 0 || !g_cond_wait_until(&transfer->changed, &transfer->lock, until))
            return pause_ms >= 0;
    }
    return false;
}

static void run(void *data)
{
    VrCacheTransfer *transfer = data;
    if (!g_atomic_int_get(&transfer->stopped))
        transfer->run(transfer, &transfer->error);
}

/* --- The loop. */

static void on_done(void *data)
{
    VrCacheTransfer *transfer = data;
    transfer->is_done = true;
    if (transfer->wake)
        transfer->wake(transfer->data);
    else
        release(transfer);
}

VrCacheTransfer *vr_cache_transfer_start(const VrCacheTransferSpec *spec, const VrCacheTransfer *settings)
{
    const VrApi *api = spec->cell->api;
    VrCacheTransfer *transfer = g_memdup2(settings, sizeof *settings);
    transfer->loop = spec->cell->loop;
    transfer->wake = spec->wake;
    transfer->data = spec->data;
    transfer->path = g_strdup(spec->path);
    transfer->api = vr_api_new(NULL, api->endpoint, api->authorization + strlen("Bearer "));
    g_mutex_init(&transfer->lock);
    g_cond_init(&transfer->changed);
    vr_work_submit(transfer->loop, &(VrWorkClaim){"cache", spec->team_uid}, run, on_done, transfer);
    return transfer;
}

GBytes *vr_cache_transfer_take(VrCacheTransfer *transfer)
{
    HOLD_LOCK(transfer);
    return dequeue(transfer);
}

bool vr_cache_transfer_give(VrCacheTransfer *transfer, const char *bytes, size_t length)
{
    GBytes *copy = g_bytes_new(bytes, length);
    HOLD_LOCK(transfer);
    enqueue(transfer, copy);
    return transfer->queued_bytes < QUEUE_BYTES;
}

bool vr_cache_transfer_has_room(VrCacheTransfer *transfer)
{
    HOLD_LOCK(transfer);
    return transfer->queued_bytes < QUEUE_BYTES;
}

void vr_cache_transfer_close(VrCacheTransfer *transfer)
{
    HOLD_LOCK(transfer);
    transfer->is_closed = true;
    g_cond_signal(&transfer->changed);
}

bool vr_cache_transfer_is_upload(const VrCacheTransfer *transfer)
{
    return transfer->filter != NULL;
}

bool vr_cache_transfer_is_done(const VrCacheTransfer *transfer)
{
    return transfer->is_done;
}

const GError *vr_cache_transfer_error(const VrCacheTransfer *transfer)
{
    return transfer->is_done ? transfer->error : NULL;
}

void vr_cache_transfer_free(VrCacheTransfer *transfer)
{
    if (!transfer)
        return;
    transfer->wake = NULL;
    g_atomic_int_set(&transfer->stopped, 1);
    vr_cache_transfer_close(transfer);
    if (transfer->is_done)
        release(transfer);
}

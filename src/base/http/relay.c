#include "varroa/base/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "varroa/base/clock.h"

#define CHUNK_BYTES (256 << 10)
#define SPLICE_FROM_BYTES 16384 /* below this, a copy costs less than a pipe */
#define CHUNKS_PER_WAKEUP 8
#define STALL_MS (2 * VR_MINUTE)

typedef struct {
    VrRelay *relay;
    VrStream *stream;
    VrWatch *watch;
    GByteArray *pending; /* read from the other side, and not yet accepted by this one */
    int64_t last_heard, last_written;
    bool readable, hung_up, is_bulk;
    bool broken; /* for writing; what it sent before is still delivered */
} Side;

struct VrRelay {
    Side client, server;
    VrTimer *timer;
    int64_t client_silence_ms;
    VrCallback ended;
    void *data;
};

typedef enum {
    FLOW_WAITING,
    FLOW_MORE,
    FLOW_ENDED
} Flow;

/* One pipe serves every relay of a thread, because it is always left empty. */
static const int *thread_pipe(void)
{
    static _Thread_local int ends[2] = {-1, -1};
    if (ends[0] < 0 && pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0)
        fcntl(ends[0], F_SETPIPE_SZ, CHUNK_BYTES);
    return ends[0] >= 0 ? ends : NULL;
}

static ssize_t splice_chunk(Side *from, Side *to, const int *pipe_ends)
{
    ssize_t count =
        splice(vr_stream_fd(from->stream), NULL, pipe_ends[1], NULL, CHUNK_BYTES, SPLICE_F_NONBLOCK);
    if (count <= 0)
        return count < 0 && errno == EAGAIN ? VR_STREAM_AGAIN : 0;
    ssize_t sent =
        splice(pipe_ends[0], NULL, vr_stream_fd(to->stream), NULL, (size_t)count, SPLICE_F_NONBLOCK);
    if (sent < count) {
        to->pending = g_byte_array_set_size(g_byte_array_new(), (guint)(count - MAX(sent, 0)));
        to->broken = read(pipe_ends[0], to->pending->data, to->pending->len) != to->pending->len;
    }
    return count;
}

static void deliver(Side *to, const char *bytes, size_t length)
{
    size_t sent = 0;
    for (ssize_t count;
         sent < length && (count = vr_stream_write(to->stream, bytes + sent, length - sent)) > 0;)
        sent += (size_t)count;
    vr_pending_append(&to->pending, bytes + sent, length - sent);
}

static ssize_t copy_chunk(Side *from, Side *to, size_t most)
{
    char chunk[CHUNK_BYTES];
    bool is_raw = vr_stream_is_raw(from->stream);
    size_t filled = 0;
    ssize_t count;
    /* TLS gives a record at a time. Gathered, they cost the other side one write. */
    while ((count = vr_stream_read(from->stream, chunk + filled, most - filled)) > 0 &&
           (filled += (size_t)count) < most && !is_raw)
        continue;
    /* A short read has emptied a socket, and all that comes later is a new edge. Its end may have come
     * earlier. */
    if (count == VR_STREAM_AGAIN || (is_raw && filled < most && !from->hung_up))
        from->readable = false;
    deliver(to, chunk, filled);
    return filled > 0 ? (ssize_t)filled : count;
}

static ssize_t move_chunk(Side *from, Side *to)
{
    if (!vr_stream_is_raw(from->stream) || !vr_stream_is_raw(to->stream))
        return copy_chunk(from, to, CHUNK_BYTES);
    const int *pipe_ends = from->is_bulk ? thread_pipe() : NULL;
    ssize_t count = pipe_ends ? splice_chunk(from, to, pipe_ends) : copy_chunk(from, to, SPLICE_FROM_BYTES);
    if (count == VR_STREAM_AGAIN)
        from->readable = false;
    else
        from->is_bulk = count >= SPLICE_FROM_BYTES;
    return count;
}

static Flow move_bytes(Side *from, Side *to, int64_t now)
{
    for (int chunk = 0; chunk < CHUNKS_PER_WAKEUP; chunk++) {
        guint before = to->pending ? to->pending->len : 0;
        to->broken = to->broken || !vr_stream_flush(to->stream, &to->pending);
        if (!to->pending || to->pending->len < before)
            to->last_written = now;
        if (to->pending)
            return to->broken && from->broken ? FLOW_ENDED : FLOW_WAITING;
        ssize_t count = from->readable ? move_chunk(from, to) : VR_STREAM_AGAIN;
        if (count <= 0)
            return count == VR_STREAM_AGAIN ? FLOW_WAITING : FLOW_ENDED;
        from->last_heard = now;
    }
    return FLOW_MORE;
}

static int64_t deadline_of(const VrRelay *relay, int64_t now)
{
    int64_t deadline = now + STALL_MS;
    if (relay->client.pending)
        deadline = MIN(deadline, relay->client.last_written + STALL_MS);
    if (relay->server.pending)
        deadline = MIN(deadline, relay->server.last_written + STALL_MS);
    if (relay->client_silence_ms)
        deadline = MIN(deadline, relay->client.last_heard + relay->client_silence_ms);
    return deadline;
}

static void pump(void *data)
{
    VrRelay *relay = data;
    int64_t now = vr_monotonic_ms();
    Flow inward = move_bytes(&relay->client, &relay->server, now);
    Flow outward = move_bytes(&relay->server, &relay->client, now);
    int64_t deadline = deadline_of(relay, now);

    if (inward == FLOW_ENDED || outward == FLOW_ENDED || deadline <= now)
        relay->ended(relay->data);
    else if (inward == FLOW_MORE || outward == FLOW_MORE)
        vr_timer_start(relay->timer, 0);
    else if (!vr_timer_pending(relay->timer))
        vr_timer_start(relay->timer, deadline - now);
}

static void on_ready(void *data, uint32_t events)
{
    Side *side = data;
    side->hung_up |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
    side->readable |= events != EPOLLOUT || !vr_stream_is_raw(side->stream);
    pump(side->relay);
}

static void open_side(Side *side, VrLoop *loop, VrRelay *relay, VrStream *stream)
{
    int64_t now = vr_monotonic_ms();
    *side = (Side){.relay = relay,
                   .stream = stream,
                   .watch = vr_watch_new(loop, vr_stream_fd(stream), VR_WATCH_EDGES, on_ready, side),
                   .readable = true,
                   .last_heard = now,
                   .last_written = now};
}

VrRelay *vr_relay_new(VrLoop *loop, VrStream *client, VrStream *server, int64_t client_silence_ms,
                      VrCallback ended, void *data)
{
    VrRelay *relay = g_new(VrRelay, 1);
    *relay = (VrRelay){.timer = vr_timer_new(loop, pump, relay),
                       .client_silence_ms = client_silence_ms,
                       .ended = ended,
                       .data = data};
    open_side(&relay->client, loop, relay, client);
    open_side(&relay->server, loop, relay, server);
    return relay;
}

void vr_relay_greet(VrRelay *relay, const char *bytes)
{
    vr_pending_append(&relay->client.pending, bytes, strlen(bytes));
}

static VrStream *release_side(Side *side)
{
    vr_watch_free(side->watch);
    g_clear_pointer(&side->pending, g_byte_array_unref);
    return side->stream;
}

VrStream *vr_relay_release_client(VrRelay *relay)
{
    VrStream *client = release_side(&relay->client);
    vr_stream_free(release_side(&relay->server));
    vr_timer_free(relay->timer);
    g_free(relay);
    return client;
}

void vr_relay_free(VrRelay *relay)
{
    if (relay)
        vr_stream_free(vr_relay_release_client(relay));
}

#include "varroa/base/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "varroa/base/clock.h"

#define CHUNK_BYTES 65536
#define CHUNKS_PER_TURN 16
#define STALL_MS (2 * VR_MINUTE)

typedef struct {
    VrStream *stream;
    VrWatch *watch;
    GByteArray *pending; /* read from the other side, and not yet accepted by this one */
    int64_t last_heard, last_written;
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
    return ends[0] >= 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0 ? ends : NULL;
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
        char rest[CHUNK_BYTES];
        ssize_t left = read(pipe_ends[0], rest, sizeof rest);
        vr_pending_append(&to->pending, rest, (size_t)MAX(left, 0));
    }
    return count;
}

static ssize_t copy_chunk(Side *from, Side *to)
{
    char chunk[CHUNK_BYTES];
    ssize_t count = vr_stream_read(from->stream, chunk, sizeof chunk);
    if (count > 0) {
        ssize_t written = vr_stream_write(to->stream, chunk, (size_t)count);
        size_t sent = written > 0 ? (size_t)written : 0;
        vr_pending_append(&to->pending, chunk + sent, (size_t)count - sent);
    }
    return count;
}

static Flow move_bytes(Side *from, Side *to, int64_t now)
{
    for (int turn = 0; turn < CHUNKS_PER_TURN; turn++) {
        guint before = to->pending ? to->pending->len : 0;
        to->broken = to->broken || !vr_stream_flush(to->stream, &to->pending);
        if (!to->pending || to->pending->len < before)
            to->last_written = now;
        if (to->pending)
            return to->broken && from->broken ? FLOW_ENDED : FLOW_WAITING;

        const int *pipe_ends =
            vr_stream_is_raw(from->stream) && vr_stream_is_raw(to->stream) ? thread_pipe() : NULL;
        ssize_t count = pipe_ends ? splice_chunk(from, to, pipe_ends) : copy_chunk(from, to);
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

static void on_ready(void *relay, uint32_t events)
{
    pump(relay);
}

static Side new_side(VrLoop *loop, VrRelay *relay, VrStream *stream)
{
    int64_t now = vr_monotonic_ms();
    return (Side){.stream = stream,
                  .watch = vr_watch_new(loop, vr_stream_fd(stream), VR_WATCH_EDGES, on_ready, relay),
                  .last_heard = now,
                  .last_written = now};
}

VrRelay *vr_relay_new(VrLoop *loop, VrStream *client, VrStream *server, int64_t client_silence_ms,
                      VrCallback ended, void *data)
{
    VrRelay *relay = g_new(VrRelay, 1);
    *relay = (VrRelay){.client = new_side(loop, relay, client),
                       .server = new_side(loop, relay, server),
                       .timer = vr_timer_new(loop, pump, relay),
                       .client_silence_ms = client_silence_ms,
                       .ended = ended,
                       .data = data};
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

#include "varroa/base/websocket.h"

#include <string.h>

#include "frames.h"
#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"

#define MAX_BACKLOG_BYTES ((size_t)64 << 20)
#define READ_BYTES (128 << 10)
#define READS_PER_WAKEUP 8

struct VrWebSocket {
    VrLoop *loop;
    VrStream *stream; /* NULL once freed: the memory outlives the callback that freed it */
    VrFrameReader reader;
    VrWatch *watch;
    VrTimer *wakeup;
    GByteArray *pending;
    bool held, is_closed;
    bool has_sent; /* since it was last drained */
    int64_t last_heard;
    const VrWebSocketHandlers *handlers;
    void *data;
};

/* Frames are gathered so that those of one wakeup leave in one write. */
static void queue(VrWebSocket *socket, VrOpcode opcode, const void *bytes, size_t length)
{
    uint8_t mask[4];
    bool is_client = !socket->reader.masked;
    if (is_client)
        vr_random_bytes(mask, sizeof mask);
    socket->pending = socket->pending ?: g_byte_array_new();
    vr_frames_write(socket->pending, opcode, is_client ? mask : NULL, bytes, length);
    vr_timer_start(socket->wakeup, 0);
}

static bool on_frame(void *data, VrOpcode opcode, const uint8_t *payload, size_t length)
{
    VrWebSocket *socket = data;
    socket->is_closed = opcode == VR_FRAME_CLOSE;
    if (opcode == VR_FRAME_BINARY)
        socket->handlers->message(socket->data, payload, length);
    else if (opcode == VR_FRAME_PING)
        queue(socket, VR_FRAME_PONG, payload, length);
    else if (opcode == VR_FRAME_CLOSE)
        queue(socket, VR_FRAME_CLOSE, NULL, 0);
    return socket->stream && !socket->is_closed;
}

/* These two return why the socket is finished, or NULL. */
static const char *receive(VrWebSocket *socket)
{
    uint8_t bytes[READ_BYTES];
    for (int reads = 0; socket->stream && !socket->held && !socket->is_closed; reads++) {
        if (reads == READS_PER_WAKEUP) {
            vr_timer_start(socket->wakeup, 0);
            break;
        }
        ssize_t count = vr_stream_read(socket->stream, bytes, sizeof bytes);
        if (count <= 0)
            return count == VR_STREAM_AGAIN ? NULL : "the connection closed";
        socket->last_heard = vr_monotonic_ms();
        if (!vr_frames_read(&socket->reader, bytes, (size_t)count, on_frame, socket))
            return "the peer broke the WebSocket protocol";
    }
    return NULL;
}

static const char *exchange(VrWebSocket *socket)
{
    const char *cause = receive(socket);
    if (cause || !socket->stream)
        return cause;
    bool is_sound = vr_stream_flush(socket->stream, &socket->pending);
    if (socket->is_closed || !is_sound)
        return socket->is_closed ? "the connection closed" : "the connection broke";
    return vr_websocket_backlog(socket) > MAX_BACKLOG_BYTES ? "the peer stopped reading" : NULL;
}

static void on_wakeup(void *data)
{
    VrWebSocket *socket = data;
    const char *cause = exchange(socket);
    if (cause && socket->stream) {
        socket->handlers->closed(socket->data, cause);
    } else if (socket->stream && socket->has_sent && vr_websocket_backlog(socket) == 0) {
        socket->has_sent = false;
        socket->handlers->drained(socket->data);
    }
}

static void on_ready(void *socket, uint32_t events)
{
    on_wakeup(socket);
}

static VrWebSocket *websocket_new(VrLoop *loop, VrStream *stream, bool client,
                                  const VrWebSocketHandlers *handlers, void *data)
{
    VrWebSocket *socket = g_new(VrWebSocket, 1);
    *socket =
        (VrWebSocket){.loop = loop,
                      .stream = stream,
                      .reader = {.masked = !client, .max_message = VR_WEBSOCKET_MAX_MESSAGE},
                      .watch = vr_watch_new(loop, vr_stream_fd(stream), VR_WATCH_EDGES, on_ready, socket),
                      .wakeup = vr_timer_new(loop, on_wakeup, socket),
                      .last_heard = vr_monotonic_ms(),
                      .handlers = handlers,
                      .data = data};
    return socket;
}

VrWebSocket *vr_websocket_client(VrLoop *loop, VrStream *stream, const VrWebSocketHandlers *handlers,
                                 void *data)
{
    return websocket_new(loop, stream, true, handlers, data);
}

VrWebSocket *vr_websocket_server(VrLoop *loop, VrStream *stream, const char *key, const char *headers,
                                 const VrWebSocketHandlers *handlers, void *data)
{
    VrWebSocket *socket = websocket_new(loop, stream, false, handlers, data);
    g_autofree char *accept = vr_websocket_accept_key(key);
    g_autofree char *head = g_strdup_printf("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n"
                                            "Upgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n%s\r\n",
                                            accept, headers);
    vr_pending_append(&socket->pending, head, strlen(head));
    return socket;
}

static void release(void *data)
{
    VrWebSocket *socket = data;
    vr_frames_clear(&socket->reader);
    g_clear_pointer(&socket->pending, g_byte_array_unref);
    g_free(socket);
}

void vr_websocket_free(VrWebSocket *socket)
{
    if (!socket)
        return;
    vr_watch_free(socket->watch);
    vr_timer_free(socket->wakeup);
    g_clear_pointer(&socket->stream, vr_stream_free);
    vr_loop_post(socket->loop, release, socket);
}

void vr_websocket_send(VrWebSocket *socket, const void *bytes, size_t length)
{
    socket->has_sent = socket->handlers->drained != NULL;
    queue(socket, VR_FRAME_BINARY, bytes, length);
}

size_t vr_websocket_backlog(const VrWebSocket *socket)
{
    return socket->pending ? socket->pending->len : 0;
}

void vr_websocket_hold(VrWebSocket *socket, bool held)
{
    if (socket->held && !held)
        vr_timer_start(socket->wakeup, 0);
    socket->held = held;
}

void vr_websocket_ping(VrWebSocket *socket)
{
    queue(socket, VR_FRAME_PING, NULL, 0);
}

int64_t vr_websocket_last_heard(const VrWebSocket *socket)
{
    return socket->last_heard;
}

char *vr_websocket_accept_key(const char *key)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA1);
    guint8 digest[20];
    g_checksum_update(checksum, (const guchar *)key, -1);
    g_checksum_update(checksum, (const guchar *)"258EAFA5-E914-47DA-95CA-C5AB0DC85B11", -1);
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    return g_base64_encode(digest, sizeof digest);
}

#include "varroa/base/websocket.h"

#include <string.h>
#include <wslay/wslay.h>

#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"

#define MAX_BACKLOG_BYTES ((size_t)64 << 20)
#define READS_PER_TURN 128

struct VrWebSocket {
    VrLoop *loop;
    VrStream *stream; /* NULL once freed: the memory outlives the callback that freed it */
    wslay_event_context_ptr framing;
    VrWatch *watch;
    VrTimer *turn;
    GByteArray *pending;
    unsigned reads_left;
    bool held;
    bool has_sent; /* since it was last drained */
    int64_t last_heard;
    const VrWebSocketHandlers *handlers;
    void *data;
};

static ssize_t receive_bytes(wslay_event_context_ptr framing, uint8_t *buffer, size_t length, int flags,
                             void *data)
{
    VrWebSocket *socket = data;
    ssize_t count = VR_STREAM_AGAIN;
    if (socket->stream && socket->reads_left == 0)
        vr_timer_start(socket->turn, 0);
    else if (socket->stream && !socket->held)
        count = vr_stream_read(socket->stream, buffer, length);

    if (count <= 0) {
        wslay_event_set_error(framing,
                              count == VR_STREAM_AGAIN ? WSLAY_ERR_WOULDBLOCK : WSLAY_ERR_CALLBACK_FAILURE);
        return -1;
    }
    socket->reads_left--;
    socket->last_heard = vr_monotonic_ms();
    return count;
}

/* Frames are gathered here so that a turn's worth leaves in one write. */
static ssize_t gather_bytes(wslay_event_context_ptr framing, const uint8_t *bytes, size_t length, int flags,
                            void *data)
{
    VrWebSocket *socket = data;
    vr_pending_append(&socket->pending, bytes, length);
    return (ssize_t)length;
}

static int make_mask(wslay_event_context_ptr framing, uint8_t *mask, size_t length, void *data)
{
    vr_random_bytes(mask, length);
    return 0;
}

static void on_message(wslay_event_context_ptr framing, const struct wslay_event_on_msg_recv_arg *message,
                       void *data)
{
    VrWebSocket *socket = data;
    if (socket->stream && message->opcode == WSLAY_BINARY_FRAME)
        socket->handlers->message(socket->data, message->msg, message->msg_length);
}

/* Returns why the socket is finished, or NULL. */
static const char *exchange(VrWebSocket *socket)
{
    socket->reads_left = READS_PER_TURN;
    if (wslay_event_recv(socket->framing) != 0 || !socket->stream)
        return "the connection closed";
    if (wslay_event_send(socket->framing) != 0 || !vr_stream_flush(socket->stream, &socket->pending))
        return "the connection broke";
    if (!wslay_event_want_read(socket->framing))
        return wslay_event_get_close_received(socket->framing) ? "the connection closed"
                                                               : "the peer broke the WebSocket protocol";
    if (socket->pending && socket->pending->len > MAX_BACKLOG_BYTES)
        return "the peer stopped reading";
    return NULL;
}

static void take_turn(void *data)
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
    take_turn(socket);
}

static VrWebSocket *websocket_new(VrLoop *loop, VrStream *stream, bool client,
                                  const VrWebSocketHandlers *handlers, void *data)
{
    static const struct wslay_event_callbacks callbacks = {.recv_callback = receive_bytes,
                                                           .send_callback = gather_bytes,
                                                           .genmask_callback = make_mask,
                                                           .on_msg_recv_callback = on_message};
    VrWebSocket *socket = g_new(VrWebSocket, 1);
    *socket =
        (VrWebSocket){.loop = loop,
                      .stream = stream,
                      .watch = vr_watch_new(loop, vr_stream_fd(stream), VR_WATCH_EDGES, on_ready, socket),
                      .turn = vr_timer_new(loop, take_turn, socket),
                      .last_heard = vr_monotonic_ms(),
                      .handlers = handlers,
                      .data = data};
    if (client)
        wslay_event_context_client_init(&socket->framing, &callbacks, socket);
    else
        wslay_event_context_server_init(&socket->framing, &callbacks, socket);
    wslay_event_config_set_max_recv_msg_length(socket->framing, VR_WEBSOCKET_MAX_MESSAGE);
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
    wslay_event_context_free(socket->framing);
    g_clear_pointer(&socket->pending, g_byte_array_unref);
    g_free(socket);
}

void vr_websocket_free(VrWebSocket *socket)
{
    if (!socket)
        return;
    vr_watch_free(socket->watch);
    vr_timer_free(socket->turn);
    g_clear_pointer(&socket->stream, vr_stream_free);
    vr_loop_post(socket->loop, release, socket);
}

static void queue(VrWebSocket *socket, uint8_t opcode, const void *bytes, size_t length)
{
    wslay_event_queue_msg(socket->framing, &(struct wslay_event_msg){opcode, bytes, length});
    vr_timer_start(socket->turn, 0);
}

void vr_websocket_send(VrWebSocket *socket, const void *bytes, size_t length)
{
    socket->has_sent = socket->handlers->drained != NULL;
    queue(socket, WSLAY_BINARY_FRAME, bytes, length);
}

size_t vr_websocket_backlog(const VrWebSocket *socket)
{
    return wslay_event_get_queued_msg_length(socket->framing) + (socket->pending ? socket->pending->len : 0);
}

void vr_websocket_hold(VrWebSocket *socket, bool held)
{
    if (socket->held && !held)
        vr_timer_start(socket->turn, 0);
    socket->held = held;
}

void vr_websocket_ping(VrWebSocket *socket)
{
    queue(socket, WSLAY_PING, NULL, 0);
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

/* websocket.h: binary messages over an upgraded stream. Pings are answered. */
#pragma once

#include "varroa/base/loop.h"
#include "varroa/base/stream.h"

typedef struct VrWebSocket VrWebSocket;

#define VR_WEBSOCKET_MAX_MESSAGE ((size_t)256 << 10)

/* They fire from the loop, never from inside a call below, and may free the socket. */
typedef struct {
    void (*message)(void *data, const uint8_t *bytes, size_t length);
    void (*closed)(void *data, const char *cause);
    void (*drained)(void *data); /* all that was sent has left; may be NULL */
} VrWebSocketHandlers;

/* These take @stream. The server's end first sends the 101 for the client's Sec-WebSocket-Key
 * @key, with the CRLF-terminated lines in @headers. */
VrWebSocket *vr_websocket_client(VrLoop *loop, VrStream *stream, const VrWebSocketHandlers *handlers,
                                 void *data);
VrWebSocket *vr_websocket_server(VrLoop *loop, VrStream *stream, const char *key, const char *headers,
                                 const VrWebSocketHandlers *handlers, void *data);
void vr_websocket_free(VrWebSocket *socket); /* accepts NULL */

/* Sending never blocks. A peer that lets 64 MiB pile up is cut off. */
void vr_websocket_send(VrWebSocket *socket, const void *bytes, size_t length);
size_t vr_websocket_backlog(const VrWebSocket *socket);
/* While held, nothing is read. */
void vr_websocket_hold(VrWebSocket *socket, bool held);
void vr_websocket_ping(VrWebSocket *socket);
/* When bytes last arrived, on the monotonic clock. */
int64_t vr_websocket_last_heard(const VrWebSocket *socket);

/* The Sec-WebSocket-Accept for @key. Caller frees. */
char *vr_websocket_accept_key(const char *key);

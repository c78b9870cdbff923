/* http_private.h: how the parts of the HTTP server fit together. acceptor.c turns listening sockets
 * into streams, connection_limiter.c limits them, server.c drives libmicrohttpd, and request.c is the
 * handler's view.
 */
#pragma once

#include <microhttpd.h>

#include "connection_limiter.h"
#include "varroa/base/http_server.h"

typedef struct VrAcceptor VrAcceptor;
/* Takes @stream, whose TLS handshake is done. */
typedef void (*VrAcceptCallback)(void *data, VrStream *stream, const char *peer);

VrAcceptor *vr_acceptor_new(VrLoop *loop, VrConnectionLimiter *limiter, int fd, SSL_CTX *tls,
                            int64_t handshake_ms, VrAcceptCallback callback, void *data);
void vr_acceptor_free(void *acceptor);

typedef enum {
    VR_REPLY_NONE,
    VR_REPLY_WHOLE,
    VR_REPLY_STREAMING,
    VR_REPLY_ENDED,
    VR_REPLY_CUT
} VrReplyState;

/* Shared by two threads, and reference-counted between them. */
struct VrRequest {
    /* Fixed once the request is dispatched. */
    char *method, *path, *peer;
    GHashTable *headers, *query;
    GByteArray *body;
    VrHttpServer *server;
    VrLoop *loop;
    VrHttpHandler handler;
    void *handler_data;

    /* The handler's thread only. */
    VrStream *upgraded;
    VrCallback on_gone, on_drained;
    void *watch_data;

    /* The server's thread only. */
    struct MHD_Connection *connection;
    struct Client *client; /* until its reply is complete, or its connection gone */
    bool dispatched, suspended, over_budget, refusal_noted;
    bool is_http_1_0;
    size_t body_bytes, budgeted_bytes, chunk_offset;

    /* Written by the handler before state leaves VR_REPLY_NONE. */
    unsigned status;
    uint64_t reply_length;    /* of a streamed body; MHD_SIZE_UNKNOWN unless it is declared */
    GPtrArray *reply_headers; /* name, value, name, value */

    GMutex lock; /* guards the rest */
    VrReplyState state;
    GQueue chunks;
    size_t backlog;
    bool gone;
};

VrRequest *vr_request_new(VrHttpServer *server, const char *method, const char *path, const char *peer);
VrRequest *vr_request_ref(VrRequest *request);
void vr_request_unref(void *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrRequest, vr_request_unref)

/* From the server's thread to the handler's. */
void vr_request_dispatch(VrRequest *request);
void vr_request_mark_gone(VrRequest *request);
void vr_request_mark_drained(VrRequest *request);

/* From the handler's thread: there is something new to send. */
void vr_http_server_wake(VrRequest *request);
/* Likewise: takes @reply, which is a whole message, and the connection of an upgrade to send it on. */
void vr_http_server_refuse_upgrade(VrRequest *request, GBytes *reply);

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "http_private.h"
#include "varroa/base/address.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"

#define FULL_RETRY_MS 20
#define ACCEPTS_PER_WAKEUP 32
/* A handshake can take milliseconds, so a crowd waits in the kernel and cannot starve those who are in. */
#define TLS_ACCEPTS_PER_WAKEUP 2

struct VrAcceptor {
    VrLoop *loop;
    VrConnectionLimiter *limiter; /* NULL for the Unix socket */
    int fd;
    SSL_CTX *tls;
    int64_t handshake_ms;
    VrWatch *watch;
    VrTimer *retry;
    GHashTable *handshakes;
    VrAcceptCallback callback;
    void *data;
};

typedef struct {
    VrAcceptor *acceptor;
    VrStream *stream;
    char *peer;
    VrWatch *watch;
    VrConnectionSlot *slot;
} Handshake;

static void handshake_free(void *data)
{
    Handshake *handshake = data;
    vr_watch_free(handshake->watch);
    vr_connection_slot_free(handshake->slot);
    vr_stream_free(handshake->stream);
    g_free(handshake->peer);
    g_free(handshake);
}

static void end_handshake(void *data)
{
    Handshake *handshake = data;
    g_hash_table_remove(handshake->acceptor->handshakes, handshake);
}

static void explain_plain_http(int fd)
{
    static const char reply[] =
        "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\nContent-Length: 36\r\n\r\n"
        "This port speaks TLS: use https://.\n";
    send(fd, reply, strlen(reply), MSG_NOSIGNAL);
}

static void continue_handshake(void *data, uint32_t events)
{
    Handshake *handshake = data;
    g_autoptr(GError) error = NULL;
    int outcome = vr_stream_handshake(handshake->stream, &error);
    if (outcome == VR_STREAM_AGAIN)
        return;
    g_clear_pointer(&handshake->watch, vr_watch_free);
    if (outcome == 1)
        handshake->acceptor->callback(handshake->acceptor->data, g_steal_pointer(&handshake->stream),
                                      handshake->peer);
    else if (error->code == VR_ERROR_USAGE)
        explain_plain_http(vr_stream_fd(handshake->stream));
    end_handshake(handshake);
}

static void begin_handshake(VrAcceptor *acceptor, int fd, const char *peer)
{
    SSL *tls = SSL_new(acceptor->tls);
    SSL_set_accept_state(tls);
    Handshake *handshake = g_new(Handshake, 1);
    *handshake =
        (Handshake){.acceptor = acceptor,
                    .stream = vr_stream_new(fd, tls),
                    .peer = g_strdup(peer),
                    .watch = vr_watch_new(acceptor->loop, fd, VR_WATCH_EDGES, continue_handshake, handshake),
                    .slot = vr_connection_slot_new(acceptor->limiter, peer, end_handshake, handshake)};
    vr_connection_slot_wait(handshake->slot, acceptor->handshake_ms);
    g_hash_table_add(acceptor->handshakes, handshake);
}

static void pause_accepting(VrAcceptor *acceptor, int64_t delay_ms)
{
    vr_watch_set(acceptor->watch, 0);
    vr_timer_start(acceptor->retry, delay_ms);
}

/* Only while none has been @accepted is it certain that somebody wants the room. */
static bool find_room(VrAcceptor *acceptor, int accepted)
{
    if (!acceptor->limiter || !vr_limiter_is_full(acceptor->limiter))
        return true;
    if (accepted > 0)
        return false;
    bool evicted = vr_limiter_evict(acceptor->limiter);
    if (!evicted)
        pause_accepting(acceptor, FULL_RETRY_MS);
    return evicted;
}

/* An abstract socket has no permissions, and nothing limits those who come through it. */
static bool is_this_process(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.pid == getpid();
}

static void on_connection(void *data, uint32_t events)
{
    VrAcceptor *acceptor = data;
    int most = acceptor->tls ? TLS_ACCEPTS_PER_WAKEUP : ACCEPTS_PER_WAKEUP;
    for (int accepted = 0; accepted < most && find_room(acceptor, accepted); accepted++) {
        struct sockaddr_storage from;
        int fd = accept4(acceptor->fd, (struct sockaddr *)&from, &(socklen_t){sizeof from},
                         SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
            vr_log("server",
                   "out of file descriptors, so new connections wait; raise the limit (ulimit -Hn)");
            pause_accepting(acceptor, VR_SECOND);
        }
        if (fd < 0)
            return;

        VrAddress address;
        bool remote = vr_address_from_socket((struct sockaddr *)&from, &address);
        g_autofree char *peer = remote ? vr_address_format(&address) : g_strdup(VR_LOCAL_PEER);
        if (remote)
            vr_socket_tune(fd);
        if (!remote && !is_this_process(fd))
            close(fd);
        else if (acceptor->tls)
            begin_handshake(acceptor, fd, peer);
        else
            acceptor->callback(acceptor->data, vr_stream_new(fd, NULL), peer);
    }
}

static void resume_accepting(void *data)
{
    VrAcceptor *acceptor = data;
    vr_watch_set(acceptor->watch, EPOLLIN);
}

VrAcceptor *vr_acceptor_new(VrLoop *loop, VrConnectionLimiter *limiter, int fd, SSL_CTX *tls,
                            int64_t handshake_ms, VrAcceptCallback callback, void *data)
{
    int family = AF_UNSPEC;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    VrAcceptor *acceptor = g_new(VrAcceptor, 1);
    *acceptor = (VrAcceptor){.loop = loop,
                             .limiter = family == AF_UNIX ? NULL : limiter,
                             .handshake_ms = handshake_ms,
                             .fd = fd,
                             .tls = tls,
                             .watch = vr_watch_new(loop, fd, EPOLLIN, on_connection, acceptor),
                             .retry = vr_timer_new(loop, resume_accepting, acceptor),
                             .handshakes = g_hash_table_new_full(NULL, NULL, handshake_free, NULL),
                             .callback = callback,
                             .data = data};
    if (tls)
        SSL_CTX_up_ref(tls);
    return acceptor;
}

void vr_acceptor_free(void *data)
{
    VrAcceptor *acceptor = data;
    g_hash_table_unref(acceptor->handshakes);
    vr_watch_free(acceptor->watch);
    vr_timer_free(acceptor->retry);
    SSL_CTX_free(acceptor->tls);
    close(acceptor->fd);
    g_free(acceptor);
}

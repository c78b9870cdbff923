#include "tunnel.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/relay.h"
#include "varroa/base/text.h"
#include "varroa/checkout/proxy.h"
#include "varroa/model/destination.h"

#define MAX_CONNECTIONS 32
#define CONNECT_MS (15 * VR_SECOND)
#define BRIEF_LOOKUP_MS (2 * VR_SECOND)
#define TICK_MS 100
#define SOCKS_FIXED_BYTES 8
#define SOCKS_MAX_BYTES 512

struct VrProxyTunnel {
    const VrCloneProxy *proxy;
    char *shown;   /* the server's HOST:PORT */
    GStrv targets; /* what the proxy is asked for: the name, or each allowed address in turn */
    unsigned target_port, port;
    bool is_by_name;
    char *socks_url; /* NULL unless the clients speak HTTP */
    int listener;
    VrLoop *loop;
    VrWatch *watch;
    GHashTable *connections; /* the loop's */
    atomic_bool is_closing;
    GMutex mutex;
    GError *failure; /* under the mutex */
};

typedef struct {
    VrProxyTunnel *tunnel;
    int client, server;
    VrRelay *relay;
} Connection;

static void connection_free(void *data)
{
    Connection *connection = data;
    vr_relay_free(connection->relay);
    vr_fd_close(connection->client);
    vr_fd_close(connection->server);
    g_free(connection);
}

/* SOCKS 4a: a fixed part, then a user and a host, each with a NUL. The tunnel has only one place to go. */
static bool skip_socks_request(const Connection *connection)
{
    int64_t deadline = vr_monotonic_ms() + CONNECT_MS;
    char request[SOCKS_MAX_BYTES];
    size_t length = 0;
    while (!connection->tunnel->is_closing && vr_monotonic_ms() < deadline) {
        if (poll(&(struct pollfd){.fd = connection->client, .events = POLLIN}, 1, TICK_MS) <= 0)
            continue;
        ssize_t count = read(connection->client, request + length, sizeof request - length);
        if (count <= 0)
            return false;
        length += (size_t)count;
        if (length > SOCKS_FIXED_BYTES && !request[length - 1] &&
            memchr(request + SOCKS_FIXED_BYTES, '\0', length - 1 - SOCKS_FIXED_BYTES))
            return true;
    }
    return false;
}

static void explain(const VrProxyTunnel *tunnel, const char *target, CURL *easy, CURLcode code,
                    GError **error)
{
    long status = 0;
    curl_easy_getinfo(easy, CURLINFO_HTTP_CONNECTCODE, &status);
    const char *proxy = tunnel->proxy->url;
    if (status == 407 || status == 401)
        vr_fail(error, VR_ERROR_FORBIDDEN, "the proxy %s %s; an admin must %s the --clone-proxy-login-file",
                proxy, tunnel->proxy->login ? "refused the cell's login" : "wants a login",
                tunnel->proxy->login ? "correct" : "give the cell");
    else if (status >= 500)
        vr_fail(
            error, VR_ERROR_UNAVAILABLE,
            "the proxy %s answered %ld when asked for %s; check the host and the port, or have an admin add "
            "the host to --clone-no-proxy",
            proxy, status, tunnel->shown);
    else if (status >= 300)
        vr_fail(error, VR_ERROR_FORBIDDEN,
                "the proxy %s answered %ld when asked for %s; an admin must allow CONNECT to %s there%s",
                proxy, status, tunnel->shown, target,
                tunnel->is_by_name ? ""
                                   : ", or, if its rules go by name, add the host to --clone-proxy-resolves");
    else
        vr_fail(error, VR_ERROR_UNAVAILABLE,
                "cannot reach %s through the proxy %s: %s; an admin must check the --clone-proxy",
                tunnel->shown, proxy, curl_easy_strerror(code));
}

/* A descriptor, or -1. */
static int ask_proxy(const VrProxyTunnel *tunnel, const char *host, GError **error)
{
    g_autofree char *target = vr_host_port_format(host, tunnel->target_port);
    g_autofree char *url = g_strconcat("http://", target, NULL);
    const char *login = tunnel->proxy->login;
    g_autofree char *user = login ? g_strndup(login, strcspn(login, ":")) : NULL;
    CURL *easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROXY, tunnel->proxy->url);
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_PROXYUSERNAME, user);
    curl_easy_setopt(easy, CURLOPT_PROXYPASSWORD, user ? login + strlen(user) + 1 : NULL);
    curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "varroa/" VR_VERSION);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)CONNECT_MS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);

    CURLM *multi = curl_multi_init();
    curl_multi_add_handle(multi, easy);
    int running = 1;
    while (!tunnel->is_closing && curl_multi_perform(multi, &running) == CURLM_OK && running)
        curl_multi_poll(multi, NULL, 0, TICK_MS, NULL);
    const CURLMsg *message = curl_multi_info_read(multi, &running);
    CURLcode code = message ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_socket_t theirs = CURL_SOCKET_BAD;
    curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &theirs);
    int fd = code == CURLE_OK ? fcntl(theirs, F_DUPFD_CLOEXEC, 3) : -1;
    if (fd < 0)
        explain(tunnel, target, easy, code, error);
    curl_multi_remove_handle(multi, easy);
    curl_easy_cleanup(easy);
    curl_multi_cleanup(multi);
    return fd;
}

static void dial(void *data)
{
    static const char socks_granted[SOCKS_FIXED_BYTES] = {0, 90};
    Connection *connection = data;
    VrProxyTunnel *tunnel = connection->tunnel;
    if (tunnel->socks_url && !skip_socks_request(connection))
        return;
    GError *failure = NULL;
    for (char **target = tunnel->targets; *target && connection->server < 0; target++) {
        g_clear_error(&failure);
        connection->server = ask_proxy(tunnel, *target, &failure);
    }
    g_mutex_lock(&tunnel->mutex);
    g_clear_error(&tunnel->failure);
    tunnel->failure = failure;
    g_mutex_unlock(&tunnel->mutex);
    if (tunnel->socks_url && connection->server >= 0)
        send(connection->client, socks_granted, sizeof socks_granted, MSG_NOSIGNAL);
}

static void on_ended(void *data)
{
    Connection *connection = data;
    g_hash_table_remove(connection->tunnel->connections, connection);
}

static void on_dialled(void *data)
{
    Connection *connection = data;
    if (connection->server < 0 || connection->tunnel->is_closing) {
        on_ended(connection);
        return;
    }
    vr_socket_tune(connection->client);
    connection->relay =
        vr_relay_new(connection->tunnel->loop, vr_stream_new(g_steal_fd(&connection->client), NULL),
                     vr_stream_new(g_steal_fd(&connection->server), NULL), 0, on_ended, connection);
}

static void on_client(void *data, uint32_t events)
{
    VrProxyTunnel *tunnel = data;
    g_auto(VrFd) client = accept4(tunnel->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client < 0 || g_hash_table_size(tunnel->connections) >= MAX_CONNECTIONS)
        return;
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){.tunnel = tunnel, .client = g_steal_fd(&client), .server = -1};
    g_hash_table_add(tunnel->connections, connection);
    vr_loop_offload(tunnel->loop, dial, on_dialled, connection);
}

static gboolean is_relaying(void *key, void *connection, void *data)
{
    return ((const Connection *)connection)->relay != NULL;
}

void vr_proxy_tunnel_free(VrProxyTunnel *tunnel)
{
    if (!tunnel)
        return;
    tunnel->is_closing = true;
    vr_loop_stop(tunnel->loop);
    vr_watch_free(tunnel->watch);
    g_hash_table_foreach_remove(tunnel->connections, is_relaying, NULL);
    vr_loop_free(tunnel->loop); /* which waits for those that are being dialled */
    g_hash_table_unref(tunnel->connections);
    close(tunnel->listener);
    g_mutex_clear(&tunnel->mutex);
    g_clear_error(&tunnel->failure);
    g_strfreev(tunnel->targets);
    g_free(tunnel->socks_url);
    g_free(tunnel->shown);
    g_free(tunnel);
}

/* The proxy may pick any address of a name, so each that the cell can learn must pass. */
static GStrv look_up_for_name(const VrCheckoutJob *job, const char *host, GError **error)
{
    g_auto(GStrv) addresses = vr_lookup_briefly(job, host, BRIEF_LOOKUP_MS, error);
    VrAddress address;
    for (char **each = addresses; each && *each; each++) {
        if (vr_address_parse(*each, &address) &&
            !vr_destination_check(job->checkout->policy, &address, error))
            return NULL;
    }
    return g_steal_pointer(&addresses);
}

static GStrv look_up_for_address(const VrCheckoutJob *job, const char *host, GError **error)
{
    g_autoptr(GError) failure = NULL;
    GStrv addresses = vr_lookup(job, host, &failure);
    if (failure)
        vr_fail(error, failure->code, "%s%s", failure->message,
                failure->code == VR_ERROR_UNAVAILABLE
                    ? ", or if only the proxy can resolve it, have an admin add it to --clone-proxy-resolves"
                    : "");
    return addresses;
}

/* None, if the host is to be reached directly. */
static GStrv choose_targets(const VrCheckoutJob *job, const char *host, bool is_by_name, GError **error)
{
    g_auto(GStrv) addresses = (is_by_name ? look_up_for_name : look_up_for_address)(job, host, error);
    if (!addresses)
        return NULL;
    g_autoptr(GStrvBuilder) targets = g_strv_builder_new();
    bool is_direct = false;
    for (char **address = addresses; *address; address++)
        is_direct |= vr_clone_proxy_skips(job->checkout->proxy, *address);
    if (!is_direct)
        g_strv_builder_addv(targets, is_by_name ? (const char *[]){host, NULL} : (const char **)addresses);
    return g_strv_builder_end(targets);
}

bool vr_proxy_tunnel_open(const VrCheckoutJob *job, const VrRepositoryUrl *url, VrProxyTunnel **opened,
                          GError **error)
{
    const VrCloneProxy *proxy = job->checkout->proxy;
    *opened = NULL;
    if (!proxy || vr_clone_proxy_skips(proxy, url->host))
        return true;
    /* A wildcard would undo a policy that allows only some networks. */
    bool allows_any = json_array_size(json_object_get(job->checkout->policy, "allow")) == 0;
    bool is_by_name = vr_clone_proxy_resolves(proxy, url->host, allows_any);
    g_auto(GStrv) targets = choose_targets(job, url->host, is_by_name, error);
    if (!targets || !*targets)
        return targets != NULL;
    unsigned port = 0;
    int listener = vr_listen_tcp(VR_TUNNEL_ADDRESS, &port, error);
    if (listener < 0)
        return false;

    VrProxyTunnel *tunnel = g_new0(VrProxyTunnel, 1);
    *tunnel = (VrProxyTunnel){.proxy = proxy,
                              .shown = vr_host_port_format(url->host, url->port),
                              .targets = g_steal_pointer(&targets),
                              .target_port = url->port,
                              .port = port,
                              .is_by_name = is_by_name,
                              .listener = listener,
                              .loop = vr_loop_new("tunnel"),
                              .connections = g_hash_table_new_full(NULL, NULL, connection_free, NULL)};
    if (g_str_has_prefix(url->scheme, "http"))
        tunnel->socks_url = g_strdup_printf("socks4a://" VR_TUNNEL_ADDRESS ":%u", port);
    g_mutex_init(&tunnel->mutex);
    tunnel->watch = vr_watch_new(tunnel->loop, listener, EPOLLIN, on_client, tunnel);
    vr_loop_start(tunnel->loop);
    *opened = tunnel;
    return true;
}

const char *vr_proxy_tunnel_socks_url(const VrProxyTunnel *tunnel)
{
    return tunnel->socks_url;
}

unsigned vr_proxy_tunnel_port(const VrProxyTunnel *tunnel)
{
    return tunnel->port;
}

bool vr_proxy_tunnel_check(const VrProxyTunnel *tunnel, GError **error)
{
    if (!tunnel)
        return true;
    GMutex *mutex = (GMutex *)&tunnel->mutex;
    g_mutex_lock(mutex);
    bool carried = !tunnel->failure || vr_fail(error, tunnel->failure->code, "%s", tunnel->failure->message);
    g_mutex_unlock(mutex);
    return carried;
}

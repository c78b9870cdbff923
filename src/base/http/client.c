#include "varroa/base/http_client.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "varroa/base/address.h"
#include "varroa/base/text.h"

#define MAX_HEAD_BYTES 65536
#define STREAM_BUFFER_BYTES (128L << 10)
#define CONNECT_TIMEOUT_MS 15000L

struct VrHttpClient {
    VrLoop *loop;
    CURLM *multi;
    CURL *blocking; /* kept between vr_fetch_wait() calls, and with it the connection */
    VrTimer *timer;
    GHashTable *fetches;
};

struct VrFetch {
    VrHttpClient *client;
    VrFetchSpec spec; /* only its endpoint, body and callbacks outlive the start */
    CURL *easy;
    struct curl_slist *headers;
    bool connect_only, proxied;
    bool dialled;    /* an address has passed the endpoint's check */
    GError *refusal; /* of the first that did not */
    VrResponse response;
    char detail[CURL_ERROR_SIZE];
};

typedef struct {
    VrHttpClient *client;
    curl_socket_t fd;
    VrWatch *watch;
} Socket;

void vr_response_clear(VrResponse *response)
{
    g_clear_pointer(&response->body, g_byte_array_unref);
    g_clear_error(&response->error);
    if (response->head)
        g_string_free(g_steal_pointer(&response->head), TRUE);
}

static size_t on_body(char *bytes, size_t one, size_t length, void *data)
{
    VrFetch *fetch = data;
    long status = 0;
    curl_easy_getinfo(fetch->easy, CURLINFO_RESPONSE_CODE, &status);
    if (fetch->spec.on_data && status == 200)
        return fetch->spec.on_data(fetch->spec.data, bytes, length) ? length : 0;
    size_t limit = fetch->spec.endpoint->check_address ? VR_FETCH_MAX_TENANT_BODY : VR_FETCH_MAX_BODY;
    if (fetch->response.body->len + length > limit) {
        vr_fail(&fetch->response.error, VR_ERROR_TOO_LARGE, "%s answered with more than the limit of %zu MiB",
                fetch->spec.endpoint->origin, limit >> 20);
        return 0;
    }
    g_byte_array_append(fetch->response.body, (const guint8 *)bytes, (guint)length);
    return length;
}

static size_t on_header(char *bytes, size_t one, size_t length, void *head)
{
    return g_string_append_len(head, bytes, (gssize)length)->len <= MAX_HEAD_BYTES ? length : 0;
}

static int is_stopped(void *stopped, curl_off_t expected, curl_off_t received, curl_off_t to_send,
                      curl_off_t sent)
{
    return g_atomic_int_get((int *)stopped);
}

static CURLcode on_tls_context(CURL *easy, void *context, void *trust)
{
    vr_trust_apply(trust, context);
    return CURLE_OK;
}

/* libcurl asks for each address that DNS gave, and dials the very one that it asked about. */
static curl_socket_t open_checked(void *data, curlsocktype purpose, struct curl_sockaddr *peer)
{
    VrFetch *fetch = data;
    const VrEndpoint *endpoint = fetch->spec.endpoint;
    VrAddress address;
    if (!vr_address_from_socket(&peer->addr, &address) ||
        !endpoint->check_address(endpoint->policy, &address, fetch->refusal ? NULL : &fetch->refusal))
        return CURL_SOCKET_BAD;
    fetch->dialled = true;
    return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
}

static void check_addresses(VrFetch *fetch)
{
    curl_easy_setopt(fetch->easy, CURLOPT_OPENSOCKETFUNCTION, open_checked);
    curl_easy_setopt(fetch->easy, CURLOPT_OPENSOCKETDATA, fetch);
    /* A proxy would choose the address, and a kept connection was made under other rules. */
    curl_easy_setopt(fetch->easy, CURLOPT_PROXY, "");
    curl_easy_setopt(fetch->easy, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(fetch->easy, CURLOPT_FORBID_REUSE, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise giving up waits for the resolver's thread, which a tenant's name server can stall. */
    curl_easy_setopt(fetch->easy, CURLOPT_QUICK_EXIT, 1L);
#endif
}

static void add_header(VrFetch *fetch, const char *name, const char *value)
{
    if (!value)
        return;
    char *line = g_strdelimit(g_strconcat(name, ": ", value, NULL), "\r\n", ' ');
    fetch->headers = curl_slist_append(fetch->headers, line);
    vr_secret_free(line);
}

static VrFetch *fetch_new(VrHttpClient *client, const VrFetchSpec *spec, CURL *easy, const char *url)
{
    VrFetch *fetch = g_new(VrFetch, 1);
    *fetch = (VrFetch){.client = client,
                       .spec = *spec,
                       .easy = easy,
                       .response = {.body = g_byte_array_new(), .socket = -1}};
    vr_endpoint_ref(spec->endpoint);
    if (spec->body)
        g_bytes_ref(spec->body);

    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, fetch);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, fetch->detail);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "varroa/" VR_VERSION);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)spec->timeout_ms);
    if (spec->endpoint->unix_socket)
        curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, spec->endpoint->unix_socket);
    else
        curl_easy_setopt(easy, CURLOPT_ABSTRACT_UNIX_SOCKET, spec->endpoint->abstract_socket);
    if (spec->endpoint->check_address)
        check_addresses(fetch);
    return fetch;
}

static void set_pem(CURL *easy, CURLoption option, const char *pem)
{
    if (pem)
        curl_easy_setopt(easy, option, &((struct curl_blob){(void *)pem, strlen(pem), CURL_BLOB_COPY}));
}

static void apply_trust(CURL *easy, VrTrust *trust)
{
    if (trust->ca_pem || trust->fingerprint) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    /* These also keep libcurl from reusing a connection that was made under another trust. */
    set_pem(easy, CURLOPT_CAINFO_BLOB, trust->ca_pem);
    set_pem(easy, CURLOPT_SSLCERT_BLOB, trust->certificate_pem);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, trust->key_pem);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls_context);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, trust);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, trust->believes_anyone ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST,
                     trust->fingerprint || trust->server_name || trust->believes_anyone ? 0L : 2L);
}

static VrFetch *request_new(VrHttpClient *client, const VrFetchSpec *spec, CURL *easy)
{
    VrEndpoint *endpoint = spec->endpoint;
    g_autofree char *url = g_strconcat(endpoint->url, spec->path, NULL);
    VrFetch *fetch = fetch_new(client, spec, easy, url);

    add_header(fetch, "Authorization", spec->authorization);
    add_header(fetch, "Content-Type", spec->content_type);
    add_header(fetch, "Expect", "");
    add_header(fetch, "Cookie", spec->cookies);
    add_header(fetch, spec->header_name, spec->header_value);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, fetch->headers);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, spec->method);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, fetch);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    /* libcurl 7.88 never reuses a connection to an abstract socket. It would keep them all the same, up to
     * four for each request under way, and poll every one before each new request. */
    if (endpoint->abstract_socket)
        curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);
    if (spec->on_data)
        curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, STREAM_BUFFER_BYTES);
    if (spec->keeps_head) {
        fetch->response.head = g_string_new(NULL);
        curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
        curl_easy_setopt(easy, CURLOPT_HEADERDATA, fetch->response.head);
    }
    if (spec->stopped) {
        curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, is_stopped);
        curl_easy_setopt(easy, CURLOPT_XFERINFODATA, spec->stopped);
        curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
    }
    if (spec->silence_ms) {
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, (long)(spec->silence_ms / 1000));
    }
    if (spec->body) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)g_bytes_get_size(spec->body));
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, g_bytes_get_data(spec->body, NULL) ?: "");
    }
    if (vr_host_is_loopback(endpoint->host))
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
    apply_trust(easy, &endpoint->trust);
    return fetch;
}

static void fetch_free(VrFetch *fetch)
{
    curl_slist_free_all(fetch->headers);
    vr_endpoint_unref(fetch->spec.endpoint);
    g_clear_pointer(&fetch->spec.body, g_bytes_unref);
    vr_response_clear(&fetch->response);
    g_clear_error(&fetch->refusal);
    g_free(fetch);
}

static void explain_failure(VrFetch *fetch, CURLcode code)
{
    GError **error = &fetch->response.error;
    const char *origin = fetch->spec.endpoint->origin;
    long proxy_status = 0, os_error = 0;
    curl_easy_getinfo(fetch->easy, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
    curl_easy_getinfo(fetch->easy, CURLINFO_OS_ERRNO, &os_error);

    if (*error)
        return;
    if (fetch->refusal && !fetch->dialled)
        vr_fail(error, VR_ERROR_FORBIDDEN, "cannot reach %s: %s", origin, fetch->refusal->message);
    else if (proxy_status >= 300)
        vr_fail(error, VR_ERROR_UNAVAILABLE, "the proxy answered %ld when asked for %s; %s", proxy_status,
                origin,
                proxy_status == 407 ? "put user:password@ in the proxy variable"
                                    : "check its rules and credentials");
    else if (fetch->spec.endpoint->is_foreign && code != CURLE_COULDNT_RESOLVE_PROXY &&
             code != CURLE_UNSUPPORTED_PROTOCOL)
        vr_fail(error, code == CURLE_OPERATION_TIMEDOUT ? VR_ERROR_EXPIRED : VR_ERROR_UNAVAILABLE,
                "cannot reach %s: %s", origin,
                code == CURLE_COULDNT_CONNECT && os_error ? g_strerror((int)os_error)
                : fetch->detail[0]                        ? fetch->detail
                                                          : curl_easy_strerror(code));
    else if (code == CURLE_PEER_FAILED_VERIFICATION)
        vr_fail(error, VR_ERROR_FORBIDDEN,
                "the certificate of %s is not trusted (%s); pass the server's ca.crt with --ca-file", origin,
                fetch->detail);
    else if (code == CURLE_COULDNT_RESOLVE_HOST)
        vr_fail(error, VR_ERROR_UNAVAILABLE, "cannot reach %s: DNS has no address for it", origin);
    else if (code == CURLE_COULDNT_RESOLVE_PROXY || code == CURLE_UNSUPPORTED_PROTOCOL)
        /* libcurl's own text would quote the proxy's URL, password included. */
        vr_fail(error, VR_ERROR_UNAVAILABLE,
                "cannot reach %s: the proxy variable is malformed or names an unknown host", origin);
    else if (code == CURLE_COULDNT_CONNECT && os_error && !fetch->proxied)
        vr_fail(error, VR_ERROR_UNAVAILABLE, "cannot reach %s: %s%s", origin, g_strerror((int)os_error),
                os_error == ECONNREFUSED ? "; check that \"varroa serve\" runs there" : "");
    else if (code == CURLE_SSL_CONNECT_ERROR)
        vr_fail(error, VR_ERROR_UNAVAILABLE,
                "no TLS handshake with %s (%s); if that port serves plain HTTP, use http://", origin,
                fetch->detail);
    else
        vr_fail(error, VR_ERROR_UNAVAILABLE, "cannot reach %s%s: %s", origin,
                fetch->proxied ? " with a proxy variable set" : "",
                fetch->detail[0] ? fetch->detail : curl_easy_strerror(code));
}

/* Moves the outcome out of @fetch. */
static VrResponse conclude(VrFetch *fetch, CURLcode code)
{
    long status = 0;
    curl_socket_t fd = CURL_SOCKET_BAD;
    curl_easy_getinfo(fetch->easy, CURLINFO_RESPONSE_CODE, &status);
    fetch->response.status = (unsigned)status;
    long sent = 0;
    curl_easy_getinfo(fetch->easy, CURLINFO_REQUEST_SIZE, &sent);
    fetch->response.was_sent = sent > 0;
    curl_off_t pause = 0;
    curl_easy_getinfo(fetch->easy, CURLINFO_RETRY_AFTER, &pause);
    fetch->response.retry_after_ms = CLAMP(pause, 0, 3600) * 1000;
    g_byte_array_append(fetch->response.body, (const guint8 *)"", 1)->len--;

    if (code != CURLE_OK) {
        explain_failure(fetch, code);
    } else if (fetch->connect_only) {
        curl_easy_getinfo(fetch->easy, CURLINFO_ACTIVESOCKET, &fd);
        fetch->response.socket = fcntl(fd, F_DUPFD_CLOEXEC, 3);
        if (fetch->response.socket < 0)
            vr_fail_errno(&fetch->response.error, "cannot keep the connection to %s",
                          fetch->spec.endpoint->origin);
    }
    VrResponse response = fetch->response;
    fetch->response = (VrResponse){0};
    return response;
}

static void drive(VrHttpClient *client, curl_socket_t fd, int flags)
{
    int count;
    curl_multi_socket_action(client->multi, fd, flags, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));) {
        VrFetch *fetch = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &fetch);
        g_auto(VrResponse) response = conclude(fetch, message->data.result);
        VrFetchSpec spec = fetch->spec;
        vr_fetch_cancel(fetch);
        spec.on_done(spec.data, &response);
    }
}

static void on_socket_ready(void *data, uint32_t events)
{
    const Socket *socket = data;
    drive(socket->client, socket->fd,
          (events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
              (events & EPOLLOUT ? CURL_CSELECT_OUT : 0));
}

static int on_socket_change(CURL *easy, curl_socket_t fd, int wanted, void *data, void *socket_data)
{
    VrHttpClient *client = data;
    Socket *socket = socket_data;
    uint32_t events = (wanted & CURL_POLL_IN ? EPOLLIN : 0) | (wanted & CURL_POLL_OUT ? EPOLLOUT : 0);
    if (wanted == CURL_POLL_REMOVE) {
        if (socket)
            vr_watch_free(socket->watch);
        g_free(socket);
    } else if (socket) {
        vr_watch_set(socket->watch, events);
    } else {
        socket = g_new(Socket, 1);
        *socket = (Socket){client, fd, vr_watch_new(client->loop, fd, events, on_socket_ready, socket)};
        curl_multi_assign(client->multi, fd, socket);
    }
    return 0;
}

static void on_timeout(void *client)
{
    drive(client, CURL_SOCKET_TIMEOUT, 0);
}

static int on_timeout_change(CURLM *multi, long delay_ms, void *data)
{
    VrHttpClient *client = data;
    if (delay_ms < 0)
        vr_timer_stop(client->timer);
    else
        vr_timer_start(client->timer, delay_ms);
    return 0;
}

VrHttpClient *vr_http_client_new(VrLoop *loop)
{
    VrHttpClient *client = g_new0(VrHttpClient, 1);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    client->loop = loop;
    client->fetches = g_hash_table_new(NULL, NULL);
    if (loop) {
        client->timer = vr_timer_new(loop, on_timeout, client);
        client->multi = curl_multi_init();
        curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, on_socket_change);
        curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
        curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, on_timeout_change);
        curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    }
    return client;
}

void vr_http_client_free(VrHttpClient *client)
{
    if (!client)
        return;
    g_list_free_full(g_hash_table_get_keys(client->fetches), (GDestroyNotify)vr_fetch_cancel);
    g_hash_table_unref(client->fetches);
    curl_easy_cleanup(client->blocking);
    if (client->multi)
        curl_multi_cleanup(client->multi);
    vr_timer_free(client->timer);
    curl_global_cleanup();
    g_free(client);
}

VrLoop *vr_http_client_loop(const VrHttpClient *client)
{
    return client->loop;
}

static VrFetch *launch(VrFetch *fetch)
{
    g_hash_table_add(fetch->client->fetches, fetch);
    if (curl_multi_add_handle(fetch->client->multi, fetch->easy) != CURLM_OK)
        g_error("a request was started from inside an on_data callback");
    return fetch;
}

VrFetch *vr_fetch_start(VrHttpClient *client, const VrFetchSpec *spec)
{
    return launch(request_new(client, spec, curl_easy_init()));
}

static const char *proxy_for(const VrEndpoint *endpoint)
{
    const char *names[] = {endpoint->secure ? "https_proxy" : "http_proxy",
                           endpoint->secure ? "HTTPS_PROXY" : "HTTP_PROXY", "all_proxy", "ALL_PROXY"};
    for (size_t i = 0; i < G_N_ELEMENTS(names) && !endpoint->abstract_socket && !endpoint->check_address;
         i++) {
        const char *value = g_getenv(names[i]);
        if (value && *value)
            return value;
    }
    return "";
}

VrFetch *vr_fetch_connect(VrHttpClient *client, const VrFetchSpec *spec)
{
    /* Always "http": the caller adds its own TLS. That is why the proxy is chosen here, though
     * libcurl still applies no_proxy. */
    g_autofree char *target = vr_host_port_format(spec->endpoint->host, spec->endpoint->port);
    g_autofree char *url = g_strconcat("http://", target, NULL);
    const char *proxy = spec->endpoint->is_foreign && vr_host_is_loopback(spec->endpoint->host)
                            ? ""
                            : proxy_for(spec->endpoint);
    VrFetch *fetch = fetch_new(client, spec, curl_easy_init(), url);
    fetch->connect_only = true;
    fetch->proxied = *proxy != '\0';
    curl_easy_setopt(fetch->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(fetch->easy, CURLOPT_PROXY, proxy);
    curl_easy_setopt(fetch->easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    return launch(fetch);
}

void vr_fetch_cancel(VrFetch *fetch)
{
    if (!fetch)
        return;
    g_hash_table_remove(fetch->client->fetches, fetch);
    curl_multi_remove_handle(fetch->client->multi, fetch->easy);
    curl_easy_cleanup(fetch->easy);
    fetch_free(fetch);
}

void vr_fetch_wait(VrHttpClient *client, const VrFetchSpec *spec, VrResponse *response)
{
    client->blocking = client->blocking ?: curl_easy_init();
    VrFetch *fetch = request_new(client, spec, client->blocking);
    *response = conclude(fetch, curl_easy_perform(client->blocking));
    curl_easy_reset(client->blocking);
    fetch_free(fetch);
}

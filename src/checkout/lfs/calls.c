/* HTTP for LFS. Each hop of a redirect is a request of its own, so its address and headers are chosen anew.
 */
#include <curl/curl.h>
#include <string.h>

#include "checkout/login.h"
#include "checkout/tunnel.h"
#include "lfs_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/destination.h"

#define MEDIA_TYPE "application/vnd.git-lfs+json"
#define MAX_AT_ONCE 8
#define MAX_REDIRECTS 5
#define MAX_TUNNELS 16
#define MAX_ANSWER_BYTES ((size_t)4 << 20)
#define BUFFER_BYTES (256L << 10)
#define CONNECT_SECONDS 30L
#define SILENCE_SECONDS 120L
#define TICK_MS 100

typedef struct {
    VrLfsClient *client;
    VrLfsCall *call; /* NULL while the slot is free */
    unsigned redirects;
    CURL *easy;
    VrRepositoryUrl *origin;
    const VrProxyTunnel *tunnel;
    struct curl_slist *headers;
    GString *answer;
    bool dialled;    /* an address has passed the policy */
    GError *refusal; /* of the first that did not */
    char detail[CURL_ERROR_SIZE];
} Hop;

struct VrLfsClient {
    VrCheckoutJob *job;
    CURLM *multi;
    GHashTable *tunnels; /* by "HOST:PORT"; NULL for a host that is reached directly */
    Hop hops[MAX_AT_ONCE];
};

VrRepositoryUrl *vr_lfs_origin(const char *url, GError **error)
{
    /* By libcurl's own parser, so that the host that is judged is the one that is dialled. */
    CURLU *parsed = curl_url();
    char *scheme = NULL, *host = NULL, *port = NULL;
    VrRepositoryUrl *origin = NULL;
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) || curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) ||
        curl_url_get(parsed, CURLUPART_HOST, &host, 0) ||
        curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) ||
        !g_strv_contains(VR_WORDS("http", "https"), scheme)) {
        vr_fail(error, VR_ERROR_INVALID, "an LFS server's address must be an https:// or http:// URL");
    } else {
        g_autofree char *bare = g_strdup_printf("%s://%s:%s/", scheme, host, port);
        origin = vr_repository_url_parse(bare, error);
    }
    if (origin)
        *origin->path = '\0';
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parsed);
    return origin;
}

bool vr_lfs_same_origin(const char *url, const char *other)
{
    g_autoptr(VrRepositoryUrl) a = vr_lfs_origin(url, NULL), b = vr_lfs_origin(other, NULL);
    return a && b && vr_str_equal(a->scheme, b->scheme) && vr_str_equal(a->host, b->host) &&
           a->port == b->port;
}

char *vr_lfs_quote(const VrCheckoutJob *job, const char *words)
{
    g_autoptr(GString) text = g_string_new(words);
    vr_login_mask(job, text);
    return vr_text_printable(g_strstrip(text->str), -1, 300);
}

void vr_lfs_call_clear(VrLfsCall *call)
{
    g_clear_error(&call->error);
    json_decref(g_steal_pointer(&call->answer));
}

static void hop_clear(Hop *hop)
{
    if (hop->easy)
        curl_multi_remove_handle(hop->client->multi, hop->easy);
    curl_easy_cleanup(hop->easy);
    curl_slist_free_all(hop->headers);
    vr_repository_url_free(hop->origin);
    g_clear_error(&hop->refusal);
    if (hop->answer)
        g_string_free(hop->answer, TRUE);
    *hop = (Hop){0};
}

VrLfsClient *vr_lfs_client_new(VrCheckoutJob *job)
{
    VrLfsClient *client = g_new0(VrLfsClient, 1);
    client->job = job;
    client->multi = curl_multi_init();
    client->tunnels =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)vr_proxy_tunnel_free);
    return client;
}

void vr_lfs_client_free(VrLfsClient *client)
{
    curl_multi_cleanup(client->multi);
    g_hash_table_unref(client->tunnels);
    g_free(client);
}

/* libcurl asks for each address that DNS gave, and dials the very one that it asked about. */
static curl_socket_t open_if_allowed(void *data, curlsocktype purpose, struct curl_sockaddr *peer)
{
    Hop *hop = data;
    VrAddress address;
    bool allowed = vr_address_from_socket(&peer->addr, &address) &&
                   vr_destination_check(hop->client->job->checkout->policy, &address,
                                        hop->refusal ? NULL : &hop->refusal);
    hop->dialled |= allowed;
    return allowed ? socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol) : CURL_SOCKET_BAD;
}

static bool choose_route(Hop *hop, GError **error)
{
    VrLfsClient *client = hop->client;
    g_autofree char *key = vr_host_port_format(hop->origin->host, hop->origin->port);
    VrProxyTunnel *tunnel = NULL;
    if (client->job->checkout->proxy &&
        !g_hash_table_lookup_extended(client->tunnels, key, NULL, (void **)&tunnel)) {
        if (g_hash_table_size(client->tunnels) == MAX_TUNNELS)
            return vr_fail(error, VR_ERROR_TOO_LARGE, "the objects are on more than the limit of %d hosts",
                           MAX_TUNNELS);
        if (!vr_proxy_tunnel_open(client->job, hop->origin, &tunnel, error))
            return false;
        g_hash_table_insert(client->tunnels, g_steal_pointer(&key), tunnel);
    }
    hop->tunnel = tunnel;
    curl_easy_setopt(hop->easy, CURLOPT_PROXY, tunnel ? vr_proxy_tunnel_socks_url(tunnel) : "");
    curl_easy_setopt(hop->easy, CURLOPT_NOPROXY, "");
    if (!tunnel) {
        curl_easy_setopt(hop->easy, CURLOPT_OPENSOCKETFUNCTION, open_if_allowed);
        curl_easy_setopt(hop->easy, CURLOPT_OPENSOCKETDATA, hop);
    }
    return true;
}

static void add_line(Hop *hop, const char *name, const char *start, const char *value)
{
    char *line = g_strconcat(name, ": ", start, value, NULL);
    hop->headers = curl_slist_append(hop->headers, g_strdelimit(line, "\r\n", ' '));
    vr_secret_free(line);
}

static void add_credentials(Hop *hop)
{
    bool with_login = hop->call->with_login;
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)hop->call->headers, name, value) {
        add_line(hop, name, "", json_string_value(value) ?: "");
        with_login &= g_ascii_strcasecmp(name, "Authorization") != 0;
    }
    if (with_login)
        add_line(hop, "Authorization", "Basic ", hop->client->job->basic_login);
}

static size_t take_bytes(char *bytes, size_t one, size_t length, void *data)
{
    Hop *hop = data;
    VrLfsCall *call = hop->call;
    long status = 0;
    curl_easy_getinfo(hop->easy, CURLINFO_RESPONSE_CODE, &status);
    if (status == 200 && call->on_data)
        return call->on_data(call->data, bytes, length, &call->error) ? length : 0;
    if (g_string_append_len(hop->answer, bytes, (gssize)length)->len <= MAX_ANSWER_BYTES)
        return length;
    vr_fail(&call->error, VR_ERROR_TOO_LARGE, "the LFS server's answer is longer than the limit of %zu MiB",
            MAX_ANSWER_BYTES >> 20);
    return 0;
}

static void configure(Hop *hop, const char *url)
{
    CURL *easy = hop->easy;
    g_autofree char *authorities = vr_login_authorities(hop->client->job);
    const char *system_file = NULL;
    curl_easy_getinfo(easy, CURLINFO_CAINFO, &system_file);
    if (authorities)
        curl_easy_setopt(easy, CURLOPT_CAINFO, authorities);
    /* With a directory as well, libcurl would parse the whole file again for each connection. */
    if (system_file)
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    if (vr_lfs_same_origin(url, hop->call->url))
        add_credentials(hop);
    if (hop->call->body) {
        add_line(hop, "Accept", "", MEDIA_TYPE);
        add_line(hop, "Content-Type", "", MEDIA_TYPE);
        add_line(hop, "Expect", "", "");
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, hop->call->body);
    }
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, hop->headers);
    /* Some forges and firewalls know an LFS request by this prefix. */
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "git-lfs/3 (varroa " VR_VERSION ")");
    curl_easy_setopt(easy, CURLOPT_PRIVATE, hop);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, hop);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, hop->detail);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, SILENCE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* so that cancelling waits for no name server */
#endif
}

static bool check_hop(const Hop *hop, bool was_secure, GError **error)
{
    if (hop->redirects > MAX_REDIRECTS)
        return vr_fail(error, VR_ERROR_INVALID, "the LFS server redirects more than %d times", MAX_REDIRECTS);
    return !was_secure || vr_str_equal(hop->origin->scheme, "https") ||
           vr_fail(error, VR_ERROR_FORBIDDEN,
                   "the LFS server redirects from https:// to http://, which Varroa does not follow");
}

/* Leaves the slot free if the call has failed already. */
static void start(VrLfsClient *client, Hop *hop, VrLfsCall *call, const char *url)
{
    bool was_secure = hop->call && vr_str_equal(hop->origin->scheme, "https");
    unsigned redirects = hop->call ? hop->redirects + 1 : 0;
    hop_clear(hop);
    *hop = (Hop){.client = client,
                 .call = call,
                 .redirects = redirects,
                 .easy = curl_easy_init(),
                 .origin = vr_lfs_origin(url, &call->error),
                 .answer = g_string_new(NULL)};
    if (!hop->origin || !check_hop(hop, was_secure, &call->error) || !choose_route(hop, &call->error)) {
        hop_clear(hop);
        return;
    }
    configure(hop, url);
    curl_multi_add_handle(client->multi, hop->easy);
}

static void explain_silence(const Hop *hop, CURLcode code, const char *origin, GError **error)
{
    if (!vr_proxy_tunnel_check(hop->tunnel, error))
        return;
    if (hop->refusal && !hop->dialled)
        vr_fail(error, VR_ERROR_FORBIDDEN, "cannot reach %s: %s", origin, hop->refusal->message);
    else if (code == CURLE_PEER_FAILED_VERIFICATION)
        vr_fail(error, VR_ERROR_FORBIDDEN,
                "the certificate of %s is not trusted (%s); if a private CA signed it, put that under "
                "caCertificate in the --repo-credential",
                origin, hop->detail);
    else
        vr_fail(error, VR_ERROR_UNAVAILABLE,
                "no whole answer came from %s (%s); check it and the network path from the cell", origin,
                *hop->detail ? hop->detail : curl_easy_strerror(code));
}

static void conclude(const Hop *hop, CURLcode code)
{
    VrLfsCall *call = hop->call;
    g_autofree char *origin = vr_repository_url_format(hop->origin);
    if (call->error)
        return;
    if (code != CURLE_OK) {
        explain_silence(hop, code, origin, &call->error);
        return;
    }
    call->answer = vr_json_parse(hop->answer->str, hop->answer->len, NULL);
    if (call->status == 200)
        return;
    curl_off_t seconds = 0;
    curl_easy_getinfo(hop->easy, CURLINFO_RETRY_AFTER, &seconds);
    call->retry_after_ms = CLAMP(seconds, 0, 3600) * VR_SECOND;
    g_autofree char *said = vr_lfs_quote(hop->client->job, vr_json_text(call->answer, "message"));
    bool may_pass = call->status >= 500 || call->status == 408 || call->status == 429;
    vr_fail(&call->error, may_pass ? VR_ERROR_UNAVAILABLE : VR_ERROR_INVALID, "%s answered %u%s%s%s", origin,
            call->status, *said ? " (" : "", said, *said ? ")" : "");
}

static void finish(CURL *easy, CURLcode code)
{
    Hop *hop = NULL;
    long status = 0;
    const char *location = NULL;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &hop);
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(easy, CURLINFO_REDIRECT_URL, &location);
    if (code == CURLE_OK && location && status / 100 == 3) {
        g_autofree char *next = g_strdup(location);
        start(hop->client, hop, hop->call, next);
        return;
    }
    hop->call->status = (unsigned)status;
    conclude(hop, code);
    hop_clear(hop);
}

/* Fills the free slots from @calls, and returns whether any is in use. */
static bool keep_busy(VrLfsClient *client, VrLfsCall *calls, size_t count, size_t *next)
{
    bool is_busy = false;
    for (Hop *hop = client->hops; hop < client->hops + MAX_AT_ONCE; hop++) {
        for (; !hop->call && *next < count; ++*next)
            start(client, hop, &calls[*next], calls[*next].url);
        is_busy |= hop->call != NULL;
    }
    return is_busy;
}

bool vr_lfs_client_run(VrLfsClient *client, VrLfsCall *calls, size_t count, GError **error)
{
    size_t next = 0;
    while (vr_checkout_job_check(client->job, NULL) && keep_busy(client, calls, count, &next)) {
        int running;
        curl_multi_poll(client->multi, NULL, 0, TICK_MS, NULL);
        curl_multi_perform(client->multi, &running);
        for (const CURLMsg *message; (message = curl_multi_info_read(client->multi, &running));)
            finish(message->easy_handle, message->data.result);
    }
    for (size_t i = 0; i < MAX_AT_ONCE; i++)
        hop_clear(&client->hops[i]);
    return vr_checkout_job_check(client->job, error);
}

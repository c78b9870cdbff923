#include "oidc_server.h"

#include <string.h>

#include "varroa/base/clock.h"
#include "varroa/base/http_client.h"
#include "varroa/base/jwt.h"
#include "varroa/base/text.h"

#define TIMEOUT_MS (10 * VR_SECOND)
#define KEPT_MS (5 * VR_MINUTE)
#define MAX_ANSWER_BYTES ((size_t)1 << 20)

typedef struct {
    json_t *document;
    int64_t fetched_at;
} Published;

struct VrOidcServer {
    char *issuer; /* with no slash at its end */
    char *ca_pem;
    bool is_secure;
    const int *stopped;
    GMutex lock; /* for these two */
    Published metadata, keys;
};

size_t vr_oidc_issuer_length(const char *url)
{
    return strlen(url) - g_str_has_suffix(url, "/");
}

VrOidcServer *vr_oidc_server_new(const char *issuer, const char *ca_pem, const int *stopped, GError **error)
{
    g_autoptr(VrEndpoint) endpoint = vr_endpoint_new(issuer, NULL, error);
    if (!endpoint)
        return NULL;
    if (!endpoint->secure && !vr_host_is_loopback(endpoint->host)) {
        vr_fail(error, VR_ERROR_USAGE, "only an issuer on this machine may do without TLS; use https://");
        return NULL;
    }
    VrOidcServer *server = g_new(VrOidcServer, 1);
    *server = (VrOidcServer){.issuer = g_strndup(issuer, vr_oidc_issuer_length(issuer)),
                             .ca_pem = g_strdup(ca_pem),
                             .is_secure = endpoint->secure,
                             .stopped = stopped};
    g_mutex_init(&server->lock);
    return server;
}

void vr_oidc_server_free(VrOidcServer *server)
{
    if (!server)
        return;
    g_mutex_clear(&server->lock);
    json_decref(server->metadata.document);
    json_decref(server->keys.document);
    g_free(server->issuer);
    g_free(server->ca_pem);
    g_free(server);
}

/* The origin of @url, or NULL if that is no place for a secret. @path gets the rest, as it is written. */
static VrEndpoint *origin_of(const VrOidcServer *server, const char *url, const char **path)
{
    const char *authority = strstr(url, "://");
    if (!authority || url[strcspn(url, "# \t\r\n")])
        return NULL;
    *path = authority + 3 + strcspn(authority + 3, "/?");
    g_autofree char *origin = g_strndup(url, (size_t)(*path - url));
    g_autoptr(VrEndpoint) endpoint = vr_endpoint_new(origin, &(VrTrust){.ca_pem = server->ca_pem}, NULL);
    if (!endpoint || !(endpoint->secure || (!server->is_secure && vr_host_is_loopback(endpoint->host))))
        return NULL;
    endpoint->is_foreign = true;
    return g_steal_pointer(&endpoint);
}

static bool collect(void *data, const char *bytes, size_t length)
{
    return g_string_append_len(data, bytes, (gssize)length)->len <= MAX_ANSWER_BYTES;
}

static void explain_status(const VrFetchSpec *spec, const VrResponse *response, const char *url,
                           GError **error)
{
    json_auto_t *body = vr_json_parse(response->body->data, MIN(response->body->len, MAX_ANSWER_BYTES), NULL);
    g_autofree char *code = vr_text_printable(vr_json_text(body, "error"), -1, 40);
    bool is_refusal = spec->body
                          ? response->status < 500 && vr_str_equal(code, "invalid_grant")
                          : spec->authorization && (response->status == 401 || response->status == 403);
    if (is_refusal)
        vr_fail(error, VR_ERROR_UNAUTHORIZED,
                "the provider does not accept this sign-in any more; sign in again");
    else
        vr_fail(error, vr_str_equal(code, "unauthorized_client") ? VR_ERROR_FORBIDDEN : VR_ERROR_UNAVAILABLE,
                "%.200s answered with status %u%s%s%s", url, response->status, *code ? ", " : "", code,
                g_str_has_suffix(code, "_client") ? "; check --oidc-client-id and --oidc-client-secret-file"
                                                  : "");
}

json_t *vr_oidc_server_call(VrOidcServer *server, const char *url, const char *authorization,
                            const char *form, GError **error)
{
    const char *path = NULL;
    g_autoptr(VrEndpoint) endpoint = origin_of(server, url, &path);
    g_return_val_if_fail(endpoint, NULL);
    g_autoptr(GBytes) body = form ? g_bytes_new(form, strlen(form)) : NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    const VrFetchSpec spec = {.endpoint = endpoint,
                              .method = form ? "POST" : NULL,
                              .path = path,
                              .authorization = authorization,
                              .content_type = form ? "application/x-www-form-urlencoded" : NULL,
                              .header_name = "Accept",
                              .header_value = "application/json",
                              .body = body,
                              .stopped = server->stopped,
                              .timeout_ms = TIMEOUT_MS,
                              .on_data = collect,
                              .data = text};
    g_auto(VrResponse) response = {0};
    VrHttpClient *client = vr_http_client_new(NULL);
    vr_fetch_wait(client, &spec, &response);
    vr_http_client_free(client);

    json_auto_t *answer = text->len <= MAX_ANSWER_BYTES ? vr_json_parse(text->str, text->len, NULL) : NULL;
    if (response.error && text->len <= MAX_ANSWER_BYTES)
        vr_fail(error, VR_ERROR_UNAVAILABLE, "%s", response.error->message);
    else if (!response.error && response.status != 200)
        explain_status(&spec, &response, url, error);
    else if (!json_is_object(answer))
        vr_fail(error, VR_ERROR_UNAVAILABLE, "%.200s did not answer with a JSON object of at most 1 MiB",
                url);
    else
        return json_incref(answer);
    return NULL;
}

/* NULL unless it is fresh. Each thread gets a copy of its own. */
static json_t *recall(VrOidcServer *server, const Published *published)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    return vr_monotonic_ms() - published->fetched_at < KEPT_MS ? json_deep_copy(published->document) : NULL;
}

static void keep(VrOidcServer *server, Published *published, const json_t *document)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    json_decref(published->document);
    *published = (Published){json_deep_copy(document), vr_monotonic_ms()};
}

static bool check_metadata(const VrOidcServer *server, const json_t *metadata, GError **error)
{
    static const char *const endpoints[] = {"authorization_endpoint", "token_endpoint", "jwks_uri",
                                            "userinfo_endpoint"};
    const char *issuer = vr_json_text(metadata, "issuer");
    g_autofree char *bare = g_strndup(issuer, vr_oidc_issuer_length(issuer));
    if (!vr_str_equal(bare, server->issuer))
        return vr_fail(error, VR_ERROR_UNAVAILABLE,
                       "the provider at %s calls itself \"%.200s\"; --oidc-issuer must be that",
                       server->issuer, issuer);
    for (size_t i = 0; i < G_N_ELEMENTS(endpoints); i++) {
        const char *url = vr_json_str(metadata, endpoints[i]), *path;
        g_autoptr(VrEndpoint) origin = origin_of(server, url ?: "", &path);
        bool is_optional = i == G_N_ELEMENTS(endpoints) - 1;
        if (!origin && (url || !is_optional))
            return vr_fail(
                error, VR_ERROR_UNAVAILABLE,
                "the discovery document of %s has no https:// URL as its %s; correct the provider's "
                "own address there",
                server->issuer, endpoints[i]);
    }
    return true;
}

json_t *vr_oidc_server_metadata(VrOidcServer *server, GError **error)
{
    json_auto_t *metadata = recall(server, &server->metadata);
    if (metadata)
        return json_incref(metadata);
    g_autofree char *url = g_strconcat(server->issuer, "/.well-known/openid-configuration", NULL);
    metadata = vr_oidc_server_call(server, url, NULL, NULL, error);
    if (!metadata || !check_metadata(server, metadata, error))
        return NULL;
    keep(server, &server->metadata, metadata);
    return json_incref(metadata);
}

json_t *vr_oidc_server_verify(VrOidcServer *server, const json_t *metadata, const char *token, GError **error)
{
    json_auto_t *known = recall(server, &server->keys);
    g_autoptr(GError) fault = NULL;
    json_t *claims = vr_jwt_verify(token, json_object_get(known, "keys"), &fault);
    /* The keys may have been rotated. Only the provider sends tokens, so nobody else can cause this fetch. */
    if (!claims && fault->code == VR_ERROR_NOT_FOUND) {
        json_auto_t *latest =
            vr_oidc_server_call(server, vr_json_text(metadata, "jwks_uri"), NULL, NULL, error);
        if (!latest)
            return NULL;
        keep(server, &server->keys, latest);
        g_clear_error(&fault);
        claims = vr_jwt_verify(token, json_object_get(latest, "keys"), &fault);
    }
    if (!claims)
        vr_fail(error, VR_ERROR_INVALID, "the provider's ID token %s", fault->message);
    return claims;
}

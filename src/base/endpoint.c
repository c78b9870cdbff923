#include "varroa/base/endpoint.h"

#include <string.h>

#include "varroa/base/address.h"
#include "varroa/base/credential.h"
#include "varroa/base/text.h"

#define MAX_SOCKET_PATH 108

static bool is_visible_ascii(const char *text)
{
    for (; *text; text++) {
        if (!g_ascii_isgraph(*text))
            return false;
    }
    return true;
}

VrEndpoint *vr_endpoint_new(const char *url, const VrTrust *trust, GError **error)
{
    g_autoptr(GUri) uri = is_visible_ascii(url) ? g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL) : NULL;
    bool secure = uri && vr_str_equal(g_uri_get_scheme(uri), "https");
    const char *host = uri ? g_uri_get_host(uri) : NULL;
    if (!host || !*host || !(secure || vr_str_equal(g_uri_get_scheme(uri), "http")) ||
        g_uri_get_userinfo(uri) || g_uri_get_query(uri) || g_uri_get_fragment(uri)) {
        vr_fail(error, VR_ERROR_USAGE,
                "the URL must look like https://host[:port][/path], with no user or query");
        return NULL;
    }
    if (trust && !vr_trust_check(trust, error))
        return NULL;

    VrEndpoint *endpoint = g_atomic_rc_box_new0(VrEndpoint);
    int port = g_uri_get_port(uri);
    endpoint->secure = secure;
    endpoint->host = g_strdup(host);
    endpoint->port = port >= 0 ? (unsigned)port : secure ? 443 : 80;
    endpoint->authority = vr_host_port_format(host, endpoint->port);
    if (port < 0)
        *strrchr(endpoint->authority, ':') = '\0';
    endpoint->origin = g_strconcat(g_uri_get_scheme(uri), "://", endpoint->authority, NULL);
    endpoint->url = g_strconcat(endpoint->origin, g_uri_get_path(uri), NULL);
    while (g_str_has_suffix(endpoint->url, "/"))
        *strrchr(endpoint->url, '/') = '\0';
    endpoint->prefix = endpoint->url + strlen(endpoint->origin);
    if (trust)
        endpoint->trust = (VrTrust){g_strdup(trust->ca_pem),          g_strdup(trust->fingerprint),
                                    g_strdup(trust->certificate_pem), g_strdup(trust->key_pem),
                                    g_strdup(trust->server_name),     trust->believes_anyone};
    return endpoint;
}

VrEndpoint *vr_endpoint_new_trusting(const char *url, const char *ca_file, const char *fingerprint,
                                     GError **error)
{
    g_autofree char *pem = ca_file ? vr_credential_read(ca_file, error) : NULL;
    if (ca_file && !pem)
        return NULL;
    return vr_endpoint_new(url, &(VrTrust){pem, fingerprint}, error);
}

VrEndpoint *vr_endpoint_new_local(const char *abstract_socket)
{
    VrEndpoint *endpoint = vr_endpoint_new("http://localhost", NULL, NULL);
    endpoint->abstract_socket = g_strdup(abstract_socket);
    return endpoint;
}

VrEndpoint *vr_endpoint_new_docker(const char *host, const VrTrust *trust, GError **error)
{
    bool local = g_str_has_prefix(host, "unix:///") && strlen(host) < strlen("unix://") + MAX_SOCKET_PATH;
    g_autofree char *url = g_str_has_prefix(host, "tcp://")
                               ? g_strconcat(trust ? "https" : "http", host + strlen("tcp"), NULL)
                               : g_strdup(local ? "http://localhost:80" : "");
    g_autoptr(VrEndpoint) endpoint = vr_endpoint_new(url, local ? NULL : trust, NULL);
    if (!endpoint || !strchr(strrchr(endpoint->authority, ']') ?: endpoint->authority, ':')) {
        vr_fail(error, VR_ERROR_INVALID,
                "must be unix:///PATH, of at most %d bytes, or tcp://HOST:PORT; for an engine behind SSH, "
                "register the machine as a runner and name that",
                MAX_SOCKET_PATH - 1);
        return NULL;
    }
    endpoint->unix_socket = local ? g_strdup(host + strlen("unix://")) : NULL;
    endpoint->is_foreign = true;
    g_free(endpoint->origin);
    endpoint->origin = g_strdup(host);
    return g_steal_pointer(&endpoint);
}

VrEndpoint *vr_endpoint_ref(VrEndpoint *endpoint)
{
    return g_atomic_rc_box_acquire(endpoint);
}

static void endpoint_clear(void *data)
{
    VrEndpoint *endpoint = data;
    SSL_CTX_free(endpoint->tls);
    json_decref(endpoint->policy);
    vr_secret_free(endpoint->url);
    g_free(endpoint->origin);
    g_free(endpoint->authority);
    g_free(endpoint->host);
    g_free(endpoint->abstract_socket);
    g_free((char *)endpoint->trust.ca_pem);
    g_free((char *)endpoint->trust.fingerprint);
    g_free((char *)endpoint->trust.certificate_pem);
    vr_secret_free((char *)endpoint->trust.key_pem);
    g_free((char *)endpoint->trust.server_name);
    g_free(endpoint->unix_socket);
}

void vr_endpoint_unref(VrEndpoint *endpoint)
{
    if (endpoint)
        g_atomic_rc_box_release_full(endpoint, endpoint_clear);
}

SSL_CTX *vr_endpoint_tls(VrEndpoint *endpoint)
{
    if (g_once_init_enter(&endpoint->tls))
        g_once_init_leave(&endpoint->tls, vr_tls_client(&endpoint->trust));
    return endpoint->tls;
}

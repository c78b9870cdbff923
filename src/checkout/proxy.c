#include "varroa/checkout/proxy.h"

#include <string.h>

#include "varroa/base/address.h"
#include "varroa/base/text.h"

void vr_clone_proxy_free(VrCloneProxy *proxy)
{
    if (!proxy)
        return;
    g_free(proxy->url);
    vr_secret_free(proxy->login);
    g_strfreev(proxy->direct);
    g_strfreev(proxy->by_name);
    g_free(proxy);
}

/* No top-level domain starts with a digit, and every spelling of an address ends in a part that does. */
static bool is_domain(const char *text)
{
    return strlen(text) < 256 && g_regex_match_simple("^([a-z0-9_-]+\\.)*[a-z][a-z0-9_-]*$", text,
                                                      G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0);
}

static GStrv parse_list(const char *const *entries, const char *flag, bool with_networks, GError **error)
{
    g_autofree char *joined = g_strjoinv(",", (char **)entries);
    g_autofree char *lower = g_ascii_strdown(joined, -1);
    g_auto(GStrv) words = g_strsplit_set(lower, ", \t\r\n", -1);
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    for (char **word = words; *word; word++) {
        const char *entry = *word + (g_str_has_prefix(*word, "*.") ? 2 : **word == '.');
        if (!**word)
            continue;
        if (!vr_str_equal(*word, "*") && !is_domain(entry) &&
            !(with_networks && vr_network_parse(entry, &(VrNetwork){0}, NULL))) {
            g_autofree char *shown = vr_text_printable(*word, -1, 80);
            vr_fail(error, VR_ERROR_USAGE,
                    "--%s takes domains such as example.com%s, with no port, and not \"%s\"", flag,
                    with_networks ? " and networks such as 10.0.0.0/8" : "", shown);
            return NULL;
        }
        g_strv_builder_add(list, entry);
    }
    return g_strv_builder_end(list);
}

static char *parse_url(const char *url, GError **error)
{
    if (strchr(url, '@')) {
        vr_fail(error, VR_ERROR_USAGE,
                "--clone-proxy may not hold a login; put USER:PASSWORD in a --clone-proxy-login-file");
        return NULL;
    }
    g_autofree char *whole = g_strconcat(strstr(url, "://") ? "" : "http://", url, NULL);
    g_autoptr(GUri) uri = g_uri_parse(whole, G_URI_FLAGS_NONE, NULL);
    if (!uri || !vr_str_equal(g_uri_get_scheme(uri), "http") || !*(g_uri_get_host(uri) ?: "") ||
        g_uri_get_port(uri) == 0 || strlen(g_uri_get_path(uri)) > 1 || g_uri_get_query(uri)) {
        vr_fail(error, VR_ERROR_USAGE,
                "--clone-proxy must be http://HOST:PORT, even for https:// repositories");
        return NULL;
    }
    int port = g_uri_get_port(uri);
    g_autofree char *authority = vr_host_port_format(g_uri_get_host(uri), port < 0 ? 80 : (unsigned)port);
    return g_strconcat("http://", authority, NULL);
}

VrCloneProxy *vr_clone_proxy_new(const char *url, const char *login, const char *const *direct,
                                 const char *const *by_name, GError **error)
{
    if (login && !strchr(login, ':')) {
        vr_fail(error, VR_ERROR_USAGE, "--clone-proxy-login-file must hold one line of USER:PASSWORD");
        return NULL;
    }
    g_autoptr(VrCloneProxy) proxy = g_new0(VrCloneProxy, 1);
    proxy->login = g_strdup(login);
    bool parsed = (proxy->url = parse_url(url, error)) &&
                  (proxy->direct = parse_list(direct, "clone-no-proxy", true, error)) &&
                  (proxy->by_name = parse_list(by_name, "clone-proxy-resolves", false, error));
    return parsed ? g_steal_pointer(&proxy) : NULL;
}

static bool is_within(const char *host, const char *domain)
{
    size_t length = strlen(host), suffix = strlen(domain);
    return g_str_has_suffix(host, domain) && (length == suffix || host[length - suffix - 1] == '.');
}

bool vr_clone_proxy_skips(const VrCloneProxy *proxy, const char *host)
{
    VrAddress address;
    VrNetwork network;
    bool is_address = vr_address_parse(host, &address);
    for (char **entry = proxy->direct; *entry; entry++) {
        bool covers = vr_network_parse(*entry, &network, NULL)
                          ? is_address && vr_network_contains(&network, &address)
                          : is_within(host, *entry);
        if (covers || vr_str_equal(*entry, "*"))
            return true;
    }
    return vr_host_is_loopback(host);
}

bool vr_clone_proxy_resolves(const VrCloneProxy *proxy, const char *host, bool with_wildcard)
{
    if (!is_domain(host) || is_within(host, "localhost"))
        return false;
    /* The proxy would complete a name without a dot from its own search domains. */
    with_wildcard &= strchr(host, '.') && !is_within(host, "localdomain") && !is_within(host, "internal");
    for (char **entry = proxy->by_name; *entry; entry++) {
        if (is_within(host, *entry) || (with_wildcard && vr_str_equal(*entry, "*")))
            return true;
    }
    return false;
}

#include "ldap_session.h"

#include <curl/curl.h>
#include <glib-unix.h>
#include <string.h>

#include "varroa/base/address.h"
#include "varroa/base/text.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(LDAPURLDesc, ldap_free_urldesc)

static const struct timeval connect_timeout = {.tv_sec = 3}, call_timeout = {.tv_sec = 10};

static LDAPURLDesc *parse_url(const char *url)
{
    LDAPURLDesc *parsed = NULL;
    /* To libldap, a blank or a comma begins another URL. */
    return !url[strcspn(url, " ,?@")] && ldap_url_parse(url, &parsed) == LDAP_URL_SUCCESS ? parsed : NULL;
}

bool vr_ldap_check_url(const char *url, GError **error)
{
    g_autoptr(LDAPURLDesc) parsed = parse_url(url);
    return (parsed && parsed->lud_host && *parsed->lud_host && (!parsed->lud_dn || !*parsed->lud_dn) &&
            g_strv_contains((const char *[]){"ldap", "ldaps", NULL}, parsed->lud_scheme)) ||
           vr_fail(error, VR_ERROR_USAGE,
                   "--ldap-url must look like ldaps://HOST[:PORT] or ldap://HOST[:PORT]");
}

bool vr_ldap_filter_is_valid(const char *filter)
{
    g_autoptr(LDAP) unconnected = NULL;
    struct berval encoded = {0};
    bool is_valid =
        *filter == '(' && ldap_initialize(&unconnected, NULL) == LDAP_SUCCESS &&
        ldap_create_assertion_control_value(unconnected, (char *)filter, &encoded) == LDAP_SUCCESS;
    ber_memfree(encoded.bv_val);
    return is_valid;
}

char *vr_ldap_escape(const char *bytes, size_t length)
{
    struct berval escaped = {0};
    if (ldap_bv2escaped_filter_value(&(struct berval){length, (char *)bytes}, &escaped) != 0)
        g_error("out of memory");
    char *text = g_strdup(escaped.bv_val ?: "");
    ber_memfree(escaped.bv_val);
    return text;
}

static bool fail_call(LDAP *session, int code, const char *what, GError **error)
{
    char *url = NULL, *diagnosis = NULL;
    ldap_get_option(session, LDAP_OPT_URI, &url);
    ldap_get_option(session, LDAP_OPT_DIAGNOSTIC_MESSAGE, &diagnosis);
    g_autofree char *detail = vr_text_printable(diagnosis ?: "", -1, 200);
    bool may_be_tls = code == LDAP_CONNECT_ERROR;
    vr_fail(error, code == LDAP_SIZELIMIT_EXCEEDED ? VR_ERROR_TOO_LARGE : VR_ERROR_UNAVAILABLE,
            "cannot %s %s: %s%s%s%s", what, url ?: "the directory", ldap_err2string(code),
            *detail ? ": " : "", detail,
            may_be_tls ? "; its certificate must name that host, and be from --ldap-ca-file" : "");
    ldap_memfree(url);
    ldap_memfree(diagnosis);
    return false;
}

/* Each is set, so that no ldap.conf or variable can weaken it. */
static bool demand_certificate(LDAP *session, const char *ca_path)
{
    ca_path = ca_path ?: curl_version_info(CURLVERSION_NOW)->cainfo;
    return !ldap_set_option(session, LDAP_OPT_X_TLS_REQUIRE_CERT, &(int){LDAP_OPT_X_TLS_HARD}) &&
           !ldap_set_option(session, LDAP_OPT_X_TLS_PROTOCOL_MIN, &(int){LDAP_OPT_X_TLS_PROTOCOL_TLS1_2}) &&
           !ldap_set_option(session, LDAP_OPT_X_TLS_CACERTFILE, ca_path) &&
           !ldap_set_option(session, LDAP_OPT_X_TLS_NEWCTX, &(int){0});
}

/* Left to itself, libldap spins for ever on a server that never finishes a handshake. It keeps to its timeout
 * only on a socket that does not block, and that it believes to have been connected asynchronously. */
static int open_socket(LDAP *session)
{
    int code = ldap_connect(session), fd = -1;
    if (code != LDAP_SUCCESS)
        return LDAP_SERVER_DOWN;
    ldap_get_option(session, LDAP_OPT_DESC, &fd);
    ldap_set_option(session, LDAP_OPT_CONNECT_ASYNC, LDAP_OPT_ON);
    return g_unix_set_fd_nonblocking(fd, TRUE, NULL) ? LDAP_SUCCESS : LDAP_LOCAL_ERROR;
}

/* It is not connected yet, and would connect without TLS. */
static LDAP *session_new(const LDAPURLDesc *parsed)
{
    g_autofree char *authority = vr_host_port_format(parsed->lud_host, (unsigned)parsed->lud_port);
    g_autofree char *plain_url = g_strconcat("ldap://", authority, NULL);
    LDAP *session = NULL;
    if (ldap_initialize(&session, plain_url) != LDAP_SUCCESS)
        return NULL;
    ldap_set_option(session, LDAP_OPT_PROTOCOL_VERSION, &(int){LDAP_VERSION3});
    ldap_set_option(session, LDAP_OPT_REFERRALS, LDAP_OPT_OFF); /* they lead to hosts that nobody chose */
    ldap_set_option(session, LDAP_OPT_RESTART, LDAP_OPT_ON);
    ldap_set_option(session, LDAP_OPT_NETWORK_TIMEOUT, &connect_timeout);
    ldap_set_option(session, LDAP_OPT_TIMEOUT, &call_timeout);
    return session;
}

LDAP *vr_ldap_connect(const char *url, const char *ca_path, GError **error)
{
    g_autoptr(LDAPURLDesc) parsed = parse_url(url);
    g_autoptr(LDAP) session = parsed ? session_new(parsed) : NULL;
    if (!session) {
        vr_fail(error, VR_ERROR_FAILED, "libldap does not take the URL %s", url);
        return NULL;
    }
    bool is_ldaps = vr_str_equal(parsed->lud_scheme, "ldaps");
    bool has_tls = is_ldaps || ca_path || !vr_host_is_loopback(parsed->lud_host);
    if (has_tls && !demand_certificate(session, ca_path)) {
        vr_fail(error, VR_ERROR_FAILED, "libldap cannot load the authorities for %s; give --ldap-ca-file",
                url);
        return NULL;
    }
    int code = open_socket(session);
    bool is_connected = code == LDAP_SUCCESS;
    ldap_set_option(session, LDAP_OPT_URI, url); /* for messages */
    if (is_connected && has_tls)
        code = is_ldaps ? ldap_install_tls(session) : ldap_start_tls_s(session, NULL, NULL);
    if (code == LDAP_SUCCESS)
        return g_steal_pointer(&session);
    /* A handshake leaves its result here. */
    if (is_connected)
        ldap_get_option(session, LDAP_OPT_RESULT_CODE, &code);
    fail_call(session, code ?: LDAP_CONNECT_ERROR, is_connected ? "start TLS with" : "connect to", error);
    return NULL;
}

bool vr_ldap_bind(LDAP *session, const char *dn, const char *password, GError **error)
{
    struct berval secret = {dn ? strlen(password) : 0, (char *)(dn ? password : "")};
    int code = dn && (!*dn || !*password)
                   ? LDAP_INVALID_CREDENTIALS
                   : ldap_sasl_bind_s(session, dn, LDAP_SASL_SIMPLE, &secret, NULL, NULL, NULL);
    if (code == LDAP_INVALID_CREDENTIALS || code == LDAP_INAPPROPRIATE_AUTH)
        return vr_fail(error, VR_ERROR_UNAUTHORIZED, "the name or the password is wrong");
    return code == LDAP_SUCCESS || fail_call(session, code, "bind to", error);
}

LDAPMessage *vr_ldap_search(LDAP *session, const char *base, const char *filter,
                            const char *const *attributes, int most, GError **error)
{
    g_autoptr(LDAPMessage) found = NULL;
    struct timeval timeout = call_timeout;
    int code = ldap_search_ext_s(session, base, LDAP_SCOPE_SUBTREE, filter, (char **)attributes, 0, NULL,
                                 NULL, &timeout, most, &found);
    if (code == LDAP_SUCCESS)
        return g_steal_pointer(&found);
    g_autofree char *what = g_strdup_printf("search %s at", base);
    fail_call(session, code, what, error);
    return NULL;
}

char *vr_ldap_dn(LDAP *session, LDAPMessage *entry)
{
    char *dn = ldap_get_dn(session, entry), *copy = g_strdup(dn ?: "");
    ldap_memfree(dn);
    return copy;
}

char *vr_ldap_escaped_value(LDAP *session, LDAPMessage *entry, const char *attribute)
{
    struct berval **values = ldap_get_values_len(session, entry, attribute);
    char *text = ldap_count_values_len(values) == 1 && values[0]->bv_len > 0
                     ? vr_ldap_escape(values[0]->bv_val, values[0]->bv_len)
                     : NULL;
    ldap_value_free_len(values);
    return text;
}

GStrv vr_ldap_values(LDAP *session, LDAPMessage *entry, const char *attribute)
{
    struct berval **values = ldap_get_values_len(session, entry, attribute);
    GPtrArray *texts = g_ptr_array_new();
    for (struct berval **value = values; value && *value; value++) {
        if ((*value)->bv_len > 0 && g_utf8_validate_len((*value)->bv_val, (*value)->bv_len, NULL))
            g_ptr_array_add(texts, g_strndup((*value)->bv_val, (*value)->bv_len));
    }
    ldap_value_free_len(values);
    g_ptr_array_add(texts, NULL);
    return (GStrv)g_ptr_array_free(texts, FALSE);
}

char *vr_ldap_value(LDAP *session, LDAPMessage *entry, const char *attribute)
{
    g_auto(GStrv) values = vr_ldap_values(session, entry, attribute);
    return g_strdup(values[0]);
}

#include "varroa/base/identity.h"

#include <time.h>

#include "varroa/base/authority.h"
#include "varroa/base/file.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"

#define RENEW_MS VR_DAY
#define MAX_PEM_BYTES ((size_t)1 << 20)

struct VrIdentity {
    GMutex lock;      /* guards the next one against handshakes */
    SSL_CTX *current; /* only a holder of a certificate, its chain and its key */

    VrAuthority *authority;
    GStrv names;
    int64_t issued_at;

    char *certificate_path, *key_path;
    char *digest; /* of the two files, when the current certificate was read from them */
    int64_t warned_at;
    char *complaint; /* the last one logged */
};

static int64_t to_wall_ms(const ASN1_TIME *time)
{
    struct tm fields;
    return ASN1_TIME_to_tm(time, &fields) ? timegm(&fields) * VR_SECOND : 0;
}

int64_t vr_certificate_end_ms(const X509 *certificate)
{
    return to_wall_ms(X509_get0_notAfter(certificate));
}

bool vr_certificate_check_dates(const X509 *certificate, int64_t now_ms, GError **error)
{
    int64_t start = to_wall_ms(X509_get0_notBefore(certificate)), end = vr_certificate_end_ms(certificate);
    if (start <= now_ms && now_ms < end)
        return true;
    g_autofree char *when = vr_time_format(now_ms < start ? start : end);
    return vr_fail(error, VR_ERROR_INVALID, "%s %s", now_ms < start ? "is not valid until" : "expired at",
                   when);
}

static X509 *current_certificate(const VrIdentity *identity)
{
    return SSL_CTX_get0_certificate(identity->current);
}

static void replace(VrIdentity *identity, SSL_CTX *fresh)
{
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&identity->lock);
    SSL_CTX_free(identity->current);
    identity->current = fresh;
}

static int show_current(SSL *connection, void *data)
{
    VrIdentity *identity = data;
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&identity->lock);
    STACK_OF(X509) *chain = NULL;
    SSL_CTX_get0_chain_certs(identity->current, &chain);
    return SSL_use_cert_and_key(connection, current_certificate(identity),
                                SSL_CTX_get0_privatekey(identity->current), chain, 1) == 1;
}

SSL_CTX *vr_identity_context(VrIdentity *identity)
{
    SSL_CTX *context = vr_tls_server_new();
    SSL_CTX_set_cert_cb(context, show_current, identity);
    return context;
}

/* --- Given files. */

/* By content, since a Secret's mount swaps a link above them, and a copy may keep its time. */
static char *digest_files(const VrIdentity *identity)
{
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    const char *const paths[] = {identity->certificate_path, identity->key_path};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        /* A pipe gives its bytes only once. */
        g_autoptr(GBytes) content = g_file_test(paths[i], G_FILE_TEST_IS_REGULAR)
                                        ? vr_file_read(paths[i], MAX_PEM_BYTES, NULL)
                                        : NULL;
        if (content)
            g_checksum_update(digest, g_bytes_get_data(content, NULL), (gssize)g_bytes_get_size(content));
    }
    return g_strdup(g_checksum_get_string(digest));
}

static bool reload(VrIdentity *identity, int64_t now_ms, GError **error)
{
    g_autofree char *digest = digest_files(identity);
    if (vr_str_equal(digest, identity->digest))
        return false;
    g_autoptr(SSL_CTX) fresh =
        vr_tls_server_from_files(identity->certificate_path, identity->key_path, error);
    if (!fresh)
        return false;
    if (identity->current && !vr_certificate_check_dates(SSL_CTX_get0_certificate(fresh), now_ms, error)) {
        g_prefix_error(error, "%s ", identity->certificate_path);
        return false;
    }
    replace(identity, g_steal_pointer(&fresh));
    vr_str_set(&identity->digest, digest);
    return true;
}

static void warn_of_end(VrIdentity *identity, int64_t now_ms)
{
    int64_t end = vr_certificate_end_ms(current_certificate(identity));
    if (end - now_ms > VR_CERTIFICATE_WARNING_MS || now_ms - identity->warned_at < VR_DAY)
        return;
    identity->warned_at = now_ms;
    g_autofree char *when = vr_time_format(end);
    vr_log("server", "the certificate %s %s; put a new one in %s", end > now_ms ? "expires at" : "expired at",
           when, identity->certificate_path);
}

VrIdentity *vr_identity_from_files(const char *certificate_path, const char *key_path, GError **error)
{
    g_autoptr(VrIdentity) identity = g_new0(VrIdentity, 1);
    g_mutex_init(&identity->lock);
    identity->certificate_path = g_strdup(certificate_path);
    identity->key_path = g_strdup(key_path);
    return reload(identity, vr_wall_ms(), error) ? g_steal_pointer(&identity) : NULL;
}

/* --- Generated ones. */

/* Also when the clock has been set back, past the certificate's start perhaps. */
static bool renew(VrIdentity *identity, int64_t now_ms, GError **error)
{
    if (identity->current && ABS(now_ms - identity->issued_at) < RENEW_MS)
        return false;
    SSL_CTX *fresh =
        vr_authority_issue(identity->authority, (const char *const *)identity->names, now_ms, error);
    if (!fresh)
        return false;
    replace(identity, fresh);
    identity->issued_at = now_ms;
    return true;
}

VrIdentity *vr_identity_generate(const char *directory, const char *const *names, GError **error)
{
    g_autoptr(VrIdentity) identity = g_new0(VrIdentity, 1);
    g_mutex_init(&identity->lock);
    identity->names = g_strdupv((char **)names);
    identity->authority = vr_authority_open(directory, error);
    return identity->authority && renew(identity, vr_wall_ms(), error) ? g_steal_pointer(&identity) : NULL;
}

/* --- Either. */

bool vr_identity_review(VrIdentity *identity, int64_t now_ms)
{
    g_autoptr(GError) error = NULL;
    bool changed = (identity->authority ? renew : reload)(identity, now_ms, &error);
    if (error && !vr_str_equal(error->message, identity->complaint))
        vr_log("server", "still serving the earlier certificate: %s", error->message);
    vr_str_set(&identity->complaint, error ? error->message : NULL);
    if (identity->authority)
        return changed;
    if (changed)
        vr_log("server", "serving the new certificate in %s", identity->certificate_path);
    warn_of_end(identity, now_ms);
    return changed;
}

char *vr_identity_fingerprint(const VrIdentity *identity)
{
    return vr_tls_fingerprint(identity->authority ? vr_authority_certificate(identity->authority)
                                                  : current_certificate(identity));
}

char *vr_identity_key_pin(const VrIdentity *identity)
{
    return vr_tls_key_pin(current_certificate(identity));
}

void vr_identity_free(VrIdentity *identity)
{
    if (!identity)
        return;
    g_mutex_clear(&identity->lock);
    SSL_CTX_free(identity->current);
    vr_authority_free(identity->authority);
    g_strfreev(identity->names);
    g_free(identity->certificate_path);
    g_free(identity->key_path);
    g_free(identity->digest);
    g_free(identity->complaint);
    g_free(identity);
}

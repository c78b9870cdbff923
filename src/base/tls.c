#include "varroa/base/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include "varroa/base/credential.h"
#include "varroa/base/text.h"

#define FINGERPRINT_PREFIX "sha256:"

const char *vr_tls_last_error(void)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(code))
        return g_strerror(ERR_GET_REASON(code));
    return ERR_reason_error_string(code) ?: "the connection closed";
}

char *vr_tls_fingerprint(const X509 *certificate)
{
    unsigned char *der = NULL;
    int length = i2d_X509(certificate, &der);
    g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, der, (gsize)MAX(length, 0));
    OPENSSL_free(der);
    return g_strconcat(FINGERPRINT_PREFIX, digest, NULL);
}

char *vr_tls_key_pin(const X509 *certificate)
{
    unsigned char *der = NULL, digest[SHA256_DIGEST_LENGTH];
    int length = i2d_PUBKEY(X509_get0_pubkey(certificate), &der);
    SHA256(der, (size_t)MAX(length, 0), digest);
    OPENSSL_free(der);
    g_autofree char *encoded = g_base64_encode(digest, sizeof digest);
    return g_strconcat("sha256//", encoded, NULL);
}

/* Adds each certificate in @pem to @store, if there is one, and counts them. */
static unsigned read_certificates(const char *pem, X509_STORE *store)
{
    g_autoptr(BIO) input = BIO_new_mem_buf(pem, -1);
    unsigned count = 0;
    for (X509 *certificate; (certificate = PEM_read_bio_X509(input, NULL, NULL, NULL)); count++) {
        if (store)
            X509_STORE_add_cert(store, certificate);
        X509_free(certificate);
    }
    ERR_clear_error();
    return count;
}

static bool use_chain(SSL_CTX *context, const char *pem)
{
    g_autoptr(BIO) chain = BIO_new_mem_buf(pem, -1);
    g_autoptr(X509) certificate = PEM_read_bio_X509_AUX(chain, NULL, NULL, "");
    if (!certificate || SSL_CTX_use_certificate(context, certificate) != 1)
        return false;
    for (X509 *issuer; (issuer = PEM_read_bio_X509(chain, NULL, NULL, "")); X509_free(issuer))
        SSL_CTX_add1_chain_cert(context, issuer);
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return false;
    ERR_clear_error();
    return true;
}

static bool use_key(SSL_CTX *context, const char *pem)
{
    g_autoptr(BIO) input = BIO_new_mem_buf(pem, -1);
    /* An empty passphrase, so that an encrypted key fails instead of prompting. */
    g_autoptr(EVP_PKEY) key = PEM_read_bio_PrivateKey(input, NULL, NULL, "");
    return key && SSL_CTX_use_PrivateKey(context, key) == 1 && SSL_CTX_check_private_key(context) == 1;
}

static bool use_client_certificate(const VrTrust *trust, SSL_CTX *context)
{
    bool usable = use_chain(context, trust->certificate_pem) && use_key(context, trust->key_pem);
    ERR_clear_error();
    return usable;
}

bool vr_trust_check(const VrTrust *trust, GError **error)
{
    g_autoptr(SSL_CTX) context = trust->certificate_pem ? SSL_CTX_new(TLS_client_method()) : NULL;
    if (context && !use_client_certificate(trust, context))
        return vr_fail(error, VR_ERROR_INVALID,
                       "the client certificate and its key are unreadable, or do not match");
    if (trust->ca_pem && read_certificates(trust->ca_pem, NULL) == 0)
        return vr_fail(error, VR_ERROR_INVALID, "the CA holds no PEM certificate; use the server's ca.crt");
    if (trust->fingerprint && !g_regex_match_simple("^" FINGERPRINT_PREFIX "[0-9a-f]{64}\\z",
                                                    trust->fingerprint, G_REGEX_CASELESS, 0))
        return vr_fail(error, VR_ERROR_USAGE,
                       "a CA fingerprint is \"" FINGERPRINT_PREFIX "\" and 64 hex digits");
    return true;
}

static int verify_pinned(X509_STORE_CTX *verification, void *fingerprint)
{
    STACK_OF(X509) *chain = X509_STORE_CTX_get0_untrusted(verification);
    for (int i = 0; i < sk_X509_num(chain); i++) {
        g_autofree char *offered = vr_tls_fingerprint(sk_X509_value(chain, i));
        if (g_ascii_strcasecmp(offered, fingerprint) != 0)
            continue;
        /* Anyone can send the pinned certificate along; it must also have signed the server's. */
        STACK_OF(X509) *anchors = sk_X509_new_null();
        sk_X509_push(anchors, sk_X509_value(chain, i));
        X509_STORE_CTX_set0_trusted_stack(verification, anchors);
        X509_STORE_CTX_set_flags(verification, X509_V_FLAG_PARTIAL_CHAIN);
        int verdict = X509_verify_cert(verification);
        sk_X509_free(anchors);
        return verdict > 0;
    }
    X509_STORE_CTX_set_error(verification, X509_V_ERR_CERT_REJECTED);
    return 0;
}

void vr_trust_apply(const VrTrust *trust, SSL_CTX *context)
{
    if (trust->server_name)
        X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(context), trust->server_name, 0);
    if (trust->believes_anyone)
        SSL_CTX_set_verify(context, SSL_VERIFY_NONE, NULL);
    if (trust->certificate_pem)
        use_client_certificate(trust, context);
    if (trust->fingerprint) {
        SSL_CTX_set_cert_verify_callback(context, verify_pinned, (void *)trust->fingerprint);
    } else if (trust->ca_pem) {
        X509_STORE *store = SSL_CTX_get_cert_store(context);
        read_certificates(trust->ca_pem, store);
        X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    }
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

SSL_CTX *vr_tls_client(const VrTrust *trust)
{
    SSL_CTX *context = new_context(TLS_client_method());
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    if (!trust->ca_pem && !trust->fingerprint)
        SSL_CTX_set_default_verify_paths(context);
    vr_trust_apply(trust, context);
    return context;
}

SSL_CTX *vr_tls_server_new(void)
{
    SSL_CTX *context = new_context(TLS_server_method());
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

SSL_CTX *vr_tls_server_from_files(const char *certificate_path, const char *key_path, GError **error)
{
    g_autoptr(SSL_CTX) context = vr_tls_server_new();
    g_autofree char *chain = vr_credential_read(certificate_path, error);
    if (!chain)
        return NULL;
    if (!use_chain(context, chain)) {
        vr_fail(error, VR_ERROR_INVALID, "cannot use %s as a PEM certificate: %s", certificate_path,
                vr_tls_last_error());
        return NULL;
    }
    char *key = vr_credential_read(key_path, error);
    if (!key)
        return NULL;
    bool usable = use_key(context, key);
    vr_secret_free(key);
    if (usable)
        return g_steal_pointer(&context);
    vr_fail(error, VR_ERROR_INVALID, "cannot use %s as the unencrypted PEM key of %s: %s", key_path,
            certificate_path, vr_tls_last_error());
    return NULL;
}

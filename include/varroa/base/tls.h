/* tls.h: TLS contexts for both ends. A fingerprint is "sha256:" and 64 hex digits over a
 * certificate's DER form. */
#pragma once

#include <openssl/ssl.h>

#include "varroa/base/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free_all)

/* Whom a client believes. With neither field, the system's authorities. */
typedef struct {
    const char *ca_pem;
    /* The server's certificate, or the authority in its chain that signed it. A pinned server is
     * accepted under any host name, so it can be reached through NAT. */
    const char *fingerprint;
    /* What the client shows of itself, if the server asks. */
    const char *certificate_pem, *key_pem;
    const char *server_name; /* what the server's certificate names, if not the host that is dialled */
    bool believes_anyone;
} VrTrust;

bool vr_trust_check(const VrTrust *trust, GError **error);
/* @trust's strings must outlive @context. */
void vr_trust_apply(const VrTrust *trust, SSL_CTX *context);
SSL_CTX *vr_tls_client(const VrTrust *trust);

SSL_CTX *vr_tls_server_from_files(const char *certificate_path, const char *key_path, GError **error);
/* A context with no certificate yet. */
SSL_CTX *vr_tls_server_new(void);

char *vr_tls_fingerprint(const X509 *certificate);
/* Its public key as curl's --pinnedpubkey takes it. */
char *vr_tls_key_pin(const X509 *certificate);
/* The text of OpenSSL's latest error on this thread, clearing its queue. */
const char *vr_tls_last_error(void);

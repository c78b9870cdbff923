/* authority.h: the certificate authority that a server generates when it is given no certificate. */
#pragma once

#include "varroa/base/tls.h"

typedef struct {
    X509 *certificate;
    EVP_PKEY *key;
} VrKeyPair;

void vr_key_pair_clear(VrKeyPair *pair);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrKeyPair, vr_key_pair_clear)

/* In memory only: a new authority, and a server's new key and certificate for the NULL-terminated @hosts. */
VrKeyPair vr_key_pair_for_authority(void);
VrKeyPair vr_key_pair_for_server(const VrKeyPair *authority, const char *const *hosts);

typedef struct VrAuthority VrAuthority;

/* Loads or creates ca.crt, ca.key and server.key in @directory, which it does not read again. */
VrAuthority *vr_authority_open(const char *directory, GError **error);
void vr_authority_free(VrAuthority *authority); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrAuthority, vr_authority_free)

X509 *vr_authority_certificate(const VrAuthority *authority); /* borrowed */
/* A server context with a fresh certificate, always of the same key, for the NULL-terminated host @names and
 * this machine's own names and addresses. The caller owns it. */
SSL_CTX *vr_authority_issue(const VrAuthority *authority, const char *const *names, int64_t now_ms,
                            GError **error);

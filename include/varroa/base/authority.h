/* authority.h: the certificate authority that a server generates when it is given no certificate. */
#pragma once

#include "varroa/base/tls.h"

/* Loads or creates ca.crt, ca.key and server.key in @directory, and returns a server context with a fresh
 * certificate for the NULL-terminated host @names and this machine's own names and addresses.
 * The caller owns the context and the authority's @fingerprint. */
SSL_CTX *vr_authority_serve(const char *directory, const char *const *names, char **fingerprint,
                            GError **error);

/* identity.h: the certificate that a server shows, which may change while it runs. Open connections keep the
 * one that they began with. One thread at a time may call these, while handshakes go on in any. */
#pragma once

#include "varroa/base/clock.h"
#include "varroa/base/tls.h"

typedef struct VrIdentity VrIdentity;

/* From here on, a certificate's end is worth a warning. */
#define VR_CERTIFICATE_WARNING_MS (14 * VR_DAY)

VrIdentity *vr_identity_from_files(const char *certificate_path, const char *key_path, GError **error);
/* Issued by the authority in @directory, for the NULL-terminated host @names and this machine's own. */
VrIdentity *vr_identity_generate(const char *directory, const char *const *names, GError **error);
void vr_identity_free(VrIdentity *identity); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrIdentity, vr_identity_free)

/* A server context that always shows the latest certificate. The caller owns it, and must start no handshake
 * once @identity is freed. */
SSL_CTX *vr_identity_context(VrIdentity *identity);
/* Takes up changed files, or renews a generated certificate that is a day old, and says whether it did. What
 * cannot be used is logged, and the certificate in hand stays. Blocks on the files. */
bool vr_identity_review(VrIdentity *identity, int64_t now_ms);

/* Of the generated authority, or else of the given certificate. Caller frees both. */
char *vr_identity_fingerprint(const VrIdentity *identity);
char *vr_identity_key_pin(const VrIdentity *identity);

/* Fails unless @certificate is valid at @now_ms. The message is a clause, such as "expired at ...". */
bool vr_certificate_check_dates(const X509 *certificate, int64_t now_ms, GError **error);
int64_t vr_certificate_end_ms(const X509 *certificate);

/* oidc_claims.h: what an OpenID provider's claims must say, and whom they describe. No I/O. */
#pragma once

#include "exchange.h"

typedef struct {
    const char *issuer, *client_id;
    const char *nonce; /* NULL for a refreshed token, which need not repeat it */
    int64_t now;       /* wall time in ms */
} VrOidcExpectation;

/* For the @claims of an ID token whose signature is good. Fails with VR_ERROR_INVALID. */
bool vr_oidc_check_claims(const json_t *claims, const VrOidcExpectation *expected, GError **error);
/* Fills in @answer, but for its name if the user is known already. */
bool vr_oidc_read_user(const VrOidcSettings *settings, const json_t *claims, bool is_known,
                       VrSsoAnswer *answer, GError **error);

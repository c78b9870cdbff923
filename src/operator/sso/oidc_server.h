/* oidc_server.h: calls to an OpenID provider, and what it publishes. They block, and any thread may make
 * them. The caller owns each result. */
#pragma once

#include "varroa/base/json.h"

typedef struct VrOidcServer VrOidcServer;

/* Borrows @stopped: see VrFetchSpec. @ca_pem may be NULL. */
VrOidcServer *vr_oidc_server_new(const char *issuer, const char *ca_pem, const int *stopped, GError **error);
void vr_oidc_server_free(VrOidcServer *server); /* accepts NULL */

/* Its discovery document, which names the right issuer, and endpoints that are safe to use. */
json_t *vr_oidc_server_metadata(VrOidcServer *server, GError **error);
/* The claims of a @token that one of its keys has signed. */
json_t *vr_oidc_server_verify(VrOidcServer *server, const json_t *metadata, const char *token,
                              GError **error);
/* A GET, or the POST of a @form. Fails with VR_ERROR_UNAUTHORIZED only if the code or token was refused, and
 * with VR_ERROR_FORBIDDEN if it may as well be the client that was: Gitea has one answer for both. */
json_t *vr_oidc_server_call(VrOidcServer *server, const char *url, const char *authorization,
                            const char *form, GError **error);

/* The length of an issuer's @url without the slash at its end, which people add and leave out. */
size_t vr_oidc_issuer_length(const char *url);

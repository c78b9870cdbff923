/* provider.h: an identity provider, such as a directory or an OpenID Connect issuer.
 *
 * A provider only speaks its protocol, and says who somebody is. The sign-in page, the slowing of guesses,
 * the state of a redirect, users' records and sessions are not its concern.
 *
 * Its functions are called on the loop, and must not block. Their arguments last only until they return. Each
 * calls @done exactly once, on the loop, at once or later, and within a time limit of its own. It must do so
 * even after free(), when @done only releases @data. What @done is given is borrowed.
 *
 * A provider that refuses somebody fails with VR_ERROR_UNAUTHORIZED. Any other code means that it could not
 * tell. Messages are logged, so they hold no secret. */
#pragma once

#include "operator/core/core.h"

typedef struct {
    const char *subject; /* stable, and never given to another person: "sub", entryUUID or objectGUID */
    const char *name;    /* their name in Varroa; read only at their first sign-in */
    const char *full_name, *email; /* either may be NULL */
    const char *const *groups;     /* NULL-terminated, or NULL for none */
    const char *memo;              /* for confirm(), such as a refresh token; NULL keeps the last one */
    int64_t trust_ms;              /* in place of the provider's, unless it is 0 */
} VrUserIdentity;

/* Exactly one of @identity and @error is set. */
typedef void (*VrIdentityCallback)(void *data, const VrUserIdentity *identity, const GError *error);
/* @url, of at most 1,000 bytes, is where the browser goes. @memo, of at most 300 bytes, is kept secret for
 * finish_redirect(). */
typedef void (*VrRedirectCallback)(void *data, const char *url, const char *memo, const GError *error);

typedef struct VrProvider VrProvider;

/* Embed it as the first member. It has either check_password() or both functions of a redirect. */
struct VrProvider {
    const char *name;   /* a DNS label, which is in URLs and in users' records */
    const char *title;  /* as in "Sign in with TITLE" */
    int64_t confirm_ms; /* how often confirm() is asked about a user who has a session or a token */
    int64_t trust_ms;   /* how long those work while it gives no answer */

    /* Neither @name nor @password is empty. Both are UTF-8, and otherwise as they were typed. */
    void (*check_password)(VrProvider *provider, const char *name, const char *password,
                           VrIdentityCallback done, void *data);
    /* The browser must come back to @return_url, with @state in the parameter "state". */
    void (*begin_redirect)(VrProvider *provider, const char *return_url, const char *state,
                           VrRedirectCallback done, void *data);
    /* @request is that return. Its state is right, is this browser's, and has signed nobody in yet. */
    void (*finish_redirect)(VrProvider *provider, const VrRequest *request, const char *return_url,
                            const char *memo, VrIdentityCallback done, void *data);
    /* Says who @last is now. A refusal ends the user's sessions and tokens. */
    void (*confirm)(VrProvider *provider, const VrUserIdentity *last, VrIdentityCallback done, void *data);
    /* When the operator stops. */
    void (*free)(VrProvider *provider);
};

/* Takes @provider. Call it before the operator serves. */
void vr_providers_add(VrOperator *op, VrProvider *provider);

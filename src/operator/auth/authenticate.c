#include "authenticate.h"

#include <string.h>

#include "auth_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define BEARER "Bearer "

static bool refuse_token(GError **error)
{
    return vr_fail(error, VR_ERROR_UNAUTHORIZED,
                   "the token is wrong, revoked or expired; ask an admin for a new one");
}

/* @secret is a token, or the code of a sign-in link. */
static bool identify_bearer(const VrCall *call, const char *secret, VrPrincipal *principal, GError **error)
{
    const VrOperator *op = call->op;
    g_autofree char *hash = vr_sha256_hex(secret);
    const json_t *token = json_object_get(op->auth->tokens, hash) ?: vr_session_link_token(call, hash);
    if (!vr_token_make_principal(token, principal))
        return refuse_token(error);
    if (vr_is_suspended(op, hash) || vr_is_suspended(op, principal->token_hash))
        return vr_fail(error, VR_ERROR_UNAUTHORIZED, "the token is " VR_SUSPENDED);
    return true;
}

static bool identify_session(const VrCall *call, VrPrincipal *principal, GError **error)
{
    const VrOperator *op = call->op;
    const char *hash = vr_session_of_call(call, error);
    if (!hash)
        return false;
    if (!vr_token_make_principal(vr_session_token(op, hash), principal))
        return refuse_token(error);
    principal->session_hash = g_strdup(hash);
    if (vr_is_suspended(op, hash) || vr_is_suspended(op, principal->token_hash))
        return vr_fail(error, VR_ERROR_UNAUTHORIZED, "the session is " VR_SUSPENDED);
    return true;
}

static bool identify(const VrCall *call, VrPrincipal *principal, GError **error)
{
    const char *header = vr_request_header(call->request, "authorization") ?: "";
    if (g_ascii_strncasecmp(header, BEARER, strlen(BEARER)) == 0)
        return identify_bearer(call, header + strlen(BEARER), principal, error);
    return identify_session(call, principal, error);
}

bool vr_call_authenticate(VrCall *call, GError **error)
{
    /* So that a reset works at once on a running server, whose database no other process may write. */
    vr_tokens_take_reset(call->op);
    VrPrincipal principal = {0};
    if (!identify(call, &principal, error)) {
        vr_principal_clear(&principal);
        return false;
    }
    vr_principal_clear(&call->principal);
    call->principal = principal;
    return true;
}

bool vr_call_authenticate_as(VrCall *call, const char *subject)
{
    const json_t *token = vr_token_with_id(call->op, subject);
    if (vr_is_suspended(call->op, vr_json_str(token, "hash")))
        return false;
    return vr_token_make_principal(token, &call->principal);
}

bool vr_principal_is_valid(const VrOperator *op, const VrPrincipal *principal)
{
    if (!principal->token_hash || !json_object_get(op->auth->tokens, principal->token_hash))
        return false;
    if (principal->session_hash && !vr_session_token(op, principal->session_hash))
        return false;
    return principal->expires_at > vr_wall_ms();
}

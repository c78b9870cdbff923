#pragma once

#include "auth.h"
#include "operator/core/core.h"

struct VrAuth {
    json_t *tokens; /* records, by the hash of their token */
    char *reset_path;
    void (*on_logins_exposed)(VrOperator *op);
    char *token_fault;  /* given_tokens.c */
    json_t *sessions;   /* and links, by the hash of their secret */
    json_t *suspension; /* NULL unless a restore is still to be confirmed */
};

/* tokens.c. A token's record is borrowed, and never leaves this folder. */
const json_t *vr_token_with_id(const VrOperator *op, const char *id);
/* Replaces @principal, unless @record is NULL or has expired. */
bool vr_token_make_principal(const json_t *record, VrPrincipal *principal);
/* Admits the admin.token that vr_operator_reset_admin_token() has left, if there is one. */
void vr_tokens_take_reset(VrOperator *op);
/* Whether it is from --token-dir. */
bool vr_token_is_given(const json_t *record);
/* Makes @records, which are keyed by the hash of their token, the only such ones. */
void vr_tokens_replace_given(VrOperator *op, json_t *records);

/* sessions.c */
/* The hash of the session in the cookies of @call, if the call may use it. Borrowed. */
const char *vr_session_of_call(const VrCall *call, GError **error);
/* The record of the token behind the session with this @hash, or NULL if either has ended. */
const json_t *vr_session_token(const VrOperator *op, const char *hash);
/* The same for a link, and only if @call is a sign-in. */
const json_t *vr_session_link_token(const VrCall *call, const char *hash);

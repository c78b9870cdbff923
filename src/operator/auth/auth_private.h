#pragma once

#include "auth.h"
#include "guessing.h"
#include "operator/core/core.h"
#include "user.h"

struct VrAuth {
    json_t *tokens; /* records, by the hash of their token */
    char *reset_path;
    void (*on_logins_exposed)(VrOperator *op);
    char *token_fault;  /* given_tokens.c */
    json_t *sessions;   /* and links, by the hash of their secret */
    json_t *suspension; /* NULL unless a restore is still to be confirmed */

    GHashTable *users;       /* by name */
    json_t *admins;          /* members.c: as a Team's spec.members */
    GHashTable *taken_names; /* members.c: whether each is a group's; NULL until it is asked for */
    GList *providers, *confirmations;
    VrTimer *confirm_timer;
    VrGuessing *guessing;
    json_t *spent_states; /* redirects.c: when each would expire */
    GHashTable *devices;  /* by code */
};

/* tokens.c. A token's record is borrowed, and never leaves this folder. */
const json_t *vr_token_with_id(const VrOperator *op, const char *id);
/* Replaces @principal, unless @record is NULL or has expired, or its user is not active. */
bool vr_token_make_principal(const VrOperator *op, const json_t *record, VrPrincipal *principal,
                             GError **error);
/* Completes @record and makes it valid. The caller owns the new token. */
char *vr_tokens_mint(VrOperator *op, json_t *record);
void vr_tokens_save(VrOperator *op, const json_t *record);
/* A new array of the stored records whose @field is @value, or of all of them for a NULL @value. */
json_t *vr_tokens_with(const VrOperator *op, const char *field, const char *value);
void vr_tokens_revoke(VrOperator *op, const json_t *records);
/* Admits the admin.token that vr_operator_reset_admin_token() has left, if there is one. */
void vr_tokens_take_reset(VrOperator *op);
/* Whether it is from --token-dir. */
bool vr_token_is_given(const json_t *record);
/* Makes @records, which are keyed by the hash of their token, the only such ones. */
void vr_tokens_replace_given(VrOperator *op, json_t *records);

/* tokens_api.c */
/* Answers @call with a new token of @user's, which lasts 90 days, or at most until @limit. */
bool vr_tokens_reply_with_login(VrCall *call, VrUser *user, const char *name, int64_t limit, GError **error);
/* Revokes the tokens that @maker made for other users and, unless @keep, for teams. The caller owns the list
 * of their service tokens, each with "revoked". */
json_t *vr_tokens_retire_maker(const VrCall *call, const VrUser *maker, bool keep);
bool vr_check_short_line(const char *text, GError **error);

/* sessions.c */
/* The hash of the session in the cookies of @call, if the call may use it. Borrowed. */
const char *vr_session_of_call(const VrCall *call, GError **error);
/* The session with this @hash, or NULL if it has ended. It has either its "token"'s hash or its "user". */
const json_t *vr_session_find(const VrOperator *op, const char *hash);
/* The same for a link, and only if @call is a sign-in. */
const json_t *vr_session_find_link(const VrCall *call, const char *hash);
/* Makes @user the caller, and sets the cookie of a new session. The caller owns its description. */
json_t *vr_session_sign_in(VrCall *call, VrUser *user);
/* Ends the user's own sessions, other than the one with the hash @spared. */
void vr_sessions_end_for(VrOperator *op, const VrUser *user, const char *spared);

/* redirects.c, devices.c */
void vr_redirects_tick(VrOperator *op);
GHashTable *vr_devices_new(void);
void vr_devices_tick(VrOperator *op);
/* Withdraws what they have approved. */
void vr_devices_forget_user(VrOperator *op, const VrUser *user);

/* sessions.h: a browser's sign-in. A session stands for one token, in a cookie, and a link is a code that
 * makes one session. Only their SHA-256 is kept, and both end with their token. */
#pragma once

#include "operator/core/core.h"

bool vr_sessions_load(VrOperator *op, GError **error);
/* Forgets those that have expired, or whose token has gone. */
void vr_sessions_tick(VrOperator *op);

/* For a call without an Authorization header: its token's record, with "session" added. Caller owns it. */
json_t *vr_session_authenticate(const VrCall *call, GError **error);
/* The record of the token behind the link with this @hash, if @call is a sign-in; else NULL. Borrowed. */
json_t *vr_session_link_token(const VrCall *call, const char *hash);
/* True also for a token's @record that did not come by a session. */
bool vr_session_is_open(const VrOperator *op, const json_t *record);

bool vr_handle_session_create(VrCall *call, GError **error);
bool vr_handle_session_get(VrCall *call, GError **error);
bool vr_handle_session_delete(VrCall *call, GError **error);
bool vr_handle_session_link(VrCall *call, GError **error);

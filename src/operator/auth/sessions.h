/* sessions.h: a browser's sign-in. A session stands for one user or one token, in a cookie, and a link is a
 * code that makes one session. Only their SHA-256 is kept, and both end with their token. */
#pragma once

#include "operator/core/core.h"

bool vr_sessions_load(VrOperator *op, GError **error);
/* Forgets those that have expired, or whose token has gone. */
void vr_sessions_tick(VrOperator *op);

extern const VrRoute vr_session_routes[];

/* shares.h: keeps one team's flood from the others. Each team has a share of the operator, as have the server
 * admins and the webhook role. Shares take turns, and each may hold only so many calls and unread bytes.
 * Cells, doors and the probe have none, so they never wait for a turn. */
#pragma once

#include "call.h"

typedef struct VrShares VrShares;

VrShares *vr_shares_new(VrLoop *loop, unsigned most_calls);
/* Fails the calls that still wait for their turn. */
void vr_shares_stop(VrShares *shares);
void vr_shares_free(VrShares *shares);

/* Finishes a new call with 429 if its token's share is used up. Otherwise @handler gets it in its turn, by
 * when the token may have ended. A call with no token is handled at once. */
void vr_share_submit(VrCall *call, VrHandler handler);
/* For call.c, once the call is over. This and the rest accept a NULL @share. */
void vr_share_leave(VrShare *share);

/* Takes @bytes, and returns the same bytes, which count against the share until they are released. */
GBytes *vr_share_charge(VrShare *share, GBytes *bytes);
bool vr_share_is_overdrawn(const VrShare *share);
/* Whether it has so many calls that each should buffer little. */
bool vr_share_is_crowded(const VrShare *share);

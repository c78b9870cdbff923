/* takeover.h: an agent that arrives while its node has a link is either the same machine, back before the old
 * link was seen to die, or a second machine with a copy of the token. The old link is pinged to tell which: a
 * live one keeps its place, so that two machines never evict each other in turn. */
#pragma once

#include "runner.h"

typedef struct VrTakeover VrTakeover;

/* Fires once, from the loop, and may free the takeover. */
typedef void (*VrTakeoverCallback)(VrCellNode *node, bool old_link_is_alive);

/* The node must have an inbound link, which it may lose meanwhile. */
VrTakeover *vr_takeover_new(VrCellNode *node, VrTakeoverCallback callback);
void vr_takeover_free(VrTakeover *takeover);

/* children.h: the processes that an agent runs for one connection to its cell. */
#pragma once

#include "varroa/node/wire.h"

typedef struct VrChildren VrChildren;

/* Borrows @socket and @environment. */
VrChildren *vr_children_new(VrLoop *loop, VrWebSocket *socket, const char *const *environment);
/* Closes the children's pipes and leaves them running. Accepts NULL. */
void vr_children_free(VrChildren *children);

void vr_children_handle(VrChildren *children, const VrWireMessage *message);
/* Collects every ended child of this process, of earlier connections too. Accepts NULL. */
void vr_children_reap(VrChildren *children);

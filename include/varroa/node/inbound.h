/* inbound.h: a link to an agent that dialled in. It comes up when the agent has said hello. */
#pragma once

#include "varroa/base/stream.h"
#include "varroa/node/link.h"

/* Takes @stream, and answers its upgrade: see vr_websocket_server() for @key and @headers. An agent
 * that is silent for three heartbeats is given up. */
VrLink *vr_inbound_link_new(VrLoop *loop, VrStream *stream, const char *key, const char *headers,
                            int64_t heartbeat_ms, const VrLinkHandlers *handlers, void *data);

void vr_inbound_link_ping(VrLink *link);
/* On the monotonic clock. */
int64_t vr_inbound_link_last_heard(const VrLink *link);

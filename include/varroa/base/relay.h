/* relay.h: copies bytes both ways between two streams without looking at them. An idle relay holds
 * no buffer. It ends when either side does, after delivering what that side sent, or when a side
 * accepts nothing for two minutes. */
#pragma once

#include "varroa/base/loop.h"
#include "varroa/base/stream.h"

typedef struct VrRelay VrRelay;

/* Takes both streams. If @client_silence_ms is not 0, the relay also ends when @client has sent
 * nothing for that long. @ended must free the relay, and never fires inside this call. */
VrRelay *vr_relay_new(VrLoop *loop, VrStream *client, VrStream *server, int64_t client_silence_ms,
                      VrCallback ended, void *data);
/* Sends @bytes to the client ahead of anything from the server. Call right after vr_relay_new(). */
void vr_relay_greet(VrRelay *relay, const char *bytes);
void vr_relay_free(VrRelay *relay); /* accepts NULL */
/* Frees the relay, but hands its client stream back to the caller. */
VrStream *vr_relay_release_client(VrRelay *relay);

/* connection_limiter.h: which connections the HTTP server keeps. It all belongs to the server's thread.
 *
 * No address has a quota, since one may be a proxy or a whole fleet's NAT. Instead a connection that keeps
 * the server waiting has a deadline, and when the server is full, the address with the most of those gives
 * one up. */
#pragma once

#include "varroa/base/loop.h"

#define VR_LOCAL_PEER "local" /* a role in this process, which nothing here limits */

typedef struct VrLobby VrLobby;
typedef struct VrSeat VrSeat;

VrLobby *vr_lobby_new(VrLoop *loop, unsigned capacity);
/* Ends every seat that is waiting for its client. */
void vr_lobby_clear(VrLobby *lobby);
/* Every seat must have been freed. */
void vr_lobby_free(VrLobby *lobby);
bool vr_lobby_is_full(const VrLobby *lobby);
/* Ends one seat. False if none has waited long enough yet, so that a newcomer must wait in its turn. */
bool vr_lobby_evict(VrLobby *lobby);
/* Counts a 401 or 403, and says whether @peer has had so many that this one should be held back. */
bool vr_lobby_note_refusal(VrLobby *lobby, const char *peer);
/* Room for the large bodies of requests. What is reserved must be released. */
bool vr_lobby_reserve(VrLobby *lobby, const char *peer, size_t bytes);
void vr_lobby_release(VrLobby *lobby, const char *peer, size_t bytes);

/* NULL for VR_LOCAL_PEER, which the other functions accept. @end must close the connection and free the seat.
 */
VrSeat *vr_seat_new(VrLobby *lobby, const char *peer, VrCallback end, void *data);
/* It is the client's move, for at most @limit_ms from now. */
void vr_seat_wait(VrSeat *seat, int64_t limit_ms);
/* It is the server's move, for as long as that takes. */
void vr_seat_serve(VrSeat *seat);
void vr_seat_free(VrSeat *seat);

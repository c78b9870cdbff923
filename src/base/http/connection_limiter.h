/* connection_limiter.h: which connections the HTTP server keeps. It all belongs to the server's thread.
 *
 * No address has a quota, since one may be a proxy or a whole fleet's NAT. Instead a connection that keeps
 * the server waiting has a deadline, and when the server is full, the address with the most of those gives
 * one up. */
#pragma once

#include "varroa/base/loop.h"

#define VR_LOCAL_PEER "local" /* a role in this process, which nothing here limits */

typedef struct VrConnectionLimiter VrConnectionLimiter;
typedef struct VrConnectionSlot VrConnectionSlot;

VrConnectionLimiter *vr_limiter_new(VrLoop *loop, unsigned capacity);
/* Ends every slot that is waiting for its client. */
void vr_limiter_clear(VrConnectionLimiter *limiter);
/* Every slot must have been freed. */
void vr_limiter_free(VrConnectionLimiter *limiter);
bool vr_limiter_is_full(const VrConnectionLimiter *limiter);
/* Ends one slot. False if none has waited long enough yet, so that a newcomer must wait. */
bool vr_limiter_evict(VrConnectionLimiter *limiter);
/* Counts a 401 or 403, and says whether @peer has had so many that this one should be held back. */
bool vr_limiter_note_refusal(VrConnectionLimiter *limiter, const char *peer);
/* Room for the large bodies of requests. What is reserved must be released. */
bool vr_limiter_reserve(VrConnectionLimiter *limiter, const char *peer, size_t bytes);
void vr_limiter_release(VrConnectionLimiter *limiter, const char *peer, size_t bytes);

/* NULL for VR_LOCAL_PEER, which the other functions accept. @end must close the connection and free the slot.
 */
VrConnectionSlot *vr_connection_slot_new(VrConnectionLimiter *limiter, const char *peer, VrCallback end,
                                         void *data);
/* It is the client's move, for at most @limit_ms from now. */
void vr_connection_slot_wait(VrConnectionSlot *slot, int64_t limit_ms);
/* It is the server's move, for as long as that takes. */
void vr_connection_slot_serve(VrConnectionSlot *slot);
void vr_connection_slot_free(VrConnectionSlot *slot);

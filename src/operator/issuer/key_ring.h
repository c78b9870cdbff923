/* key_ring.h: the keys that sign builds' tokens, and when each takes over. No I/O, and times are wall times.
 *
 * A key is published before it signs, since relying parties keep the keys that they have read, and afterwards
 * until every token of its has expired. */
#pragma once

#include "varroa/base/json.h"

typedef struct {
    json_t *jwk;
    int64_t created_at, signs_from;
} VrSigningKey;

/* A GArray of VrSigningKey, in the order in which they sign. @stored may be NULL. The caller owns both. */
GArray *vr_key_ring_from_json(const json_t *stored);
json_t *vr_key_ring_to_json(const GArray *ring);

/* NULL only if the ring is empty. */
const VrSigningKey *vr_key_ring_signer(const GArray *ring, int64_t now);
/* "next", "signing" or "retired". */
const char *vr_key_ring_state(const GArray *ring, guint index, int64_t now);
/* When a key that is made now should begin to sign, or 0 if none is due. */
int64_t vr_key_ring_due(const GArray *ring, int64_t period_ms, int64_t now);
/* Steals @jwk. It takes the place of a key that has yet to sign. */
void vr_key_ring_add(GArray *ring, json_t *jwk, int64_t signs_from, int64_t now);
/* Drops the keys whose tokens have all expired, and says if there were any. */
bool vr_key_ring_prune(GArray *ring, int64_t now);

#include "key_ring.h"

#include "varroa/base/clock.h"
#include "varroa/base/members.h"
#include "varroa/model/sso.h"

#define NOTICE_MS VR_DAY
#define KEPT_MS (VR_ID_TOKEN_MAX_LIFETIME_MS + 5 * VR_MINUTE)

#define KEY(ring, index) (&g_array_index(ring, VrSigningKey, index))

static const VrMember members[] = {
    {"jwk", VR_MEMBER_JSON, offsetof(VrSigningKey, jwk)},
    {"createdAt", VR_MEMBER_NUMBER, offsetof(VrSigningKey, created_at)},
    {"signsFrom", VR_MEMBER_NUMBER, offsetof(VrSigningKey, signs_from)},
    {0},
};

static void key_clear(void *key)
{
    vr_members_clear(members, key);
}

GArray *vr_key_ring_from_json(const json_t *stored)
{
    GArray *ring = g_array_new(FALSE, TRUE, sizeof(VrSigningKey));
    const json_t *keys = json_object_get(stored, "keys");
    g_array_set_clear_func(ring, key_clear);
    g_array_set_size(ring, (guint)json_array_size(keys));
    for (guint i = 0; i < ring->len; i++)
        vr_members_decode(members, json_array_get(keys, i), KEY(ring, i));
    return ring;
}

json_t *vr_key_ring_to_json(const GArray *ring)
{
    json_t *keys = json_array();
    for (guint i = 0; i < ring->len; i++)
        json_array_append_new(keys, vr_members_encode(members, KEY(ring, i)));
    return json_pack("{so}", "keys", keys);
}

/* The oldest, if the clock was put back to before them all. */
static guint signer_index(const GArray *ring, int64_t now)
{
    guint index = 0;
    while (index + 1 < ring->len && KEY(ring, index + 1)->signs_from <= now)
        index++;
    return index;
}

const VrSigningKey *vr_key_ring_signer(const GArray *ring, int64_t now)
{
    return ring->len ? KEY(ring, signer_index(ring, now)) : NULL;
}

const char *vr_key_ring_state(const GArray *ring, guint index, int64_t now)
{
    guint signer = signer_index(ring, now);
    if (index == signer)
        return "signing";
    return index > signer ? "next" : "retired";
}

int64_t vr_key_ring_due(const GArray *ring, int64_t period_ms, int64_t now)
{
    int64_t takes_over_at = now + MIN(NOTICE_MS, period_ms / 2);
    const VrSigningKey *newest = ring->len ? KEY(ring, ring->len - 1) : NULL;
    return newest && newest->signs_from + period_ms <= takes_over_at ? takes_over_at : 0;
}

void vr_key_ring_add(GArray *ring, json_t *jwk, int64_t signs_from, int64_t now)
{
    if (ring->len)
        g_array_set_size(ring, signer_index(ring, now) + 1);
    const VrSigningKey key = {jwk, now, signs_from};
    g_array_append_val(ring, key);
}

bool vr_key_ring_prune(GArray *ring, int64_t now)
{
    guint count = signer_index(ring, now - KEPT_MS);
    if (count > 0)
        g_array_remove_range(ring, 0, count);
    return count > 0;
}

#include "varroa/model/claims.h"

#define EXCLUSIVE (-1)

/* A name maps to the number of shared claims on it, or to EXCLUSIVE. */
struct VrClaims {
    GHashTable *holders;
};

VrClaims *vr_claims_new(void)
{
    VrClaims *claims = g_new(VrClaims, 1);
    claims->holders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return claims;
}

void vr_claims_free(VrClaims *claims)
{
    if (claims)
        g_hash_table_unref(claims->holders);
    g_free(claims);
}

static void claim_clear(void *data)
{
    VrClaim *claim = data;
    g_free(claim->name);
    g_free(claim->field);
}

static GArray *claims_of(const VrKind *kind, const json_t *object)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(VrClaim));
    g_array_set_clear_func(list, claim_clear);
    if (object && kind->claim)
        kind->claim(object, list);
    return list;
}

static int holders_of(const VrClaims *claims, const VrClaim *claim)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(claims->holders, claim->name));
}

static void adjust(VrClaims *claims, const GArray *list, int change)
{
    for (guint i = 0; i < list->len; i++) {
        const VrClaim *claim = &g_array_index(list, VrClaim, i);
        int holders = claim->shared ? holders_of(claims, claim) + change : change > 0 ? EXCLUSIVE : 0;
        if (holders == 0)
            g_hash_table_remove(claims->holders, claim->name);
        else
            g_hash_table_insert(claims->holders, g_strdup(claim->name), GINT_TO_POINTER(holders));
    }
}

bool vr_claims_replace(VrClaims *claims, const VrKind *kind, const json_t *before, const json_t *after,
                       GError **error)
{
    g_autoptr(GArray) held = claims_of(kind, before);
    g_autoptr(GArray) wanted = claims_of(kind, after);
    adjust(claims, held, -1);
    for (guint i = 0; i < wanted->len; i++) {
        const VrClaim *claim = &g_array_index(wanted, VrClaim, i);
        int holders = holders_of(claims, claim);
        if (holders == EXCLUSIVE || (holders > 0 && !claim->shared)) {
            adjust(claims, held, +1);
            return vr_fail_field(error, claim->field, "the %s %s", claim->name, claim->advice);
        }
    }
    adjust(claims, wanted, +1);
    return true;
}

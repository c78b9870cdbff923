#include "operator/issuer/key_ring.h"
#include "support.h"
#include "varroa/base/clock.h"
#include "varroa/model/id_token.h"
#include "varroa/model/sso.h"

static json_t *claims_for(const char *pipeline, const char *ref, bool is_protected, const char *fork,
                          GError **error)
{
    json_auto_t *repositories =
        json_pack("[{ss ss ss}]", "url", "https://git.example/a", "ref", ref, "commit", "c0");
    json_auto_t *change = fork ? json_pack("{ss}", "fork", fork) : NULL;
    const VrRunSpec spec = {.repositories = repositories, .trigger.change = change};
    const VrRunStatus status = {
        .id = "r1", .tenant = "pay", .pipeline = (char *)pipeline, .repositories = repositories};
    return vr_id_token_claims(&spec, &status, is_protected, "vault", error);
}

Test(id_tokens, no_ref_can_shape_another_subject)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GHashTable) refs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (int i = 0; i < 3000; i++) {
        g_autofree char *name = compose(
            random, LIST("main", "protected", ":", "%3A", "branch", "refs/heads/", "/", "?", " ", "é"), 1, 4,
            "");
        g_autofree char *ref =
            g_strconcat(pick(random, LIST("refs/heads/", "refs/tags/", "refs/")), name, NULL);
        json_auto_t *claims = claims_for("protected", ref, false, NULL, NULL);
        const char *subject = vr_json_text(claims, "sub"), *earlier = g_hash_table_lookup(refs, subject);
        cr_assert(
            g_regex_match_simple("^pipeline:pay:protected:(branch|tag|ref):[-\\w/%.~]+$", subject, 0, 0),
            "%s", subject);
        cr_assert_eq(strstr(subject, ":branch:") != NULL, g_str_has_prefix(ref, "refs/heads/"));
        cr_assert_str_eq(earlier ?: ref, ref);
        g_hash_table_replace(refs, g_strdup(subject), g_strdup(ref));
    }
}

Test(id_tokens, a_pull_request_is_no_branch_and_a_forks_gets_none)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *own = claims_for("app", "refs/pull/7/head", false, NULL, NULL);
    json_auto_t *script = claims_for(NULL, "refs/heads/main", true, NULL, NULL);
    cr_assert_str_eq(vr_json_text(own, "sub"), "pipeline:pay:app:pull_request:PR-7");
    cr_assert_str_eq(vr_json_text(script, "sub"), "script:pay");
    cr_assert(json_is_false(json_object_get(script, "protected")));
    cr_assert_null(claims_for("app", "refs/pull/7/head", false, "eve/app", &error));
    cr_assert(strstr(error->message, "fork"));
}

static bool is_published(const GArray *ring, int64_t id)
{
    for (guint i = 0; i < ring->len; i++) {
        if (json_integer_value(g_array_index(ring, VrSigningKey, i).jwk) == id)
            return true;
    }
    return false;
}

/* A key here is the time at which it was made. */
Test(id_tokens, a_key_is_published_before_it_signs_and_until_its_tokens_end)
{
    enum {
        HOURS = 24 * 100,
        LIFETIME_HOURS = VR_ID_TOKEN_MAX_LIFETIME_MS / VR_HOUR
    };
    static int64_t signers[HOURS];
    g_autoptr(GArray) ring = vr_key_ring_from_json(NULL);
    cr_assert_eq(vr_key_ring_due(ring, 30 * VR_DAY, VR_DAY), 0);
    vr_key_ring_add(ring, json_integer(0), 0, 0);
    unsigned changes = 0;
    for (int hour = 1; hour < HOURS; hour++) {
        int64_t now = hour * VR_HOUR, due = vr_key_ring_due(ring, 30 * VR_DAY, now);
        vr_key_ring_prune(ring, now);
        if (due)
            vr_key_ring_add(ring, json_integer(now), due, now);
        json_auto_t *stored = vr_key_ring_to_json(ring);
        g_array_unref(ring);
        ring = vr_key_ring_from_json(stored);

        signers[hour] = json_integer_value(vr_key_ring_signer(ring, now)->jwk);
        changes += signers[hour] != signers[hour - 1];
        cr_assert(signers[hour] == 0 || now - signers[hour] >= VR_DAY);
        cr_assert(is_published(ring, signers[MAX(hour - LIFETIME_HOURS, 0)]));
        cr_assert_leq(ring->len, 2);
    }
    cr_assert_eq(changes, 3);
    cr_assert_eq(ring->len, 1);
}

Test(id_tokens, a_rotation_on_demand_replaces_the_next_key)
{
    g_autoptr(GArray) ring = vr_key_ring_from_json(NULL);
    vr_key_ring_add(ring, json_integer(1), 10, 10);
    vr_key_ring_add(ring, json_integer(2), 90, 20);
    cr_assert_str_eq(vr_key_ring_state(ring, 1, 30), "next");
    vr_key_ring_add(ring, json_integer(3), 30, 30);
    cr_assert(is_published(ring, 1) && !is_published(ring, 2));
    cr_assert_eq(json_integer_value(vr_key_ring_signer(ring, 100)->jwk), 3);
}

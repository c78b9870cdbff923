#include "support.h"
#include "varroa/base/text.h"
#include "varroa/model/claims.h"
#include "varroa/model/fence.h"
#include "varroa/model/names.h"
#include "varroa/model/runner.h"

Test(fence, a_node_needs_exactly_its_teams_reserved_label)
{
    cr_assert(vr_fence_allows("a", false, LIST("a-runner", "varroa-tenant-a", "a-varroa-tenant-b")));
    cr_assert_not(vr_fence_allows("a", false, LIST("a-runner")));
    cr_assert_not(vr_fence_allows("a", false, LIST("varroa-tenant-ab")));
    cr_assert_not(vr_fence_allows("a", false, LIST("varroa-tenant-b", "varroa-tenant-a")));
    cr_assert_not(vr_fence_allows("a", false, LIST("Varroa-Tenant-b", "varroa-tenant-a")));
    cr_assert_not(vr_fence_allows("a", false, LIST("varroa-tenant-a", "x varroa-tenant-b")));
    cr_assert_not(vr_fence_allows("a", false, LIST("VARROA-TENANT-a")));
    cr_assert_not(vr_fence_allows("", false, LIST("varroa-tenant-")));
}

/* Names made from the pieces of the reserved label, so that they nearly spell it, and each other. */
static json_t *hostile_runner(GRand *random)
{
    const char *const *pieces = LIST("varroa", "tenant", "a", "b", "runner");
    g_autofree char *team = compose(random, pieces, 1, 3, "-");
    g_autofree char *name = compose(random, pieces, 1, 3, "-");
    json_t *labels = json_array();
    for (int left = g_rand_int_range(random, 0, 3); left > 0; left--) {
        g_autofree char *label =
            compose(random, LIST("varroa", "tenant", "Tenant", "a", "b", "x varroa", "x\tvarroa"), 1, 4, "-");
        json_array_append_new(labels, json_string(label));
    }
    return json_pack("{s{ss} s{ss ss ss so}}", "metadata", "name", name, "spec", "team", team, "launcher",
                     "inbound", "remoteFS", "/w", "labels", labels);
}

/* As a Jenkins controller would see the node: split on white space, and answering to its own name. */
static GStrv words_of(const json_t *runner)
{
    g_auto(GStrv) labels =
        vr_render_labels(vr_json_text(runner, "spec.team"), vr_json_at(runner, "spec.labels"));
    g_autofree char *joined = g_strjoinv(" ", labels);
    g_autofree char *node = vr_runner_node_name(runner);
    g_autofree char *line = g_strconcat(node, " ", joined, NULL);
    return g_strsplit_set(line, " \t", -1);
}

static void expect_apart(const json_t *runner, const json_t *other)
{
    const char *team = vr_json_text(runner, "spec.team"), *other_team = vr_json_text(other, "spec.team");
    g_auto(GStrv) words = words_of(runner);
    g_autofree char *other_node = vr_runner_node_name(other);
    g_autofree char *implicit = vr_render_name(team, "runner");
    cr_assert_eq(vr_fence_allows(other_team, false, (const char *const *)words),
                 vr_str_equal(team, other_team), "%s for %s", words[0], other_team);
    if (runner == other)
        return;
    cr_assert_str_neq(words[0], other_node);
    cr_assert(vr_str_equal(implicit, other_node) || !g_strv_contains((const char *const *)words, other_node),
              "%s answers to %s", words[0], other_node);
}

Test(fence, no_admitted_names_forge_the_label_or_collide)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    unsigned refused_alone = 0, refused_together = 0;
    for (int round = 0; round < 30; round++) {
        g_autoptr(VrClaims) claims = vr_claims_new();
        json_auto_t *fleet = json_array();
        for (int attempt = 0; attempt < 120; attempt++) {
            json_auto_t *input = hostile_runner(random);
            json_auto_t *runner = vr_kind_admit(&vr_kind_runner, input, NULL, NULL);
            bool fits = runner && vr_claims_replace(claims, &vr_kind_runner, NULL, runner, NULL);
            refused_alone += !runner;
            refused_together += runner && !fits;
            if (fits)
                json_array_append(fleet, runner);
            if (fits && attempt % 7 == 0) {
                cr_assert(vr_claims_replace(claims, &vr_kind_runner, json_array_get(fleet, 0), NULL, NULL));
                json_array_remove(fleet, 0);
            }
        }
        size_t count = json_array_size(fleet);
        cr_assert_gt(count, 20);
        for (size_t pair = 0; pair < count * count; pair++)
            expect_apart(json_array_get(fleet, pair / count), json_array_get(fleet, pair % count));
    }
    cr_assert(refused_alone > 100 && refused_together > 20, "the generator must reach both kinds of refusal");
}

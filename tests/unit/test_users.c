#include <criterion/criterion.h>

#include "fakes/fake_clock.h"
#include "fakes/fake_operator.h"
#include "operator/auth/auth_private.h"
#include "operator/auth/passwords.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/membership.h"

Test(users, a_name_has_one_spelling)
{
    static const char *const same[][2] = {
        {" Pat\t", "pat"}, {"\uff30at", "pat"}, {"JOSE\u0301", "jos\u00e9"}};
    for (size_t i = 0; i < G_N_ELEMENTS(same); i++) {
        g_autofree char *folded = vr_user_name_fold(same[i][0]);
        cr_expect_str_eq(folded, same[i][1]);
        cr_expect(vr_check_user_name(folded, NULL));
    }
    for (const char *const *name =
             (const char *[]){"", "-a", "a b", "a (token)", "a/b", "a:b", "a\u200b", "\xff", NULL};
         *name; name++)
        cr_expect_not(vr_check_user_name(*name, NULL), "%s", *name);
}

Test(users, a_password_is_hashed_as_rfc_7914_has_it)
{
    const char *published = "scrypt$10$8$16$NaCl$/bq+HJ00cgB4VucZDQHp/nxq18vII3gw53N2Y0s3MWI=";
    g_autofree char *right = vr_password_hash("password", published),
                    *wrong = vr_password_hash("Password", published);
    cr_expect_str_eq(right, published);
    cr_expect_str_neq(wrong, published);
    cr_expect_null(vr_password_hash("password", "scrypt$40$8$1$a$b"));
}

Test(users, guesses_are_slowed_only_for_their_source_and_name)
{
    VrGuessing *guessing = vr_guessing_new();
    unsigned checked = 0;
    for (int64_t now = 0; now < VR_HOUR; now += 100)
        checked += vr_guessing_take_turn(guessing, "stranger", "pat", now) <= VR_LONGEST_GUESS_WAIT_MS;
    cr_expect(checked >= VR_HOUR / VR_LONGEST_GUESS_GAP_MS &&
              checked < VR_HOUR / VR_LONGEST_GUESS_GAP_MS + 20);
    cr_expect_eq(vr_guessing_take_turn(guessing, "home", "pat", VR_HOUR), 0);
    cr_expect_eq(vr_guessing_take_turn(guessing, "stranger", "sam", VR_HOUR), 0);
    cr_expect_eq(vr_guessing_take_turn(guessing, "stranger", "pat", VR_HOUR + VR_MINUTE), 0);
    cr_expect_eq(vr_guessing_take_turn(guessing, "stranger", "pat", VR_HOUR + VR_MINUTE),
                 VR_LONGEST_GUESS_GAP_MS);
    vr_guessing_forgive(guessing, "stranger", "pat");
    cr_expect_eq(vr_guessing_take_turn(guessing, "stranger", "pat", VR_HOUR + VR_MINUTE), 0);
    vr_guessing_unref(guessing);
}

typedef struct {
    VrProvider base;
    const char *const *groups;
    GError *fault;
} Directory;

static void confirm(VrProvider *provider, const VrUserIdentity *last, VrIdentityCallback done, void *data)
{
    const Directory *directory = (Directory *)provider;
    cr_assert_str_eq(last->memo, "memo");
    VrUserIdentity now = {.subject = last->subject, .groups = directory->groups};
    done(data, directory->fault ? NULL : &now, directory->fault);
}

static void forget_fault(VrProvider *provider)
{
    g_clear_error(&((Directory *)provider)->fault);
}

static Directory directory_named(const char *name)
{
    return (Directory){{name, name, VR_MINUTE, 10 * VR_MINUTE, .confirm = confirm, .free = forget_fault}};
}

Test(users, a_provider_cannot_take_over_a_name)
{
    VrOperator *op = fake_operator_new();
    Directory one = directory_named("one"), two = directory_named("two");
    cr_assert(vr_user_add(op, "local", NULL));
    const VrUser *pat = vr_provider_admit(op, &one.base, &(VrUserIdentity){"1", "Pat"}, NULL);
    cr_assert_str_eq(pat->name, "pat");
    cr_expect_null(vr_provider_admit(op, &one.base, &(VrUserIdentity){"2", "pat"}, NULL));
    cr_expect_null(vr_provider_admit(op, &two.base, &(VrUserIdentity){"1", "pat"}, NULL));
    cr_expect_null(vr_provider_admit(op, &one.base, &(VrUserIdentity){"3", "LOCAL"}, NULL));
    cr_expect_null(vr_provider_admit(op, &one.base, &(VrUserIdentity){"", "new"}, NULL));
    cr_expect_eq(vr_provider_admit(op, &one.base, &(VrUserIdentity){"1", "local"}, NULL), pat);
    cr_expect_str_eq(pat->name, "pat");
    fake_operator_free(op);
}

/* Its role in payments, or "refused". */
static const char *role_of(VrOperator *op, const char *token_id)
{
    VrCall call = {.op = op};
    bool is_known = vr_call_authenticate_as(&call, token_id);
    VrAccessRole role = vr_principal_role_in(&call.principal, "payments");
    vr_principal_clear(&call.principal);
    return is_known ? vr_access_role_name(role) : "refused";
}

Test(users, a_providers_removal_takes_effect_in_time)
{
    VrOperator *op = fake_operator_new();
    Directory directory = directory_named("ldap");
    vr_providers_add(op, &directory.base);
    fake_operator_apply(
        op, &vr_kind_team, "payments",
        "{'members': [{'group': 'leads', 'role': 'admin'}, {'user': 'pat', 'role': 'viewer'}]}");
    VrUserIdentity pat = {"1", "pat", .groups = (const char *[]){"leads", NULL}, .memo = "memo"};
    cr_assert(vr_provider_admit(op, &directory.base, &pat, NULL));
    json_auto_t *token = fake_json("{'role': 'user', 'user': 'pat'}");
    g_free(vr_tokens_mint(op, token));
    const char *id = vr_json_text(token, "id");
    cr_expect_str_eq(role_of(op, id), "admin");
    fake_clock_advance(op->loop, VR_MINUTE + VR_SECOND);
    cr_expect_str_eq(role_of(op, id), "viewer");

    vr_fail(&directory.fault, VR_ERROR_UNAVAILABLE, "down");
    fake_clock_advance(op->loop, 9 * VR_MINUTE);
    cr_expect_str_eq(role_of(op, id), "viewer");
    fake_clock_advance(op->loop, VR_MINUTE);
    cr_expect_str_eq(role_of(op, id), "refused");
    g_clear_error(&directory.fault);
    fake_clock_advance(op->loop, VR_MINUTE);
    cr_expect_str_eq(role_of(op, id), "viewer");

    vr_fail(&directory.fault, VR_ERROR_UNAUTHORIZED, "gone");
    fake_clock_advance(op->loop, VR_MINUTE + VR_SECOND);
    cr_assert(vr_provider_admit(op, &directory.base, &pat, NULL));
    cr_expect_str_eq(role_of(op, id), "refused");
    fake_operator_free(op);
}

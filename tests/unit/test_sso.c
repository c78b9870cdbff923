#include "operator/sso/ldap_session.h"
#include "operator/sso/oidc_claims.h"
#include "support.h"
#include "varroa/base/jwt.h"
#include "varroa/base/text.h"

static bool verifies(const char *token, const json_t *key, const char *change)
{
    json_auto_t *keys = json_pack("[{} i o]", 1, vr_jwk_public(key));
    json_object_update_new(json_array_get(keys, 2), json_of(change));
    json_auto_t *claims = vr_jwt_verify(token, keys, NULL);
    return vr_str_equal(vr_json_str(claims, "sub"), "a");
}

Test(sso, a_token_verifies_only_whole_and_with_its_own_key)
{
    json_auto_t *key = vr_jwk_generate();
    json_auto_t *claims = json_of("{'sub': 'a'}");
    g_autofree char *token = vr_jwt_sign(key, claims);
    cr_assert(verifies(token, key, "{}"));
    cr_assert(verifies(token, key, "{'e': 'AQAB=='}"));
    for (const char *const *change =
             LIST("{'use': 'enc'}", "{'alg': 'PS256'}", "{'kid': 'b'}", "{'kty': 'oct'}", "{'n': 'AQAB'}",
                  "{'n': ''}", "{'n': 'A='}", "{'e': 'AQ=B'}", "{'e': null}");
         *change; change++)
        cr_assert_not(verifies(token, key, *change), "%s", *change);
    /* The last character has bits to spare. */
    for (size_t i = 0; i + 1 < strlen(token); i++) {
        g_autofree char *cut = g_strndup(token, i), *changed = g_strdup(token);
        changed[i] = changed[i] == 'A' ? 'w' : 'A';
        cr_assert_not(verifies(cut, key, "{}") || verifies(changed, key, "{}"), "at %zu", i);
    }
}

Test(sso, the_pkce_challenge_is_rfc_7636s)
{
    g_autofree char *challenge = vr_sha256_base64url("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk");
    cr_assert_str_eq(challenge, "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM");
}

Test(sso, each_claim_of_an_id_token_is_checked)
{
    static const char *const cases[][2] = {
        {"{}", NULL},
        {"{'aud': ['me']}", NULL},
        {"{'aud': ['me', 'you'], 'azp': 'me'}", NULL},
        {"{'exp': 941.5, 'iat': 1060, 'nbf': 1060}", NULL},
        {"{'iss': 'https://id/'}", "issuer"},
        {"{'iss': null}", "issuer"},
        {"{'aud': 'you', 'azp': 'me'}", "audience"},
        {"{'aud': ['me', 'you']}", "audience"},
        {"{'aud': []}", "audience"},
        {"{'azp': 'you'}", "audience"},
        {"{'exp': 940}", "expired"},
        {"{'exp': '2000'}", "expired"},
        {"{'iat': 1061}", "not valid yet"},
        {"{'iat': null}", "not valid yet"},
        {"{'nbf': 1061}", "not valid yet"},
        {"{'nonce': null}", "nonce"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *claims =
            json_of("{'iss': 'https://id', 'aud': 'me', 'iat': 1000, 'exp': 2000, 'nonce': 'n'}");
        json_object_update_new(claims, json_of(cases[i][0]));
        g_autoptr(GError) error = NULL;
        bool passes =
            vr_oidc_check_claims(claims, &(VrOidcExpectation){"https://id", "me", "n", 1000000}, &error);
        cr_assert(cases[i][1] ? !passes && strstr(error->message, cases[i][1]) : passes, "%s", cases[i][0]);
    }
}

Test(sso, a_user_is_read_from_the_claims)
{
    static const char *const cases[][3] = {
        {"groups", "{'groups': ['a', '', 'b c']}", "https://first 1: a,b c"},
        {"groups", "{'groups': 'a', 'email_verified': 'true'}", "https://first 1: a"},
        {"groups", "{'groups': null}", "https://first 1: "},
        {"realm.roles", "{'realm': {'roles': ['a']}}", "https://first 1: a"},
        {"https://a.example/g", "{'https://a.example/g': ['a']}", "https://first 1: a"},
        {"groups", "{'groups': [1]}", "not a list of names"},
        {"groups", "{'_claim_names': {'groups': 'src1'}}", "too many"},
        {"groups", "{'email_verified': false}", "not verified"},
        {"groups", "{'email': null}", "--oidc-name-claim"},
        {"groups", "{'sub': ''}", "no subject"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const VrOidcSettings settings = {.issuer = "https://id",
                                         .former_issuer = "https://first/",
                                         .name_claim = "email",
                                         .groups_claim = cases[i][0]};
        json_auto_t *claims = json_of("{'sub': '1', 'email': 'a@b'}");
        json_object_update_new(claims, json_of(cases[i][1]));
        g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(g_free);
        g_autoptr(GError) error = NULL;
        VrSsoAnswer answer = {.groups = groups};
        vr_oidc_read_user(&settings, claims, false, &answer, &error);
        g_ptr_array_add(groups, NULL);
        g_autofree char *subject = answer.subject, *joined = g_strjoinv(",", (char **)groups->pdata);
        g_autofree char *read = g_strconcat(subject ?: "", ": ", joined, NULL);
        cr_assert(error ? strstr(error->message, cases[i][2]) != NULL : vr_str_equal(read, cases[i][2]), "%s",
                  read);
        g_free(answer.name);
        g_free(answer.email);
    }
}

Test(sso, text_in_a_filter_stays_a_value)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 500; i++) {
        g_autofree char *text =
            compose(random, LIST("a", "*", "(", ")", "\\", "2a", "=", "|", "é", "\xff"), 1, 6, "");
        g_autofree char *escaped = vr_ldap_escape(text, strlen(text) + i % 2);
        cr_assert(g_regex_match_simple("^([a2=|]|\\\\[0-9A-Fa-f]{2})+$", escaped, 0, 0), "%s", escaped);
    }
}

/* It has no session to send that on. */
Test(sso, an_empty_password_is_never_sent)
{
    g_autoptr(GError) error = NULL;
    cr_assert_not(vr_ldap_bind(NULL, "cn=a", "", &error));
    cr_assert_eq(error->code, VR_ERROR_UNAUTHORIZED);
}

#include "oidc_claims.h"

#include "oidc_server.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"

#define SKEW_SECONDS 60
#define MAX_SUBJECT_BYTES 255

/* Among several audiences, the token must have been issued to this client. */
static bool is_for(const json_t *claims, const char *client_id)
{
    const json_t *audience = json_object_get(claims, "aud");
    if (!vr_str_equal(json_string_value(audience), client_id) && !vr_json_contains(audience, client_id))
        return false;
    return vr_str_equal(vr_json_str(claims, "azp"), client_id) ||
           (!json_object_get(claims, "azp") && json_array_size(audience) <= 1);
}

static const char *fault_of(const json_t *claims, const VrOidcExpectation *expected)
{
    double now = (double)expected->now / 1000;
    const json_t *issued = json_object_get(claims, "iat");
    if (!vr_str_equal(vr_json_str(claims, "iss"), expected->issuer))
        return "is from another issuer than --oidc-issuer";
    if (!is_for(claims, expected->client_id))
        return "has another audience than --oidc-client-id";
    if (json_number_value(json_object_get(claims, "exp")) + SKEW_SECONDS <= now)
        return "has expired; check the clocks of both servers";
    if (!json_is_number(issued) || json_number_value(issued) - SKEW_SECONDS > now ||
        json_number_value(json_object_get(claims, "nbf")) - SKEW_SECONDS > now)
        return "is not valid yet; check the clocks of both servers";
    if (expected->nonce && !vr_secret_equal(vr_json_str(claims, "nonce"), expected->nonce))
        return "has the nonce of another sign-in; sign in again";
    return NULL;
}

bool vr_oidc_check_claims(const json_t *claims, const VrOidcExpectation *expected, GError **error)
{
    const char *fault = fault_of(claims, expected);
    return !fault || vr_fail(error, VR_ERROR_INVALID, "the provider's ID token %s", fault);
}

/* A claim's own name may have dots, as a URL has. Otherwise they lead into objects. */
static const json_t *claim_named(const json_t *claims, const char *name)
{
    return json_object_get(claims, name) ?: vr_json_at(claims, name);
}

static bool read_groups(const json_t *claims, const char *name, GPtrArray *groups, GError **error)
{
    const json_t *claim = claim_named(claims, name);
    if (!claim && json_object_get(json_object_get(claims, "_claim_names"), name))
        return vr_fail(
            error, VR_ERROR_INVALID,
            "the provider left out the user's groups, as they are too many; have it give only those "
            "that are assigned to Varroa");
    bool is_list = !claim || json_is_null(claim) || json_is_array(claim);
    for (size_t i = 0; i < (is_list ? json_array_size(claim) : 1); i++) {
        const char *group = json_string_value(is_list ? json_array_get(claim, i) : claim);
        if (!group)
            return vr_fail(error, VR_ERROR_INVALID,
                           "the claim \"%s\" is not a list of names; name another with --oidc-groups-claim",
                           name);
        if (*group)
            g_ptr_array_add(groups, g_strdup(group));
    }
    return true;
}

static bool is_unverified(const json_t *claims)
{
    const json_t *verified = json_object_get(claims, "email_verified");
    return verified && !json_is_true(verified) && !vr_str_equal(json_string_value(verified), "true");
}

bool vr_oidc_read_user(const VrOidcSettings *settings, const json_t *claims, bool is_known,
                       VrSsoAnswer *answer, GError **error)
{
    const char *subject = vr_json_text(claims, "sub"), *issuer = settings->former_issuer ?: settings->issuer;
    const char *name = json_string_value(claim_named(claims, settings->name_claim));
    if (!*subject || strlen(subject) > MAX_SUBJECT_BYTES)
        return vr_fail(error, VR_ERROR_INVALID, "the provider gave no subject of at most %d bytes",
                       MAX_SUBJECT_BYTES);
    if (!is_known && (!name || !*name))
        return vr_fail(error, VR_ERROR_INVALID,
                       "the provider gave no claim \"%s\"; name another with --oidc-name-claim",
                       settings->name_claim);
    if (!is_known && vr_str_equal(settings->name_claim, "email") && is_unverified(claims))
        return vr_fail(error, VR_ERROR_INVALID,
                       "the provider has not verified this email address; do that there");

    /* Two issuers may well give one subject, such as "1", to two people. */
    answer->subject = g_strdup_printf("%.*s %s", (int)vr_oidc_issuer_length(issuer), issuer, subject);
    answer->name = g_strdup(name);
    answer->full_name = g_strdup(vr_json_str(claims, "name"));
    answer->email = g_strdup(is_unverified(claims) ? NULL : vr_json_str(claims, "email"));
    return read_groups(claims, settings->groups_claim, answer->groups, error);
}

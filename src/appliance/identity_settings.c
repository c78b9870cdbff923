#include "identity_settings.h"

#include "varroa/base/clock.h"

static const VrFlag flags[] = {VR_IDENTITY_FLAGS};

/* A flag that begins with @prefix is refused for the reason @why, unless that is NULL. */
static bool check_family(VrArgs *args, const char *prefix, const char *why, GError **error)
{
    for (const VrFlag *flag = flags; flag < flags + G_N_ELEMENTS(flags); flag++) {
        if (!g_str_has_prefix(flag->name, prefix) || !vr_args_has(args, flag->name))
            continue;
        if (why)
            return vr_fail(error, VR_ERROR_USAGE, "--%s %s", flag->name, why);
        for (const char *const *value = vr_args_all(args, flag->name); flag->value && *value; value++) {
            if (!**value || !g_utf8_validate(*value, -1, NULL))
                return vr_fail(error, VR_ERROR_USAGE, "--%s is empty, or is not UTF-8; correct or remove it",
                               flag->name);
        }
    }
    return true;
}

/* Leaves @value alone if the flag is absent. */
static bool read_span(VrArgs *args, const char *flag, int64_t least, int64_t most, int64_t *value,
                      GError **error)
{
    if (!vr_args_duration(args, flag, value, error))
        return false;
    g_autofree char *from = vr_duration_format(least), *to = vr_duration_format(most);
    return !vr_args_has(args, flag) || (*value >= least && *value <= most) ||
           vr_fail(error, VR_ERROR_USAGE, "--%s must be from %s to %s", flag, from, to);
}

static bool read_oidc(VrOidcSettings *oidc, VrArgs *args, GError **error)
{
    if (!vr_args_has(args, "oidc-issuer"))
        return check_family(args, "oidc-", "needs --oidc-issuer", error);
    *oidc = (VrOidcSettings){.issuer = vr_args_get(args, "oidc-issuer"),
                             .former_issuer = vr_args_get(args, "oidc-former-issuer"),
                             .client_id = vr_args_require(args, "oidc-client-id", error),
                             .client_secret_file = vr_args_get(args, "oidc-client-secret-file"),
                             .ca_file = vr_args_get(args, "oidc-ca-file"),
                             .title = vr_args_get(args, "oidc-title") ?: "OpenID Connect",
                             .name_claim = vr_args_get(args, "oidc-name-claim") ?: "preferred_username",
                             .groups_claim = vr_args_get(args, "oidc-groups-claim") ?: "groups",
                             .group_prefix = vr_args_get(args, "oidc-group-prefix"),
                             .scopes = vr_args_all(args, "oidc-scope"),
                             .parameters = vr_args_all(args, "oidc-parameter"),
                             .skips_userinfo = vr_args_has(args, "oidc-skip-userinfo"),
                             .unrefreshed_ms = 8 * VR_HOUR};
    return oidc->client_id &&
           read_span(args, "oidc-unrefreshed", VR_SECOND, 30 * VR_DAY, &oidc->unrefreshed_ms, error);
}

static bool read_ldap(VrLdapSettings *ldap, VrArgs *args, GError **error)
{
    static const VrLdapSettings usual = {.title = "LDAP",
                                         .user_filter = "(objectClass=person)",
                                         .name_attribute = "uid",
                                         .id_attribute = "entryUUID",
                                         .group_filter = "(objectClass=*)"},
                                windows = {.title = "Active Directory",
                                           .user_filter = "(&(objectCategory=person)(objectClass=user))",
                                           .name_attribute = "sAMAccountName",
                                           .id_attribute = "objectGUID",
                                           .group_filter = "(objectClass=group)"};
    if (!vr_args_get(args, "ldap-url"))
        return check_family(args, "ldap-", "needs --ldap-url", error);
    const VrLdapSettings *defaults = vr_args_has(args, "ldap-active-directory") ? &windows : &usual;
    *ldap = (VrLdapSettings){.urls = vr_args_all(args, "ldap-url"),
                             .ca_file = vr_args_get(args, "ldap-ca-file"),
                             .bind_dn = vr_args_get(args, "ldap-bind-dn"),
                             .bind_password_file = vr_args_get(args, "ldap-bind-password-file"),
                             .user_base = vr_args_get(args, "ldap-user-base"),
                             .user_filter = vr_args_get(args, "ldap-user-filter") ?: defaults->user_filter,
                             .name_attribute =
                                 vr_args_get(args, "ldap-name-attribute") ?: defaults->name_attribute,
                             .id_attribute = vr_args_get(args, "ldap-id-attribute") ?: defaults->id_attribute,
                             .group_base = vr_args_get(args, "ldap-group-base"),
                             .group_filter = vr_args_get(args, "ldap-group-filter") ?: defaults->group_filter,
                             .title = vr_args_get(args, "ldap-title") ?: defaults->title,
                             .group_prefix = vr_args_get(args, "ldap-group-prefix")};
    if (!ldap->bind_dn != !ldap->bind_password_file)
        return vr_fail(error, VR_ERROR_USAGE, "--ldap-bind-dn and --ldap-bind-password-file go together");
    return vr_args_require(args, "ldap-user-base", error) && vr_args_require(args, "ldap-group-base", error);
}

static bool read_sso(VrSsoSettings *sso, VrArgs *args, GError **error)
{
    if (!read_oidc(&sso->oidc, args, error) || !read_ldap(&sso->ldap, args, error))
        return false;
    if (!sso->oidc.issuer && !sso->ldap.urls)
        return check_family(args, "sso-", "needs --oidc-issuer or --ldap-url", error);
    sso->allowed_groups = vr_args_all(args, "sso-allowed-group");
    sso->recheck_ms = 5 * VR_MINUTE;
    sso->grace_ms = VR_HOUR;
    return read_span(args, "sso-recheck", VR_SECOND / 2, VR_DAY, &sso->recheck_ms, error) &&
           read_span(args, "sso-grace", VR_SECOND, 30 * VR_DAY, &sso->grace_ms, error) &&
           (sso->grace_ms > sso->recheck_ms ||
            vr_fail(error, VR_ERROR_USAGE, "--sso-grace must be longer than --sso-recheck"));
}

static bool read_id_tokens(VrIdTokenSettings *tokens, VrArgs *args, GError **error)
{
    tokens->issuer = vr_args_get(args, "id-token-issuer");
    g_autoptr(VrEndpoint) issuer = tokens->issuer ? vr_endpoint_new(tokens->issuer, NULL, NULL) : NULL;
    if (tokens->issuer && (!issuer || g_str_has_suffix(tokens->issuer, "/")))
        return vr_fail(
            error, VR_ERROR_USAGE,
            "--id-token-issuer must look like https://host[:port][/path], with no slash at its end");
    return read_span(args, "id-token-lifetime", VR_MINUTE, VR_ID_TOKEN_MAX_LIFETIME_MS, &tokens->lifetime_ms,
                     error) &&
           read_span(args, "id-token-rotation", VR_DAY, 3650 * VR_DAY, &tokens->rotation_ms, error);
}

bool vr_identity_settings_read(VrSettings *settings, VrArgs *args, GError **error)
{
    if (!settings->has_operator)
        return check_family(args, "", "is the operator's setting; give it there", error);
    return check_family(args, "", NULL, error) && read_sso(&settings->sso, args, error) &&
           read_id_tokens(&settings->id_tokens, args, error);
}

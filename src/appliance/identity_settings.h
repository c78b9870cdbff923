/* identity_settings.h: the flags of "varroa serve" for single sign-on and for builds' ID tokens. */
#pragma once

#include "settings.h"

#define VR_IDENTITY_FLAGS                                                                                    \
    {"oidc-issuer", "URL", "let people sign in through this OpenID Connect provider"},                       \
        {"oidc-client-id", "ID", "what that provider calls Varroa"},                                         \
        {"oidc-client-secret-file", "FILE", "its secret there, unless it is a public client"},               \
        {"oidc-ca-file", "FILE", "the provider's CA certificate, in place of the system's authorities"},     \
        {"oidc-title", "TEXT", "the provider's name on the sign-in page"},                                   \
        {"oidc-scope", "SCOPE", "ask for this, in place of profile, email, groups and offline_access",       \
         .repeats = true},                                                                                   \
        {"oidc-parameter", "NAME=VALUE", "one more parameter for the provider's sign-in page",               \
         .repeats = true},                                                                                   \
        {"oidc-name-claim", "CLAIM", "the claim with a user's name; by default preferred_username"},         \
        {"oidc-groups-claim", "CLAIM", "the claim with their groups; by default groups"},                    \
        {"oidc-group-prefix", "TEXT", "put this before the name of each of those groups"},                   \
        {"oidc-skip-userinfo", NULL, "read the ID token alone"},                                             \
        {"oidc-unrefreshed", "DURATION", "how long a sign-in with no refresh token lasts; by default 8h"},   \
        {"oidc-former-issuer", "URL", "the provider's first address, if it has moved"},                      \
        {"ldap-url", "URL", "let people sign in against this directory, or its replicas", .repeats = true},  \
        {"ldap-active-directory", NULL, "use Active Directory's names for the attributes and the filters"},  \
        {"ldap-ca-file", "FILE", "the directory's CA certificate, in place of the system's authorities"},    \
        {"ldap-title", "TEXT", "the directory's name on the sign-in page"},                                  \
        {"ldap-bind-dn", "DN", "the account that searches; by default none"},                                \
        {"ldap-bind-password-file", "FILE", "that account's password"},                                      \
        {"ldap-user-base", "DN", "where users are"},                                                         \
        {"ldap-user-filter", "FILTER", "which entries there may sign in; by default (objectClass=person)"},  \
        {"ldap-name-attribute", "ATTRIBUTE", "the name that they sign in with; by default uid"},             \
        {"ldap-id-attribute", "ATTRIBUTE", "what tells a user from any later one; by default entryUUID"},    \
        {"ldap-group-base", "DN", "where groups are"},                                                       \
        {"ldap-group-filter", "FILTER", "which entries there are groups; by default any that has members"},  \
        {"ldap-group-prefix", "TEXT", "put this before the name of each of those groups"},                   \
        {"sso-allowed-group", "GROUP", "let only the members of these groups sign in through a provider",    \
         .repeats = true},                                                                                   \
        {"sso-recheck", "DURATION",                                                                          \
         "how often a provider is asked about each signed-in user; by default 5m"},                          \
        {"sso-grace", "DURATION", "how long users keep their access while it cannot answer; by default 1h"}, \
        {"id-token-issuer", "URL", "the issuer of builds' ID tokens; by default the public URL"},            \
        {"id-token-lifetime", "DURATION", "how long one of those lasts; by default 1h"},                     \
    {                                                                                                        \
        "id-token-rotation", "DURATION", "how long one key signs them; by default 30d"                       \
    }

/* Fills in @settings' sso and id_tokens. It opens none of the files that they name. */
bool vr_identity_settings_read(VrSettings *settings, VrArgs *args, GError **error);

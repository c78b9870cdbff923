/* sso.h: the settings of single sign-on, and of the tokens that builds get. docs/single-sign-on.md and
 * docs/id-tokens.md say what each means. Their strings are borrowed, and their lists end with NULL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *issuer; /* NULL if there is no such provider */
    const char *former_issuer;
    const char *client_id, *client_secret_file, *ca_file;
    const char *title, *name_claim, *groups_claim, *group_prefix;
    const char *const *scopes, *const *parameters;
    bool skips_userinfo;
    int64_t unrefreshed_ms;
} VrOidcSettings;

typedef struct {
    const char *const *urls; /* NULL if there is no such provider */
    const char *ca_file, *bind_dn, *bind_password_file;
    const char *user_base, *user_filter, *name_attribute, *id_attribute;
    const char *group_base, *group_filter;
    const char *title, *group_prefix;
} VrLdapSettings;

typedef struct {
    VrOidcSettings oidc;
    VrLdapSettings ldap;
    const char *const *allowed_groups;
    int64_t recheck_ms, grace_ms;
} VrSsoSettings;

#define VR_ID_TOKEN_MAX_LIFETIME_MS INT64_C(86400000)

typedef struct {
    const char *issuer;               /* NULL for the server's own URL */
    int64_t lifetime_ms, rotation_ms; /* 0 for the default */
} VrIdTokenSettings;

/* exchange.h: one question to a provider. It is asked on a worker, where the protocol's code may block, and
 * answered on the loop. */
#pragma once

#include "operator/auth/auth.h"

#define VR_SSO_MAX_GROUPS 1000

/* The first member of a provider, which is a g_rc_box that each of its exchanges refers to. */
typedef struct {
    VrProvider base;
    GDestroyNotify clear; /* of the whole provider */
    const char *group_prefix;
    const char *const *allowed_groups;
    VrLoop *loop;
    int stopped;         /* atomic */
    unsigned signing_in; /* exchanges that strangers may have begun */
} VrSsoProvider;

/* Any member may be NULL. */
typedef struct {
    const char *name;   /* as it was typed, or of the issuer that a code claims to be from */
    const char *secret; /* a password, a code or a refresh token */
    const char *return_url, *state, *memo;
    const char *subject; /* set if it is about a user who has signed in before */
} VrSsoQuestion;

/* It owns every field. @url and @memo answer the start of a redirect. */
typedef struct {
    char *subject, *name, *full_name, *email;
    GPtrArray *groups;
    char *memo, *url;
    int64_t trust_ms;
} VrSsoAnswer;

/* Runs on a worker. */
typedef bool (*VrSsoWork)(VrSsoProvider *provider, const VrSsoQuestion *question, VrSsoAnswer *answer,
                          GError **error);

/* Both copy @question, and keep the contract of provider.h. */
void vr_sso_identify(VrProvider *provider, VrSsoWork work, const VrSsoQuestion *question,
                     VrIdentityCallback done, void *data);
void vr_sso_redirect(VrProvider *provider, VrSsoWork work, const VrSsoQuestion *question,
                     VrRedirectCallback done, void *data);

void vr_sso_provider_stop(VrProvider *provider);
void vr_sso_provider_unref(VrSsoProvider *provider);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrSsoProvider, vr_sso_provider_unref)

/* The secret in the file that @flag names, which is never empty. It is read at each use, so that it can be
 * replaced without a restart. Free it with vr_secret_free(). */
char *vr_sso_read_secret(const char *flag, const char *path, GError **error);
/* That it can be read now, unless @path is NULL. */
bool vr_sso_check_secret(const char *flag, const char *path, GError **error);
/* The certificates in such a file. Caller frees. */
char *vr_sso_read_authority(const char *flag, const char *path, GError **error);

/* Both copy @settings, whose strings must outlive the loop. */
VrSsoProvider *vr_oidc_provider_new(const VrOidcSettings *settings, GError **error);
VrSsoProvider *vr_ldap_provider_new(const VrLdapSettings *settings, GError **error);

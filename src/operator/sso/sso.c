#include "sso.h"

#include "exchange.h"

static bool add(VrOperator *op, const VrSsoSettings *settings, VrSsoProvider *provider)
{
    if (!provider)
        return false;
    provider->loop = op->loop;
    provider->allowed_groups = settings->allowed_groups;
    provider->base.confirm_ms = settings->recheck_ms;
    provider->base.trust_ms = settings->grace_ms;
    provider->base.free = vr_sso_provider_stop;
    vr_providers_add(op, &provider->base);
    return true;
}

bool vr_sso_start(VrOperator *op, const VrSsoSettings *settings, GError **error)
{
    if (settings->oidc.issuer && !add(op, settings, vr_oidc_provider_new(&settings->oidc, error)))
        return false;
    return !settings->ldap.urls || add(op, settings, vr_ldap_provider_new(&settings->ldap, error));
}

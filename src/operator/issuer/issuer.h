/* issuer.h: the operator as an OpenID Connect issuer, which signs the tokens that say who a build is. */
#pragma once

#include "operator/core/core.h"

extern const VrReconciler vr_issuer_reconciler;
extern const VrRoute vr_issuer_routes[];

/* Before anything is signed. */
bool vr_issuer_load(VrOperator *op, const VrIdTokenSettings *settings, GError **error);
/* Adds the issuer, an id and the times to @claims, and signs them. Free the token with vr_secret_free(). */
char *vr_issuer_sign(VrOperator *op, json_t *claims, GError **error);

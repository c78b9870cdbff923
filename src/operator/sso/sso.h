/* sso.h: the identity providers that Varroa can speak to. */
#pragma once

#include "operator/core/core.h"

/* Checks @settings and the files that they name, and adds their providers. It dials none of them, so the
 * server starts while they are away. */
bool vr_sso_start(VrOperator *op, const VrSsoSettings *settings, GError **error);

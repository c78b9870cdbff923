/* auth.h: who is calling. */
#pragma once

#include "authenticate.h"
#include "given_tokens.h"
#include "operator/core/core.h"
#include "provider.h"
#include "sessions.h"
#include "suspension.h"
#include "tokens.h"
#include "users.h"

extern const VrReconciler vr_auth_reconciler;

/* authenticate.h: from what a request offers to its principal. */
#pragma once

#include "operator/core/core.h"

/* Sets the principal of @call from its Authorization header, or else from its cookie. A failure leaves the
 * principal as it was. */
bool vr_call_authenticate(VrCall *call, GError **error);
/* The same for a call that has proved in another way, such as by a signed address, that it acts for @subject.
 * False if that subject has been revoked or suspended, or has expired. */
bool vr_call_authenticate_as(VrCall *call, const char *subject);

/* Whether what it proved itself with still holds, and it has lost no role. */
bool vr_principal_is_valid(const VrOperator *op, const VrPrincipal *principal);

/* loopback.h: a server that listens on loopback is taken for one person's, whose builds may name loopback
 * hosts. A request that a proxy has forwarded shows that it is not, and that is remembered. */
#pragma once

#include "operator/core/core.h"

/* Once the store is open, and before the policy is used. */
void vr_loopback_load(VrOperator *op);
/* For each authenticated @call, before it is handled. */
void vr_loopback_review(const VrCall *call);

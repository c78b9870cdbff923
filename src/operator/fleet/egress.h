/* egress.h: each Cell's NetworkPolicy, which follows from the status of the ssh runners on it. */
#pragma once

#include "operator/core/core.h"

bool vr_egress_depends_on(const VrChange *change);
/* Stages the policies that differ from what they should be, and no others. */
void vr_egress_reconcile(VrOperator *op);
/* Whether the destination policy passes @address, a JSON string. */
bool vr_egress_allows(const VrOperator *op, const json_t *address, GError **error);

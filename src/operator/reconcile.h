/* reconcile.h: what follows from changes to objects. It only stages; the registry commits. */
#pragma once

#include "operator/core/registry.h"

void vr_reconcile(VrOperator *op, VrChange *const *changes, size_t count);
/* At start-up. */
void vr_reconcile_everything(VrOperator *op);
/* Places every team that can be placed, and brings each Cell's status up to date. */
void vr_reconcile_placement(VrOperator *op);
bool vr_placement_depends_on(const VrOperator *op, const VrChange *change);

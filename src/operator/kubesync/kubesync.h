/* kubesync.h: objects that live in Kubernetes, of which the registry is then a cache.
 *
 * The cluster has the last word on what an object says, and the operator on its status. So a user's write
 * goes to the cluster first, and reaches the registry as any other change there does; what the operator
 * writes is committed here first, and sent until it lands. Nothing else in the operator waits for the
 * cluster. */
#pragma once

#include "operator/core/core.h"

extern const VrReconciler vr_kubesync_reconciler;

/* Decides where objects live. For a cluster, it runs the loop until it has the Lease and has read them all,
 * or finds that it must make do with the cache. Call it with the registry loaded, and nothing else on the
 * loop. */
bool vr_kubesync_start(VrOperator *op, const VrOperatorSetup *setup, GError **error);
/* Brings the registry up to what was read, once the rest of the operator is loaded. */
void vr_kubesync_catch_up(VrOperator *op);

/* watch.h: reading collections, as lists and as watches, in Kubernetes' conventions. */
#pragma once

#include "call.h"
#include "registry.h"

/* A NULL @namespace means all that the caller may see. */
bool vr_serve_collection(VrCall *call, const VrKind *kind, const char *namespace, GError **error);

void vr_watchers_notify(VrOperator *op, const VrChange *change);
/* Sends a bookmark to the watchers that asked for them, which also keeps proxies from hanging up. */
void vr_watchers_tick(VrOperator *op);

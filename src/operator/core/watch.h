/* watch.h: reading collections, as lists and as watches, in Kubernetes' conventions. */
#pragma once

#include "call.h"
#include "registry.h"

/* A NULL @namespace means all that the caller may see. */
bool vr_serve_collection(VrCall *call, const VrKind *kind, const char *namespace, GError **error);

/* health.h: asking a server how it is, from its own machine. */
#pragma once

#include "settings.h"

/* The address at which these @settings listen, pinned to their certificate. */
VrEndpoint *vr_health_own_endpoint(const VrSettings *settings, GError **error);
/* Fails unless @path answers 200 within five seconds. */
bool vr_health_ask(VrEndpoint *endpoint, const char *path, GError **error);

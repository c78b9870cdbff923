/* cloud.h: what a Cloud lets a run have. */
#pragma once

#include "varroa/base/json.h"

/* The container that @request gets under a Cloud's @spec:
 * {"image", "timeoutMs", "cpuMillis"?, "memory"?, "memorySwap"?, "network"?, "notes": [line...]}.
 * An amount over a limit is lowered to it, with a note. A network that is not allowed is an error. */
json_t *vr_cloud_container(const json_t *spec, const json_t *request, GError **error);

/* previews.h: artifacts as a browser shows them, HTML reports included.
 *
 * They are served in a sandbox, which gives them an origin of their own. A page there gets no cookie for its
 * styles and images either, so its address holds a grant: to read one run's artifacts, for an hour. */
#pragma once

#include "operator/core/core.h"

#define VR_PREVIEWS_PATH "/previews/"

/* Redirects to an address with a grant. */
bool vr_handle_preview(VrCall *call, GError **error);
/* Mounted at VR_PREVIEWS_PATH. */
void vr_operator_serve_preview(void *op, VrRequest *request);

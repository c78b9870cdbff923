/* cookies.h: this installation's cookies, each of which has a @purpose such as "session". */
#pragma once

#include "operator/core/core.h"

typedef enum {
    VR_COOKIE_STRICT,
    VR_COOKIE_LAX,     /* also sent when another site redirects the browser here */
    VR_COOKIE_FOR_PAGE /* the dashboard's scripts may read it */
} VrCookieReach;

/* Each value that the request has for it, since another program on the host may have set one too. */
GStrv vr_cookie_values(const VrCall *call, const char *purpose);
/* A @lifetime_ms of 0 removes it. */
void vr_cookie_set(const VrCall *call, const char *purpose, const char *value, int64_t lifetime_ms,
                   VrCookieReach reach);
/* Whether the request did not come from another site's page. */
bool vr_cookie_check_site(const VrCall *call, GError **error);

#pragma once

#include "api.h"
#include "routes.h"

struct VrOperatorApi {
    VrRouter *router;
    VrEvents *events;
    GList *checks;           /* checks.c */
    GList *inquiries;        /* capacity.c */
    GList *library_readings; /* libraries_api.c */
};

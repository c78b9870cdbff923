#pragma once

#include "api.h"

struct VrOperatorApi {
    VrEvents *events;
    GList *checks;    /* checks.c */
    GList *inquiries; /* capacity.c */
};

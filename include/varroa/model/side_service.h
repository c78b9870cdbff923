/* side_service.h: a container, such as a database, that runs beside a command's and shares its network. */
#pragma once

#include "varroa/model/schema.h"

#define VR_MAX_SIDE_SERVICES 8
/* Its container's name is this and its own. */
#define VR_SIDE_SERVICE_PREFIX "service-"

/* Of each entry of a request's "services". */
extern const VrField vr_side_service_fields[];
/* The rules that those fields cannot state. */
bool vr_side_services_check(const json_t *request, GError **error);

/* The names by which the build reaches a grant's @services. Caller frees. */
json_t *vr_side_service_names(const json_t *services);

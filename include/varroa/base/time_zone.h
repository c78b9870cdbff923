/* time_zone.h: named time zones, from this machine's tzdata. */
#pragma once

#include "varroa/base/json.h"

#define VR_ZONE_RULES_FROM (-2177452800) /* 1901, in seconds */
#define VR_ZONE_RULES_UNTIL 4102444800   /* 2100 */

/* NULL if tzdata has no such name. The caller owns the result. */
GTimeZone *vr_time_zone_find(const char *name);

/* [[from, seconds east of UTC, abbreviation]...] between those years, in order of time; null if there is no
 * such zone. It fails if there is no tzdata. The caller owns the result. */
json_t *vr_time_zone_rules(const char *name, GError **error);

/* permit.h: who may see and change which objects. What is not allowed here is denied. */
#pragma once

#include "call.h"

/* Whether the caller may use @kind in @namespace at all. A NULL @namespace asks for a list of all
 * that it may see. The answer never depends on what exists. */
bool vr_permit_kind(const VrCall *call, const VrKind *kind, const char *namespace, bool write,
                    GError **error);
/* Another team's object is treated as if it did not exist. */
bool vr_permit_sees(const VrCall *call, const VrKind *kind, const json_t *object);
/* Whether the caller's role in the team of @object lets it change that. */
bool vr_permit_change(const VrCall *call, const VrKind *kind, const json_t *object, GError **error);
/* The first of the caller's teams that has @object, or NULL. */
const char *vr_permit_team_of(const VrCall *call, const VrKind *kind, const json_t *object);
/* A new reference to @object as the caller may see it. */
json_t *vr_permit_view(const VrCall *call, const VrKind *kind, const json_t *object);

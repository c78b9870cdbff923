/* protected_objects.h: only a team's admins may make, change or delete what has spec.protected. */
#pragma once

#include "call.h"

/* Whether the caller is an admin of the team that owns @object's namespace, or of the server. */
bool vr_call_administers(const VrCall *call, const json_t *object);
/* Either object may be NULL. It adds to vr_permit_kind(), and does not replace it. */
bool vr_permit_protected_change(const VrCall *call, const VrKind *kind, const json_t *before,
                                const json_t *after, GError **error);

/* users.h: people, who sign in as themselves. Other folders know a caller only as a VrPrincipal. */
#pragma once

#include "operator/core/core.h"

bool vr_users_load(VrOperator *op, GError **error);
/* {"fullName"?, "email"?, "groups"} of the user with this @name, or NULL. Caller owns. */
json_t *vr_users_profile(const VrOperator *op, const char *name);

extern const VrRoute vr_user_routes[], vr_member_routes[];
extern const VrRoute vr_sign_in_routes[], vr_redirect_routes[], vr_device_routes[];

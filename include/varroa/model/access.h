/* access.h: the roles that a caller of the API may have. Each is one bit, so an unsigned holds a set of them.
 */
#pragma once

typedef enum {
    VR_ROLE_NONE = 0,
    VR_ROLE_SERVER_ADMIN = 1 << 0,
    VR_ROLE_TEAM_ADMIN = 1 << 1,
    VR_ROLE_DEVELOPER = 1 << 2,
    VR_ROLE_VIEWER = 1 << 3,
    VR_ROLE_DOOR = 1 << 4,
    VR_ROLE_PROBE = 1 << 5,
    VR_ROLE_WEBHOOK = 1 << 6,
    VR_ROLE_CELL = 1 << 7,
} VrAccessRole;

#define VR_ROLE_ADMINS (VR_ROLE_SERVER_ADMIN | VR_ROLE_TEAM_ADMIN)
#define VR_ROLE_BUILDERS (VR_ROLE_ADMINS | VR_ROLE_DEVELOPER)
#define VR_ROLE_PEOPLE (VR_ROLE_BUILDERS | VR_ROLE_VIEWER)
#define VR_ROLE_SERVICES (VR_ROLE_DOOR | VR_ROLE_PROBE | VR_ROLE_WEBHOOK | VR_ROLE_CELL)

/* VR_ROLE_NONE for NULL, and for a @name that no role has. */
VrAccessRole vr_access_role_named(const char *name);
/* "" for VR_ROLE_NONE. */
const char *vr_access_role_name(VrAccessRole role);

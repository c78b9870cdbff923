#include "varroa/model/access.h"

#include "varroa/base/text.h"

static const struct {
    const char *name;
    VrAccessRole role;
} roles[] = {
    {"viewer", VR_ROLE_VIEWER},    {"developer", VR_ROLE_DEVELOPER},
    {"admin", VR_ROLE_TEAM_ADMIN}, {"server-admin", VR_ROLE_SERVER_ADMIN},
    {"door", VR_ROLE_DOOR},        {"probe", VR_ROLE_PROBE},
    {"webhook", VR_ROLE_WEBHOOK},  {"cell", VR_ROLE_CELL},
};

VrAccessRole vr_access_role_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        if (vr_str_equal(name, roles[i].name))
            return roles[i].role;
    }
    return VR_ROLE_NONE;
}

const char *vr_access_role_name(VrAccessRole role)
{
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        if (roles[i].role == role)
            return roles[i].name;
    }
    return "";
}

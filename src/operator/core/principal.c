#include "principal.h"

#include "varroa/base/text.h"
#include "varroa/model/membership.h"

void vr_principal_clear(VrPrincipal *principal)
{
    g_free(principal->subject);
    g_free(principal->display_name);
    g_free(principal->team);
    g_free(principal->cell);
    g_free(principal->user);
    g_free(principal->maker);
    g_strfreev(principal->groups);
    g_clear_pointer(&principal->memberships, g_array_unref);
    g_free(principal->token_hash);
    g_free(principal->session_hash);
    *principal = (VrPrincipal){0};
}

bool vr_principal_has_role(const VrPrincipal *principal, unsigned roles)
{
    return (principal->role & roles) != 0;
}

const char *vr_principal_role_name(const VrPrincipal *principal)
{
    return principal->user && !principal->role ? "user" : vr_access_role_name(principal->role);
}

size_t vr_principal_count_teams(const VrPrincipal *principal)
{
    if (!principal->team)
        return 0;
    return principal->memberships ? principal->memberships->len : 1;
}

VrMembership vr_principal_membership(const VrPrincipal *principal, size_t index)
{
    return principal->memberships ? g_array_index(principal->memberships, VrMembership, index)
                                  : (VrMembership){principal->team, principal->role};
}

VrAccessRole vr_principal_role_in(const VrPrincipal *principal, const char *team)
{
    for (size_t i = 0; i < vr_principal_count_teams(principal); i++) {
        VrMembership membership = vr_principal_membership(principal, i);
        if (vr_str_equal(membership.team, team))
            return membership.role;
    }
    return principal->role & VR_ROLE_SERVER_ADMIN;
}

const char *vr_principal_only_team(const VrPrincipal *principal)
{
    return vr_principal_count_teams(principal) == 1 ? principal->team : NULL;
}

bool vr_principal_answers_to(const VrPrincipal *principal, const char *name)
{
    if (principal->groups && g_strv_contains((const char *const *)principal->groups, name))
        return true;
    g_autofree char *folded = principal->user ? vr_user_name_fold(name) : NULL;
    return !principal->name_is_taken && vr_str_equal(folded ?: name, principal->display_name);
}

bool vr_principal_is_outside(const VrPrincipal *principal, const char *team)
{
    return principal->team && !vr_principal_role_in(principal, team);
}

bool vr_principal_is_cell(const VrPrincipal *principal, const char *cell)
{
    return cell && vr_str_equal(principal->cell, cell);
}

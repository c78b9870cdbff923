#include "principal.h"

#include "varroa/base/text.h"

void vr_principal_clear(VrPrincipal *principal)
{
    g_free(principal->subject);
    g_free(principal->display_name);
    g_free(principal->team);
    g_free(principal->cell);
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
    return vr_access_role_name(principal->role);
}

bool vr_principal_is_outside(const VrPrincipal *principal, const char *team)
{
    return principal->team && !vr_str_equal(principal->team, team);
}

bool vr_principal_is_cell(const VrPrincipal *principal, const char *cell)
{
    return cell && vr_str_equal(principal->cell, cell);
}

/* principal.h: who makes a call. auth/ produces a principal from a token or a session. Everything else,
 * permissions and the audit log included, reads only the principal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "varroa/model/access.h"

/* It owns its strings. All zeroes is a caller who is not known, and who may do nothing. */
typedef struct {
    char *subject; /* stable and unique: the id of a token */
    char *display_name;
    VrAccessRole role;  /* ask with vr_principal_has_role() */
    char *team;         /* the team that it is confined to, or NULL */
    char *cell;         /* the cell that it is, with VR_ROLE_CELL */
    int64_t expires_at; /* wall time in ms, or INT64_MAX; nothing that it creates may last longer */

    /* What it proved itself with. Only auth/ reads these. */
    char *token_hash;
    char *session_hash; /* NULL unless it came by a session */
} VrPrincipal;

/* The operator on its own behalf. It holds nothing to clear. */
#define VR_PRINCIPAL_OPERATOR ((VrPrincipal){.role = VR_ROLE_SERVER_ADMIN, .expires_at = INT64_MAX})

/* Leaves it all zeroes. */
void vr_principal_clear(VrPrincipal *principal);

/* Whether it has any of @roles, a set of VrAccessRole. */
bool vr_principal_has_role(const VrPrincipal *principal, unsigned roles);
/* For messages and the audit log. */
const char *vr_principal_role_name(const VrPrincipal *principal);
/* Whether it is confined to a team other than @team. */
bool vr_principal_is_outside(const VrPrincipal *principal, const char *team);
/* False for a NULL @cell. */
bool vr_principal_is_cell(const VrPrincipal *principal, const char *cell);

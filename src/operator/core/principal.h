/* principal.h: who makes a call. auth/ produces a principal from a token or a session. Everything else,
 * permissions and the audit log included, reads only the principal. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "varroa/model/access.h"

typedef struct {
    char *team;
    VrAccessRole role;
} VrMembership;

/* It owns its strings. All zeroes is a caller who is not known, and who may do nothing. */
typedef struct {
    char *subject; /* stable and unique: the id of a token, or else of a user */
    char *display_name;
    /* For a user these two are the highest of their memberships, or "" and no role. So ask
     * vr_principal_role_in() about a team's things. */
    VrAccessRole role;
    char *team;         /* NULL unless it is confined to teams */
    char *cell;         /* the cell that it is, with VR_ROLE_CELL */
    int64_t expires_at; /* wall time in ms, or INT64_MAX; nothing that it creates may last longer */

    char *user;          /* their name, which is never changed or reused; NULL for a service token */
    char *maker;         /* the user who made a service token, even through other tokens, or NULL */
    GStrv groups;        /* a user's */
    GArray *memberships; /* a user's, of VrMembership; it is shared, and never changes */
    bool name_is_taken;  /* by a group, or for a service token by a user too */

    /* What it proved itself with. Only auth/ reads these. */
    char *token_hash;   /* NULL for a user's own session */
    char *session_hash; /* NULL unless it came by a session */
} VrPrincipal;

/* The operator on its own behalf. It holds nothing to clear. */
#define VR_PRINCIPAL_OPERATOR ((VrPrincipal){.role = VR_ROLE_SERVER_ADMIN, .expires_at = INT64_MAX})

/* Leaves it all zeroes. */
void vr_principal_clear(VrPrincipal *principal);

/* Whether it has any of @roles, a set of VrAccessRole, in any team. */
bool vr_principal_has_role(const VrPrincipal *principal, unsigned roles);
/* For messages and the audit log. */
const char *vr_principal_role_name(const VrPrincipal *principal);
/* A server admin has that role in every team. VR_ROLE_NONE for an outsider. */
VrAccessRole vr_principal_role_in(const VrPrincipal *principal, const char *team);
/* The teams that it is confined to: one for a team's token, and none for a server admin. */
size_t vr_principal_count_teams(const VrPrincipal *principal);
VrMembership vr_principal_membership(const VrPrincipal *principal, size_t index);
/* NULL unless it has exactly one. */
const char *vr_principal_only_team(const VrPrincipal *principal);
/* Whether @name, as in an input's submitter, means this caller or one of its groups. */
bool vr_principal_answers_to(const VrPrincipal *principal, const char *name);
/* Whether it is confined to teams other than @team. */
bool vr_principal_is_outside(const VrPrincipal *principal, const char *team);
/* False for a NULL @cell. */
bool vr_principal_is_cell(const VrPrincipal *principal, const char *cell);

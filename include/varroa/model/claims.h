/* claims.h: the names that objects hold across the installation, such as a team's namespaces and a
 * runner's node name, so that no two objects collide. */
#pragma once

#include "varroa/model/kind.h"

typedef struct VrClaims VrClaims;

VrClaims *vr_claims_new(void);
void vr_claims_free(VrClaims *claims);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrClaims, vr_claims_free)

/* Gives up @before's names and takes @after's; either may be NULL. On a collision nothing changes,
 * and the error names the field but not the other object, which may be another team's. */
bool vr_claims_replace(VrClaims *claims, const VrKind *kind, const json_t *before, const json_t *after,
                       GError **error);

/* owner.h: which of the things on an engine or a cluster are this cell's to remove. */
#pragma once

#include "varroa/node/cloud.h"

#define VR_LABEL_INSTALLATION "varroa.dev/installation"
#define VR_LABEL_RUN "varroa.dev/run"
#define VR_LABEL_TEAM "varroa.dev/team"
#define VR_LABEL_TEAM_UID "varroa.dev/team-uid"
#define VR_LABEL_SERVICE "varroa.dev/service"
#define VR_LABEL_REVISION "varroa.dev/revision"

/* Adds to @labels those of @owner, and those of a team and of its placement's generation. */
void vr_owner_mark(const VrCloudOwner *owner, const char *team, const char *team_uid, int64_t placement,
                   json_t *labels);
/* What this cell made, and what another made for a team that has since moved here. That one may be dead. A
 * cell that has not heard of a move sees only later placements, so it takes nothing of its successor's. */
bool vr_owner_claims(const VrCloudOwner *owner, const json_t *labels);

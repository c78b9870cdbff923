/* owner.h: which of the things on an engine or a cluster are this cell's to remove. */
#pragma once

#include "varroa/node/container.h"

/* Adds to @labels those of @owner, and the team's and the placement's of @spec. */
void vr_owner_mark(const VrNodeOwner *owner, const json_t *spec, json_t *labels);
/* What this cell made, and what another made for a team that has since moved here. That one may be dead. A
 * cell that has not heard of a move sees only later placements, so it takes nothing of its successor's. */
bool vr_owner_claims(const VrNodeOwner *owner, const json_t *labels);

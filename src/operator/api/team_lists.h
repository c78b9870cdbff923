/* team_lists.h: answering with a list that each team adds to. */
#pragma once

#include "operator/core/core.h"

typedef void (*VrTeamLister)(VrCall *call, const json_t *team, json_t *items);

/* Replies with the {"items"} of the team that @call names, or of all those that its caller may see. */
bool vr_call_list_by_team(VrCall *call, VrTeamLister list, GError **error);

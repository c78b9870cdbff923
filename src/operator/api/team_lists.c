#include "team_lists.h"

bool vr_call_list_by_team(VrCall *call, VrTeamLister list, GError **error)
{
    g_autoptr(GPtrArray) teams = vr_call_listed_teams(call, error);
    if (!teams)
        return false;
    json_auto_t *reply = json_pack("{s[]}", "items");
    for (guint i = 0; i < teams->len; i++)
        list(call, teams->pdata[i], json_object_get(reply, "items"));
    vr_call_reply(call, 200, reply);
    return true;
}

/* What people are shown of teams' runs, executors and storage. */
#include "operator/core/core.h"
#include "operator/runs/runs.h"
#include "operator/stats/stats.h"
#include "routes.h"

static json_t *describe(VrOperator *op, const json_t *team)
{
    const VrAccount *account = vr_account_of(op, vr_object_uid(team));
    int64_t budget = vr_account_budget(account);
    return json_pack("{ss sI sI sI sb}", "tenant", vr_object_name(team), "usedBytes",
                     (json_int_t)vr_account_used(account), "protectedBytes",
                     (json_int_t)account->protected_bytes, "budgetBytes", (json_int_t)budget, "full",
                     account->has_refused || account->protected_bytes >= budget);
}

static bool handle_storage(VrCall *call, GError **error)
{
    const json_t *only;
    if (!vr_call_listed_team(call, &only, error))
        return false;
    json_auto_t *reply = json_pack("{s[]}", "items");
    g_autoptr(GPtrArray) teams = vr_registry_list(call->op, &vr_kind_team);
    for (guint i = 0; i < teams->len; i++) {
        if (!only || only == teams->pdata[i])
            json_array_append_new(json_object_get(reply, "items"), describe(call->op, teams->pdata[i]));
    }
    vr_call_reply(call, 200, reply);
    return true;
}

static const VrOperation statistics_by_kind[] = {
    {"getTeamStatistics", "Count a team's runs", .answer = "Statistics",
     .path = VR_GROUP_PATH "/teams/{name}/statistics"},
    {"getRunnerStatistics", "Count a runner's runs", .answer = "Statistics",
     .path = VR_GROUP_PATH "/runners/{name}/statistics"},
    {"getCloudStatistics", "Count a cloud's runs", .answer = "Statistics",
     .path = VR_GROUP_PATH "/clouds/{name}/statistics"},
    {0},
};

const VrRoute vr_stats_routes[] = {
    {"GET",
     "/api/v1/statistics",
     VR_ROLE_SERVER_ADMIN,
     vr_handle_statistics,
     {"getStatistics", "Count the server's runs", .answer = "Statistics"}},
    {"GET", VR_GROUP_PATH "/{plural}/{name}/statistics", VR_ROLE_PEOPLE, vr_handle_statistics,
     .variants = statistics_by_kind},
    {"GET",
     "/api/v1/usage",
     VR_ROLE_PEOPLE,
     vr_handle_usage,
     {"getUsage", "Read executors in use, queue length and waits over time", .answer = "Usage",
      .query = "tenant span"}},
    {"GET",
     "/api/v1/storage",
     VR_ROLE_PEOPLE,
     handle_storage,
     {"listStorage", "Read teams' use of the disk", .answer = "StorageList", .query = "tenant"}},
    {0},
};

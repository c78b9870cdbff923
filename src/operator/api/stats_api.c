/* What people are shown of teams' runs, executors and storage. */
#include "operator/core/core.h"
#include "operator/runs/runs.h"
#include "operator/stats/stats.h"
#include "routes.h"
#include "team_lists.h"

static json_t *describe(VrOperator *op, const json_t *team)
{
    const VrAccount *account = vr_account_of(op, vr_object_uid(team));
    int64_t budget = vr_account_budget(account);
    return json_pack("{ss sI sI sI sb}", "tenant", vr_object_name(team), "usedBytes",
                     (json_int_t)vr_account_used(account), "protectedBytes",
                     (json_int_t)account->protected_bytes, "budgetBytes", (json_int_t)budget, "full",
                     account->has_refused || account->protected_bytes >= budget);
}

static void add_storage(VrCall *call, const json_t *team, json_t *items)
{
    json_array_append_new(items, describe(call->op, team));
}

static bool handle_storage(VrCall *call, GError **error)
{
    return vr_call_list_by_team(call, add_storage, error);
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

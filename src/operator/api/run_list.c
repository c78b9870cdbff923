/* The list of runs, with its filters. */
#include "run_list.h"
#include "operator/runs/runs.h"
#include "varroa/base/text.h"
#include "varroa/model/kind.h"
#include "varroa/model/run.h"
#include "varroa/store/ledger.h"

#define DEFAULT_LIST_LENGTH 100
#define MAX_LIST_LENGTH 1000

static bool check_filters(const VrRunQuery *query, GError **error)
{
    if (query->state &&
        !g_strv_contains((const char *[]){"", "QUEUED", "RUNNING", "FINISHED", NULL}, query->state))
        return vr_fail(error, VR_ERROR_USAGE, "the parameter state must be QUEUED, RUNNING or FINISHED");
    return !query->result || !*query->result || vr_result_parse(query->result) ||
           vr_fail(
               error, VR_ERROR_USAGE,
               "the parameter result must be SUCCESS, UNSTABLE, FAILURE, NOT_BUILT, ABORTED or INTERRUPTED");
}

static json_t *list_runs(VrStore *store, void *query, GError **error)
{
    return vr_ledger_list_runs(store, query, error);
}

static void freshen_unfinished(VrCall *call, json_t *page)
{
    json_t *items = json_object_get(page, "items");
    for (size_t i = 0; i < json_array_size(items); i++) {
        const VrRun *run = vr_run_find(call->op, vr_json_text(json_array_get(items, i), "id"));
        if (run)
            json_array_set_new(items, i, vr_run_view(run));
    }
}

bool vr_handle_run_list(VrCall *call, GError **error)
{
    const json_t *team;
    if (!vr_call_listed_team(call, &team, error))
        return false;
    VrRunQuery query = {.after = vr_request_query(call->request, "continue"),
                        .limit = DEFAULT_LIST_LENGTH,
                        .state = vr_request_query(call->request, "state"),
                        .result = vr_request_query(call->request, "result"),
                        .pipeline = vr_request_query(call->request, "pipeline"),
                        .job = vr_request_query(call->request, "job"),
                        .node = vr_request_query(call->request, "node"),
                        .search = vr_request_query(call->request, "search")};
    if (!vr_call_query_int(call, "limit", 1, MAX_LIST_LENGTH, &query.limit, error) ||
        !check_filters(&query, error))
        return false;
    g_strlcpy(query.team_uid, team ? vr_object_uid(team) : "", sizeof query.team_uid);
    return vr_call_query(call, list_runs, freshen_unfinished, g_memdup2(&query, sizeof query));
}

/* The list of runs, with its filters. */
#include "run_list.h"

#include <string.h>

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
    g_autoptr(GPtrArray) teams = vr_call_listed_teams(call, error);
    if (!teams)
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
    const char *named = vr_request_query(call->request, "tenant");
    /* A server admin's list also has the runs of deleted teams. */
    size_t count = call->principal.team || (named && *named) ? teams->len : 0;
    if (call->principal.team && count == 0)
        return vr_fail(error, VR_ERROR_FORBIDDEN, "the caller's team is gone");
    g_autoptr(GString) uids = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(uids, "%s%s", i ? " " : "", vr_object_uid(teams->pdata[i]));
    VrRunQuery *copy = g_malloc(sizeof query + uids->len + 1);
    *copy = query;
    copy->team_uids = memcpy(copy + 1, uids->str, uids->len + 1);
    return vr_call_query(call, list_runs, freshen_unfinished, copy);
}

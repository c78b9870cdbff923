/* "runner check": the call waits while the runner's cell tries each step. */
#include "api_private.h"
#include "routes.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/runner.h"

#define DEADLINE_MS (85 * VR_SECOND) /* within what a client waits */

typedef struct {
    VrCall *call;
    VrOperator *op;
    char *node;
    VrCellQuery *query;
} Check;

static void check_free(void *data)
{
    Check *check = data;
    check->op->api->checks = g_list_remove(check->op->api->checks, check);
    vr_cell_query_cancel(check->query);
    g_free(check->node);
    g_free(check);
}

/* Steals @steps. */
static bool reply(VrCall *call, json_t *steps)
{
    json_auto_t *body =
        json_pack("{sb so}", "passed",
                  vr_json_bool(json_array_get(steps, json_array_size(steps) - 1), "passed"), "steps", steps);
    vr_call_reply(call, 200, body);
    return true;
}

static bool reply_with_failure(VrCall *call, const char *step, const char *message)
{
    return reply(call, json_pack("[{ss sb ss}]", "name", step, "passed", false, "message", message));
}

static void on_answer(void *data, json_t *answer)
{
    Check *check = data;
    check->query = NULL;
    if (json_is_array(json_object_get(answer, "steps")))
        reply(check->call, json_incref(json_object_get(answer, "steps")));
    else if (answer)
        reply_with_failure(check->call, "cell", "the cell's answer has no steps; see the cell's log");
    else
        reply_with_failure(
            check->call, "cell",
            "the check did not end within 85 s; \"varroactl describe runner\" shows the cell's last word");
    check_free(check);
}

static bool handle_runner_check(VrCall *call, GError **error)
{
    VrOperator *op = call->op;
    const json_t *runner = vr_registry_get(op, &vr_kind_runner, NULL, call->params->pdata[0]);
    if (!runner || !vr_permit_sees(call, &vr_kind_runner, runner))
        return vr_fail(error, VR_ERROR_NOT_FOUND, "Runner \"%.253s\" not found",
                       (const char *)call->params->pdata[0]);
    if (!vr_permit_change(call, &vr_kind_runner, runner, error))
        return false;
    g_autofree char *name = vr_runner_node_name(runner);
    const VrFleetNode *node = vr_fleet_node(op, name);
    if (!node->cell)
        return reply_with_failure(call, "settings", vr_json_text(vr_object_ready(runner), "message"));
    if (!vr_check_on_embedded_cell(runner, "the log of its launch is", error))
        return false;
    if (!vr_cell_is_connected(vr_cell_state(op, node->cell)))
        return reply_with_failure(
            call, "cell", "its cell is not in touch with the operator; ask a server admin to start it");
    for (const GList *entry = op->api->checks; entry; entry = entry->next) {
        if (vr_str_equal(((Check *)entry->data)->node, name))
            return vr_fail(error, VR_ERROR_CONFLICT,
                           "that runner is being checked already; wait for that to end");
    }

    Check *check = g_new(Check, 1);
    *check = (Check){.call = call, .op = op, .node = g_strdup(name)};
    op->api->checks = g_list_prepend(op->api->checks, check);
    vr_call_park(call, check_free, NULL, check);
    check->query = vr_cell_query_start(vr_cell_state(op, node->cell), "check/",
                                       json_pack("{ss}", "node", name), DEADLINE_MS, on_answer, check);
    return true;
}

static bool handle_cell_check(VrCall *call, GError **error)
{
    return vr_cell_query_answer(call, "check/", error);
}

const VrRoute vr_check_routes[] = {
    {"POST", "/api/v1/roles/cell/checks/{id}", VR_ROLE_CELL, handle_cell_check},
    {"POST",
     VR_GROUP_PATH "/runners/{name}/check",
     VR_ROLE_ADMINS,
     handle_runner_check,
     {"checkRunner", "Try each step of reaching a runner", .answer = "Check"}},
    {0},
};

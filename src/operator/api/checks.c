/* "runner check": the call waits while the runner's cell tries each step. */
#include "handlers.h"
#include "operator/core/permit.h"
#include "operator/core/registry.h"
#include "operator/fleet/cells.h"
#include "operator/fleet/fleet.h"
#include "operator/jenkins/controllers.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"
#include "varroa/model/runner.h"

#define DEADLINE_MS (85 * VR_SECOND) /* within what a client waits */

typedef struct {
    VrCall *call;
    char *id, *node;
    VrCellState *cell;
    VrTimer *deadline;
} Check;

static void check_free(void *data)
{
    Check *check = data;
    VrOperator *op = check->cell->op;
    op->checks = g_list_remove(op->checks, check);
    vr_feed_source_set(check->cell->feed, "check/", check->id, NULL);
    vr_timer_free(check->deadline);
    g_free(check->id);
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

static void on_deadline(void *data)
{
    Check *check = data;
    reply_with_failure(
        check->call, "cell",
        "the check did not end within 85 s; \"varroactl describe runner\" shows the cell's last word");
    check_free(check);
}

bool vr_handle_runner_check(VrCall *call, GError **error)
{
    VrOperator *op = call->op;
    const json_t *runner = vr_registry_get(op, &vr_kind_runner, NULL, call->params->pdata[0]);
    if (!runner || !vr_permit_sees(call, &vr_kind_runner, runner))
        return vr_fail(error, VR_ERROR_NOT_FOUND, "Runner \"%.253s\" not found",
                       (const char *)call->params->pdata[0]);
    g_autofree char *name = vr_runner_node_name(runner);
    const VrFleetNode *node = g_hash_table_lookup(op->nodes, name);
    if (!node->cell)
        return reply_with_failure(call, "settings", vr_json_text(vr_object_ready(runner), "message"));
    if (!vr_check_not_on_jenkins(runner, "the log of its launch is", error))
        return false;
    if (!vr_cell_is_connected(vr_cell_state(op, node->cell)))
        return reply_with_failure(
            call, "cell", "its cell is not in touch with the operator; ask a server admin to start it");
    for (const GList *entry = op->checks; entry; entry = entry->next) {
        if (vr_str_equal(((Check *)entry->data)->node, name))
            return vr_fail(error, VR_ERROR_CONFLICT,
                           "that runner is being checked already; wait for that to end");
    }

    Check *check = g_new(Check, 1);
    *check = (Check){call, vr_run_id_new(), g_strdup(name), vr_cell_state(op, node->cell),
                     vr_timer_new(op->loop, on_deadline, check)};
    op->checks = g_list_prepend(op->checks, check);
    vr_timer_start(check->deadline, DEADLINE_MS);
    vr_call_park(call, check_free, NULL, check);
    vr_feed_source_set(check->cell->feed, "check/", check->id, json_pack("{ss}", "node", name));
    return true;
}

bool vr_handle_cell_check(VrCall *call, GError **error)
{
    json_auto_t *answer = vr_call_json(call, error);
    for (const GList *entry = call->op->checks; entry && json_is_array(json_object_get(answer, "steps"));
         entry = entry->next) {
        Check *check = entry->data;
        if (vr_str_equal(check->id, call->params->pdata[0]) &&
            vr_str_equal(check->cell->name, vr_json_str(call->token, "cell"))) {
            reply(check->call, json_incref(json_object_get(answer, "steps")));
            check_free(check);
            break;
        }
    }
    return answer && vr_call_acknowledge(call);
}

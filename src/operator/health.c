#include "health.h"

#include "registry.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/runner.h"

#define FAULTS_TO_PAUSE 3
#define PAUSE_HEARTBEATS 20

/* A NULL @reason ends the pause. */
static void set_auto_pause(VrOperator *op, const VrFleetNode *node, const char *reason)
{
    const json_t *runner = vr_registry_get(op, &vr_kind_runner, NULL, node->runner);
    g_autofree char *now = reason ? vr_time_format(vr_wall_ms()) : NULL;
    json_t *status = vr_status_copy(runner);
    vr_json_put_str(status, "autoPauseReason", reason);
    vr_json_put_str(status, "autoPausedAt", now);
    vr_registry_stage_status(op, &vr_kind_runner, runner, status);
}

void vr_health_note(VrOperator *op, VrFleetNode *node, const char *fault)
{
    node->faults = fault ? node->faults + 1 : 0;
    if (node->faults < FAULTS_TO_PAUSE)
        return;
    g_autofree char *reason =
        g_strdup_printf("%u builds in a row met a fault; the last: %s", node->faults, fault);
    vr_log("operator", "pausing %s: %s", node->view.name, reason);
    set_auto_pause(op, node, reason);
}

void vr_health_forgive(VrOperator *op, const char *runner)
{
    g_autofree char *name = vr_runner_node_name(vr_registry_get(op, &vr_kind_runner, NULL, runner));
    VrFleetNode *node = g_hash_table_lookup(op->nodes, name);
    node->faults = 0;
    set_auto_pause(op, node, NULL);
}

void vr_health_tick(VrOperator *op)
{
    VrFleetNode *node;
    vr_table_foreach (op->nodes, node) {
        const json_t *runner =
            node->view.pause_cause ? vr_registry_get(op, &vr_kind_runner, NULL, node->runner) : NULL;
        if (runner && vr_wall_ms() - vr_time_parse(vr_json_str(runner, "status.autoPausedAt")) >=
                          PAUSE_HEARTBEATS * op->heartbeat_ms) {
            node->faults = MAX(node->faults, FAULTS_TO_PAUSE - 1);
            set_auto_pause(op, node, NULL);
        }
    }
}

#include "health.h"

#include "clouds.h"
#include "fleet_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/runner.h"

#define FAULTS_TO_PAUSE 3
#define PAUSE_HEARTBEATS 20

/* A NULL @reason ends the pause. */
static void set_auto_pause(VrOperator *op, const VrOwner *owner, const char *reason)
{
    const json_t *object = vr_registry_get(op, owner->kind, NULL, owner->name);
    g_autofree char *now = reason ? vr_time_format(vr_wall_ms()) : NULL;
    json_t *status = vr_status_copy(object);
    vr_json_put_str(status, "autoPauseReason", reason);
    vr_json_put_str(status, "autoPausedAt", now);
    vr_registry_stage_status(op, owner->kind, object, status);
}

void vr_health_note(VrOperator *op, VrOwner *owner, const char *fault)
{
    owner->faults = fault ? owner->faults + 1 : 0;
    if (owner->faults < FAULTS_TO_PAUSE)
        return;
    g_autofree char *reason =
        g_strdup_printf("%u builds in a row met a fault; the last: %s", owner->faults, fault);
    vr_log("operator", "pausing the %s %s: %s", owner->kind->name, owner->name, reason);
    set_auto_pause(op, owner, reason);
}

void vr_health_forgive(VrOperator *op, const VrKind *kind, const char *name)
{
    g_autofree char *node =
        kind == &vr_kind_runner ? vr_runner_node_name(vr_registry_get(op, kind, NULL, name)) : NULL;
    VrOwner *owner = node ? ((VrFleetNode *)g_hash_table_lookup(op->fleet->nodes, node))->owner
                          : &((VrFleetCloud *)g_hash_table_lookup(op->fleet->clouds, name))->owner;
    owner->faults = 0;
    set_auto_pause(op, owner, NULL);
}

static void end_pause_if_due(VrOperator *op, VrOwner *owner)
{
    const char *since =
        vr_json_str(vr_registry_get(op, owner->kind, NULL, owner->name), "status.autoPausedAt");
    if (since && vr_wall_ms() - vr_time_parse(since) >= PAUSE_HEARTBEATS * op->limits.heartbeat_ms) {
        owner->faults = MAX(owner->faults, FAULTS_TO_PAUSE - 1);
        set_auto_pause(op, owner, NULL);
    }
}

void vr_health_tick(VrOperator *op)
{
    const VrFleetNode *node;
    vr_table_foreach (op->fleet->nodes, node) {
        if (node->view.pause_cause)
            end_pause_if_due(op, node->owner);
    }
    VrFleetCloud *cloud;
    vr_table_foreach (op->fleet->clouds, cloud)
        end_pause_if_due(op, &cloud->owner);
}

#include "reconcile.h"

#include "operator/auth/tokens.h"
#include "operator/fleet/cells.h"
#include "operator/fleet/clouds.h"
#include "operator/fleet/egress.h"
#include "operator/gitlab/gitlab.h"
#include "operator/jenkins/controllers.h"
#include "operator/jobs/jobs.h"
#include "operator/kubesync/kubesync.h"
#include "operator/pipelines/pipelines.h"
#include "operator/runs/retention.h"
#include "operator/runs/runs.h"
#include "operator/stats/statistics.h"
#include "varroa/base/text.h"

/* So that a team made again under this name inherits nothing. */
static void delete_belongings(VrOperator *op, const json_t *team)
{
    vr_tokens_revoke_for(op, "tenant", vr_object_name(team));
    vr_fleet_remove_tenant(op, vr_object_name(team));
    vr_clouds_drop_team(op, vr_object_name(team));
    for (const VrKind *const *kind = vr_kinds; *kind; kind++) {
        g_autoptr(GPtrArray) objects = vr_registry_list(op, *kind);
        for (guint i = 0; i < objects->len && *kind != &vr_kind_cell; i++) {
            const json_t *object = objects->pdata[i];
            if ((vr_json_contains(vr_json_at(team, "spec.namespaces"), vr_object_namespace(object)) &&
                 !vr_kubesync_is_foreign(op, *kind, object)) ||
                vr_str_equal(vr_json_str(object, "spec.team"), vr_object_name(team)))
                vr_registry_stage(op, *kind, object, NULL, NULL);
        }
    }
}

/* A pinned key belongs to an address, as it does in known_hosts. */
static void forget_host_key_if_moved(VrOperator *op, const VrChange *change)
{
    if (!change->before ||
        (vr_json_same(vr_json_at(change->before, "spec.host"), vr_json_at(change->after, "spec.host")) &&
         vr_json_same(vr_json_at(change->before, "spec.port"), vr_json_at(change->after, "spec.port"))))
        return;
    const json_t *runner = vr_registry_get(op, &vr_kind_runner, NULL, vr_object_name(change->after));
    json_t *status = vr_status_copy(runner);
    json_object_del(status, "hostKey");
    json_object_del(status, "offeredHostKey");
    if (!vr_json_same(vr_json_at(change->before, "spec.host"), vr_json_at(change->after, "spec.host")))
        json_object_del(status, "addresses");
    vr_registry_stage_status(op, &vr_kind_runner, runner, status);
}

static void note_team_of_namespace(VrOperator *op, const char *namespace, GHashTable *teams)
{
    const VrTenant *tenant;
    vr_table_foreach (op->tenants, tenant) {
        const json_t *team = vr_registry_get(op, &vr_kind_team, NULL, tenant->name);
        if (vr_str_equal(vr_json_str(team, "spec.pipelines.agentNamespace"), namespace))
            g_hash_table_add(teams, g_strdup(tenant->name));
    }
}

static void sync_runners_of(VrOperator *op, GHashTable *teams)
{
    g_autoptr(GPtrArray) runners = vr_registry_list(op, &vr_kind_runner);
    for (guint i = 0; i < runners->len; i++) {
        if (!teams || g_hash_table_contains(teams, vr_json_text(runners->pdata[i], "spec.team")))
            vr_fleet_sync_runner(op, vr_object_name(runners->pdata[i]));
    }
}

static void reconcile_owners(VrOperator *op, const VrChange *change, GHashTable *teams)
{
    const json_t *object = change->after ?: change->before;
    if (change->kind == &vr_kind_team && !change->after) {
        delete_belongings(op, object);
    } else if (change->kind == &vr_kind_team) {
        VrTenant *tenant = vr_fleet_add_tenant(op, object);
        if (!change->before || !vr_json_same(vr_json_at(change->before, "spec.namespaces"),
                                             vr_json_at(object, "spec.namespaces")))
            tenant->history_from = change->revision;
        if (change->before && !vr_json_same(vr_json_at(change->before, "spec.pipelines.retention"),
                                            vr_json_at(object, "spec.pipelines.retention")))
            vr_retention_reconsider(op, tenant->uid);
        g_hash_table_add(teams, g_strdup(vr_object_name(object)));
    } else if (change->kind == &vr_kind_cell && !change->after) {
        vr_tokens_revoke_for(op, "cell", vr_object_name(object));
        vr_cell_publish(op, vr_object_name(object), NULL);
    } else if (change->kind == &vr_kind_secret) {
        note_team_of_namespace(op, vr_object_namespace(object), teams);
    }
}

static void sync_definitions(VrOperator *op, VrChange *const *changes, size_t count)
{
    g_autoptr(GHashTable) teams = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < count; i++)
        vr_definitions_follow(op, changes[i], teams);
    const char *name;
    vr_table_foreach (teams, name) {
        if (g_hash_table_contains(op->tenants, name))
            vr_definitions_sync(op, g_hash_table_lookup(op->tenants, name));
    }
}

void vr_reconcile(VrOperator *op, VrChange *const *changes, size_t count)
{
    g_autoptr(GHashTable) teams = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool placement_is_stale = false, clouds_are_stale = false, egress_is_stale = false;
    for (size_t i = 0; i < count; i++) {
        reconcile_owners(op, changes[i], teams);
        clouds_are_stale |=
            vr_clouds_depend_on(op, changes[i]->kind, changes[i]->after ?: changes[i]->before);
        if (vr_controllers_depend_on(changes[i]))
            vr_controllers_touch(op);
        egress_is_stale |= vr_egress_depends_on(changes[i]);
        placement_is_stale |= vr_placement_depends_on(op, changes[i]);
    }
    if (placement_is_stale) {
        vr_reconcile_placement(op);
        vr_pipelines_follow_placement(op);
    }

    for (size_t i = 0; i < count; i++) {
        const VrChange *change = changes[i];
        if (change->kind == &vr_kind_runner && !change->after) {
            vr_fleet_remove_runner(op, change->before);
        } else if (change->kind == &vr_kind_runner) {
            forget_host_key_if_moved(op, change);
            vr_fleet_sync_runner(op, vr_object_name(change->after));
        }
    }
    if (g_hash_table_size(teams) > 0)
        sync_runners_of(op, teams);
    if (clouds_are_stale)
        vr_clouds_sync(op);
    sync_definitions(op, changes, count);
    vr_gitlab_reconcile(op, changes, count);
    if (egress_is_stale)
        vr_egress_reconcile(op);
    for (size_t i = 0; i < count; i++) {
        if (!changes[i]->after)
            vr_statistics_forget(op, vr_object_uid(changes[i]->before));
    }
    vr_runs_schedule_changed(op);
}

void vr_reconcile_everything(VrOperator *op)
{
    g_autoptr(GPtrArray) teams = vr_registry_list(op, &vr_kind_team);
    for (guint i = 0; i < teams->len; i++)
        vr_fleet_add_tenant(op, teams->pdata[i]);
    vr_reconcile_placement(op);
    vr_pipelines_follow_placement(op);
    sync_runners_of(op, NULL);
    vr_controllers_touch(op);
    vr_egress_reconcile(op);
    vr_clouds_sync(op);
}

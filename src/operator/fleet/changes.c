/* What follows for the fleet from changes to objects. It only stages; the registry commits. */
#include "fleet_private.h"
#include "varroa/base/text.h"

/* So that a team made again under this name inherits nothing. */
static void delete_belongings(VrOperator *op, const json_t *team)
{
    vr_fleet_remove_tenant(op, vr_object_name(team));
    vr_clouds_drop_team(op, vr_object_name(team));
    for (const VrKind *const *kind = vr_kinds; *kind; kind++) {
        g_autoptr(GPtrArray) objects = vr_registry_list(op, *kind);
        for (guint i = 0; i < objects->len && *kind != &vr_kind_cell; i++) {
            const json_t *object = objects->pdata[i];
            if ((vr_json_contains(vr_json_at(team, "spec.namespaces"), vr_object_namespace(object)) &&
                 !vr_backend_is_foreign(op, *kind, object)) ||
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
    vr_table_foreach (op->fleet->tenants, tenant) {
        const json_t *team = vr_registry_get(op, &vr_kind_team, NULL, tenant->name);
        if (vr_str_equal(vr_json_str(team, "spec.pipelines.agentNamespace"), namespace))
            g_hash_table_add(teams, g_strdup(tenant->name));
    }
}

void vr_fleet_sync_runners(VrOperator *op, GHashTable *teams)
{
    g_autoptr(GPtrArray) runners = vr_registry_list(op, &vr_kind_runner);
    for (guint i = 0; i < runners->len; i++) {
        if (!teams || g_hash_table_contains(teams, vr_json_text(runners->pdata[i], "spec.team")))
            vr_fleet_sync_runner(op, vr_object_name(runners->pdata[i]));
    }
}

/* Adds to @teams the names of those whose runners need syncing. */
static void follow_owners(VrOperator *op, const VrChange *change, GHashTable *teams)
{
    const json_t *object = change->after ?: change->before;
    if (change->kind == &vr_kind_team && !change->after) {
        delete_belongings(op, object);
    } else if (change->kind == &vr_kind_team) {
        vr_fleet_add_tenant(op, object);
        g_hash_table_add(teams, g_strdup(vr_object_name(object)));
    } else if (change->kind == &vr_kind_cell && !change->after) {
        vr_cell_publish(op, vr_object_name(object), NULL);
    } else if (change->kind == &vr_kind_secret) {
        note_team_of_namespace(op, vr_object_namespace(object), teams);
    }
}

static void follow_runner(VrOperator *op, const VrChange *change)
{
    if (!change->after) {
        vr_fleet_remove_runner(op, change->before);
        return;
    }
    forget_host_key_if_moved(op, change);
    vr_fleet_sync_runner(op, vr_object_name(change->after));
}

void vr_fleet_follow_changes(VrOperator *op, VrChange *const *changes, size_t count)
{
    g_autoptr(GHashTable) teams = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool placement_is_stale = false, clouds_are_stale = false, egress_is_stale = false;
    for (size_t i = 0; i < count; i++) {
        follow_owners(op, changes[i], teams);
        clouds_are_stale |=
            vr_clouds_depend_on(op, changes[i]->kind, changes[i]->after ?: changes[i]->before);
        egress_is_stale |= vr_egress_depends_on(changes[i]);
        placement_is_stale |= vr_placement_depends_on(op, changes[i]);
    }
    if (placement_is_stale)
        vr_placement_sync(op);
    for (size_t i = 0; i < count; i++) {
        if (changes[i]->kind == &vr_kind_runner)
            follow_runner(op, changes[i]);
    }
    if (g_hash_table_size(teams) > 0)
        vr_fleet_sync_runners(op, teams);
    if (clouds_are_stale)
        vr_clouds_sync(op);
    if (egress_is_stale)
        vr_egress_reconcile(op);
}

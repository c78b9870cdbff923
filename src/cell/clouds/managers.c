/* Each manager is looked at once a heartbeat, and more often while it is not running. */
#include "cell/core/core.h"
#include "cell/status.h"
#include "clouds_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define FIRST_PAUSE_MS 100

typedef struct {
    VrCell *cell;
    char *uid;
    json_t *spec; /* from the feed */
    VrServiceReconcile *reconcile;
    VrTimer *look;
    unsigned failures;
    json_t *report;
} Manager;

static void stop_tending(Manager *manager)
{
    if (manager->reconcile)
        manager->reconcile->cancel(manager->reconcile);
    manager->reconcile = NULL;
}

void vr_manager_free(void *data)
{
    Manager *manager = data;
    stop_tending(manager);
    vr_timer_free(manager->look);
    json_decref(manager->spec);
    json_decref(manager->report);
    g_free(manager->uid);
    g_free(manager);
}

static VrCellCloud *cloud_of(const Manager *manager)
{
    return g_hash_table_lookup(manager->cell->clouds->by_uid, vr_json_text(manager->spec, "cloud"));
}

static void on_tended(void *data, const char *reason, const char *message)
{
    Manager *manager = data;
    json_auto_t *report =
        json_pack("{ss ss*}", "revision", vr_json_text(manager->spec, "revision"), "reason", reason);
    vr_json_put_str(report, "message", message);
    json_object_set(report, "paused", json_object_get(manager->spec, "paused"));
    int64_t heartbeat_ms = vr_cell_heartbeat_ms(manager->cell);
    manager->reconcile = NULL;
    manager->failures = reason ? manager->failures + 1 : 0;
    vr_timer_start(manager->look,
                   reason ? vr_backoff_ms(manager->failures, FIRST_PAUSE_MS, heartbeat_ms) : heartbeat_ms);
    if (vr_json_same(report, manager->report))
        return;
    json_decref(manager->report);
    manager->report = json_incref(report);
    vr_cell_cloud_changed(cloud_of(manager));
}

static void look(void *data)
{
    Manager *manager = data;
    VrCellCloud *cloud = cloud_of(manager);
    json_t *engine = cloud ? json_object_get(cloud->entry, "docker") : NULL;
    bool is_pod = vr_json_at(manager->spec, "pod") != NULL;
    /* vr_managers_follow() says when the cloud has changed. A paused container is the sweep's to stop. */
    if (!cloud || cloud->retiring || !cloud->about || is_pod != !engine ||
        (engine && vr_json_bool(manager->spec, "paused")))
        return;
    manager->reconcile =
        engine ? vr_engine_reconcile_service(cloud->engine, engine, manager->spec, on_tended, manager)
               : vr_cluster_reconcile_service(cloud->cluster, manager->spec, on_tended, manager);
}

static void look_afresh(Manager *manager)
{
    stop_tending(manager);
    manager->failures = 0;
    vr_timer_start(manager->look, 0);
}

static const json_t *spec_for(void *cloud, const char *uid)
{
    const Manager *manager = g_hash_table_lookup(((VrCellCloud *)cloud)->cell->clouds->managers, uid);
    return manager ? manager->spec : NULL;
}

static void sweep_again(void *data)
{
    VrCellCloud *cloud = data;
    vr_cell_cloud_linger(cloud);
    if (!vr_timer_pending(cloud->sweep_managers))
        vr_timer_start(cloud->sweep_managers, vr_backoff_ms(cloud->manager_sweeps++, FIRST_PAUSE_MS,
                                                            vr_cell_heartbeat_ms(cloud->cell)));
}

void vr_managers_sweep(void *data)
{
    VrCellCloud *cloud = data;
    cloud->service_sweep = (VrServiceSweep){cloud->uid, spec_for, sweep_again, cloud};
    if (!cloud->about)
        return;
    if (vr_json_at(cloud->entry, "docker")) {
        vr_engine_sweep_services(cloud->engine, &cloud->service_sweep);
        return;
    }
    const char *namespace;
    json_t *unused;
    json_object_foreach (cloud->manager_namespaces, namespace, unused)
        vr_cluster_sweep_services(cloud->cluster, namespace, &cloud->service_sweep);
}

static void sweep_soon(VrCellCloud *cloud)
{
    if (!cloud)
        return;
    cloud->manager_sweeps = 0;
    vr_timer_start(cloud->sweep_managers, 0);
}

void vr_managers_follow(VrCellCloud *cloud)
{
    Manager *manager;
    json_object_update(cloud->manager_namespaces, json_object_get(cloud->entry, "namespaces"));
    vr_table_foreach (cloud->cell->clouds->managers, manager) {
        if (cloud_of(manager) == cloud && (!manager->reconcile || !cloud->about || cloud->retiring))
            look_afresh(manager);
    }
    sweep_soon(cloud);
}

void vr_manager_update(VrCell *cell, const char *uid, const json_t *entry)
{
    Manager *manager = g_hash_table_lookup(cell->clouds->managers, uid);
    if (manager)
        sweep_soon(cloud_of(manager));
    if (!entry) {
        g_hash_table_remove(cell->clouds->managers, uid);
        return;
    }
    if (!manager) {
        manager = g_new(Manager, 1);
        *manager =
            (Manager){.cell = cell, .uid = g_strdup(uid), .look = vr_timer_new(cell->loop, look, manager)};
        g_hash_table_insert(cell->clouds->managers, manager->uid, manager);
    }
    json_decref(manager->spec);
    manager->spec = json_incref((json_t *)entry);
    g_clear_pointer(&manager->report, json_decref);
    look_afresh(manager);
}

json_t *vr_managers_describe(const VrCell *cell)
{
    json_t *reports = json_object();
    const Manager *manager;
    vr_table_foreach (cell->clouds->managers, manager)
        json_object_set(reports, manager->uid, manager->report);
    return reports;
}

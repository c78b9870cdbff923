/* Each manager is looked at once a heartbeat, and more often while it is not running. */
#include "clouds_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define FIRST_PAUSE_MS 100

typedef struct {
    VrCell *cell;
    char *uid;
    json_t *spec; /* from the feed; most of it is for its cloud's driver */
    VrCloudCall *reconcile;
    VrTimer *look;
    unsigned failures;

    bool has_report;        /* on this spec */
    char *reason, *message; /* as a VrServiceCallback has them */
} Manager;

static void stop_reconciling(Manager *manager)
{
    if (manager->reconcile)
        manager->reconcile->cancel(manager->reconcile);
    manager->reconcile = NULL;
}

void vr_manager_free(void *data)
{
    Manager *manager = data;
    stop_reconciling(manager);
    vr_timer_free(manager->look);
    json_decref(manager->spec);
    g_free(manager->reason);
    g_free(manager->message);
    g_free(manager->uid);
    g_free(manager);
}

static VrCellCloud *cloud_of(const Manager *manager)
{
    return vr_cell_cloud_find(manager->cell, vr_json_text(manager->spec, "cloud"));
}

static bool is_in_service(const VrCellCloud *cloud)
{
    return cloud && cloud->about && !cloud->retiring;
}

static void on_reconciled(void *data, const char *reason, const char *message)
{
    Manager *manager = data;
    int64_t heartbeat_ms = vr_cell_heartbeat_ms(manager->cell);
    manager->reconcile = NULL;
    manager->failures = reason ? manager->failures + 1 : 0;
    vr_timer_start(manager->look,
                   reason ? vr_backoff_ms(manager->failures, FIRST_PAUSE_MS, heartbeat_ms) : heartbeat_ms);
    if (manager->has_report && vr_str_equal(reason, manager->reason) &&
        vr_str_equal(message, manager->message))
        return;
    manager->has_report = true;
    vr_str_set(&manager->reason, reason);
    vr_str_set(&manager->message, message);
    vr_cell_status_changed(manager->cell);
}

static void look(void *data)
{
    Manager *manager = data;
    const VrCellCloud *cloud = cloud_of(manager);
    /* vr_managers_follow() says when the cloud has changed. */
    if (!is_in_service(cloud) || !cloud->backend->driver->keep_service)
        return;
    manager->reconcile =
        cloud->backend->driver->keep_service(cloud->backend, manager->spec, on_reconciled, manager);
}

static void look_afresh(Manager *manager)
{
    stop_reconciling(manager);
    manager->failures = 0;
    vr_timer_start(manager->look, 0);
}

/* --- Removing those that are not wanted. */

const json_t *vr_managers_find_spec(void *data, const char *uid)
{
    const VrCellCloud *cloud = data;
    const Manager *manager = g_hash_table_lookup(cloud->cell->clouds->managers, uid);
    return manager ? manager->spec : NULL;
}

void vr_managers_sweep_again(void *data)
{
    VrCellCloud *cloud = data;
    vr_cell_cloud_linger(cloud);
    if (!vr_timer_pending(cloud->sweep_managers))
        vr_timer_start(cloud->sweep_managers, vr_backoff_ms(cloud->manager_sweeps++, FIRST_PAUSE_MS,
                                                            vr_cell_heartbeat_ms(cloud->cell)));
}

void vr_managers_sweep(void *data)
{
    const VrCellCloud *cloud = data;
    if (cloud->about && cloud->backend->driver->sweep_services)
        cloud->backend->driver->sweep_services(cloud->backend);
}

static void sweep_soon(VrCellCloud *cloud)
{
    if (!cloud)
        return;
    cloud->manager_sweeps = 0;
    vr_timer_start(cloud->sweep_managers, 0);
}

/* --- Following the feed. */

void vr_managers_follow(VrCellCloud *cloud)
{
    Manager *manager;
    vr_table_foreach (cloud->cell->clouds->managers, manager) {
        if (cloud_of(manager) == cloud && (!manager->reconcile || !is_in_service(cloud)))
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
    manager->has_report = false;
    look_afresh(manager);
}

static json_t *describe(const Manager *manager)
{
    json_t *report =
        json_pack("{ss ss*}", "revision", vr_json_text(manager->spec, "revision"), "reason", manager->reason);
    vr_json_put_str(report, "message", manager->message);
    json_object_set(report, "paused", json_object_get(manager->spec, "paused"));
    return report;
}

json_t *vr_managers_describe(const VrCell *cell)
{
    json_t *reports = json_object();
    const Manager *manager;
    vr_table_foreach (cell->clouds->managers, manager) {
        if (manager->has_report)
            json_object_set_new(reports, manager->uid, describe(manager));
    }
    return reports;
}

/* One cloud's life, whatever its driver: checking it, sweeping it, moving it and retiring it. */
#include <unistd.h>

#include "clouds_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"

#define FIRST_RETRY_MS 125
#define RETIRE_MS (40 * VR_SECOND)       /* long enough to stop its builds, and remove their containers */
#define LONGEST_RETIRE_MS (25 * VR_HOUR) /* longer than a manager may take to finish its jobs */

VrCellCloud *vr_cell_cloud_find(const VrCell *cell, const char *uid)
{
    return g_hash_table_lookup(cell->clouds->by_uid, uid);
}

VrCloud *vr_cell_cloud_backend(const VrCellCloud *cloud)
{
    return cloud->backend;
}

const char *vr_cell_cloud_fault(const VrCellCloud *cloud)
{
    return cloud->fault;
}

const char *const *vr_cell_cloud_labels(const VrCellCloud *cloud, const char *team_uid)
{
    const VrCloudTeam *team = vr_cloud_config_team(cloud->owner.config, team_uid);
    return team && !cloud->retiring ? (const char *const *)team->labels : NULL;
}

json_t *vr_cell_clouds_describe(const VrCell *cell)
{
    json_t *clouds = json_array();
    const VrCellCloud *cloud;
    vr_table_foreach (cell->clouds->by_uid, cloud) {
        const VrCloudConfig *config = cloud->owner.config;
        if (!cloud->retiring)
            json_array_append_new(clouds, json_pack("{ss ss sb ss* sO*}", "name", config->name, "revision",
                                                    config->revision, "online", cloud->about != NULL,
                                                    "message", cloud->fault, "about", cloud->about));
    }
    return clouds;
}

/* --- Listeners. */

void vr_cell_clouds_listen(VrCell *cell, const VrCloudListener *listener)
{
    cell->clouds->listeners = g_slist_append(cell->clouds->listeners, (void *)listener);
}

static void tell_online(const VrCellCloud *cloud)
{
    for (const GSList *each = cloud->cell->clouds->listeners; each; each = each->next)
        ((const VrCloudListener *)each->data)->online(cloud->cell, cloud);
}

static void tell_left(const VrCellCloud *cloud, const char *reason)
{
    for (const GSList *each = cloud->cell->clouds->listeners; each; each = each->next)
        ((const VrCloudListener *)each->data)->left(cloud->cell, cloud, reason);
}

/* --- Sweeps. */

static bool wants_run(void *data, const char *id)
{
    const VrCellCloud *cloud = data;
    return vr_listeners_need_attempt(cloud->cell, id);
}

/* Any of the cell's clouds may, since several can share an engine. */
static bool wants_team(void *data, const char *uid)
{
    const VrCellCloud *asking = data, *cloud;
    vr_table_foreach (asking->cell->clouds->by_uid, cloud) {
        if (!cloud->retiring && vr_cloud_config_team(cloud->owner.config, uid))
            return true;
    }
    return false;
}

static bool serves_team(void *cloud, const char *uid)
{
    return vr_cell_cloud_labels(cloud, uid) != NULL;
}

static void sweep(void *data)
{
    VrCellCloud *cloud = data;
    VrCloud *backend = cloud->backend;
    vr_managers_follow(cloud);
    vr_timer_start(cloud->sweep, cloud->retiring ? RETIRE_MS / 3 : backend->sweep_interval_ms);
    if (!cloud->about)
        return;
    backend->driver->sweep(backend);
    if (cloud->retiring && backend->driver->sweep_images)
        backend->driver->sweep_images(backend, true);
}

static void sweep_images(void *data)
{
    VrCellCloud *cloud = data;
    if (cloud->about)
        cloud->backend->driver->sweep_images(cloud->backend, false);
    vr_timer_start(cloud->sweep_images, cloud->backend->image_sweep_interval_ms);
}

/* --- Health. */

/* Every change of health goes through here. It has either an @about or a @fault. */
static void set_health(VrCellCloud *cloud, const json_t *about, const char *fault)
{
    json_decref(cloud->about);
    cloud->about = json_deep_copy(about);
    vr_str_set(&cloud->fault, fault);
    vr_cell_status_changed(cloud->cell);
}

static void on_checked(void *data, const json_t *about, const char *fault)
{
    VrCellCloud *cloud = data;
    if (cloud->retiring)
        return;
    g_autofree char *message = fault ? vr_text_printable(cloud->tunnel_fault ?: fault, -1, 900) : NULL;
    cloud->failures = fault ? cloud->failures + 1 : 0;
    int64_t heartbeat_ms = vr_cell_heartbeat_ms(cloud->cell);
    vr_timer_start(cloud->check,
                   fault ? vr_backoff_ms(cloud->failures, FIRST_RETRY_MS, heartbeat_ms) : heartbeat_ms);
    if (vr_json_same(about, cloud->about) && vr_str_equal(message, cloud->fault))
        return;

    vr_log("cell", "the cloud %s is %s%s", cloud->owner.config->name, fault ? "offline: " : "online",
           message ?: "");
    set_health(cloud, about, message);
    vr_timer_start(cloud->sweep, 0);
    if (!fault)
        tell_online(cloud);
}

void vr_cell_cloud_check(VrCellCloud *cloud)
{
    g_clear_pointer(&cloud->tunnel_fault, g_free);
    cloud->backend->driver->check(cloud->backend);
}

static void on_check_due(void *data)
{
    VrCellCloud *cloud = data;
    if (!cloud->retiring) {
        vr_cell_cloud_check(cloud);
        return;
    }
    g_autofree char *record = g_strdup(cloud->owner.record_path);
    g_hash_table_remove(cloud->cell->clouds->by_uid, cloud->owner.cloud_uid);
    unlink(record);
}

static void dial(VrCellCloud *cloud)
{
    vr_cloud_tunnel_close(cloud);
    g_autoptr(VrEndpoint) tunnel = cloud->owner.config->runner ? vr_cloud_tunnel_open(cloud) : NULL;
    cloud->backend->driver->connect(cloud->backend, tunnel);
    set_health(cloud, NULL, "the cell is dialling it");
    vr_cell_cloud_check(cloud);
}

/* --- Following the feed. */

static VrCellCloud *add_cloud(VrCell *cell, const char *uid, const VrCloudDriver *driver,
                              const char *location)
{
    static const VrCloudHandlers handlers = {.checked = on_checked,
                                             .wants_run = wants_run,
                                             .wants_team = wants_team,
                                             .serves_team = serves_team,
                                             .find_service = vr_managers_find_spec,
                                             .services_remain = vr_managers_sweep_again};
    VrCellCloud *cloud = g_new(VrCellCloud, 1);
    *cloud = (VrCellCloud){
        .cell = cell,
        .owner = {.loop = cell->loop,
                  .installation = g_strdup(vr_json_text(vr_cell_config(cell), "installation")),
                  .cell = cell->name,
                  .cloud_uid = g_strdup(uid),
                  .record_path = g_strdup_printf("%s/images-%s-%.8s.json", cell->directory, uid, location),
                  .kubeconfig = cell->kubeconfig,
                  .handlers = &handlers,
                  .data = cloud},
        .check = vr_timer_new(cell->loop, on_check_due, cloud),
        .sweep = vr_timer_new(cell->loop, sweep, cloud),
        .sweep_images = vr_timer_new(cell->loop, sweep_images, cloud),
        .tunnel_listener = -1,
        .sweep_managers = vr_timer_new(cell->loop, vr_managers_sweep, cloud)};
    cloud->backend = driver->open(&cloud->owner);
    g_hash_table_insert(cell->clouds->by_uid, cloud->owner.cloud_uid, cloud);
    return cloud;
}

static void retire(VrCellCloud *cloud)
{
    cloud->retiring = true;
    cloud->retire_by = vr_monotonic_ms() + LONGEST_RETIRE_MS;
    vr_timer_start(cloud->sweep, 0);
    vr_timer_start(cloud->check, RETIRE_MS);
}

void vr_cell_cloud_retire(VrCell *cell, const char *uid)
{
    VrCellCloud *cloud = vr_cell_cloud_find(cell, uid);
    if (cloud)
        retire(cloud);
}

void vr_cell_cloud_linger(VrCellCloud *cloud)
{
    if (cloud->retiring && vr_monotonic_ms() < cloud->retire_by)
        vr_timer_start(cloud->check, RETIRE_MS);
}

/* Takes @uid. */
static void rename_cloud(VrCellCloud *cloud, char *uid)
{
    g_hash_table_steal(cloud->cell->clouds->by_uid, cloud->owner.cloud_uid);
    g_free(cloud->owner.cloud_uid);
    cloud->owner.cloud_uid = uid;
    g_hash_table_insert(cloud->cell->clouds->by_uid, uid, cloud);
}

static char *uid_once_left(const char *uid, const char *location)
{
    return g_strconcat(uid, "-", location, NULL);
}

/* It stays under another name, to clean up the place that the cloud has left. */
static void leave_behind(VrCellCloud *cloud)
{
    const VrCloudConfig *config = cloud->owner.config;
    g_autofree char *reason = g_strconcat("the cloud was moved to another ", config->type->place, NULL);
    tell_left(cloud, reason);
    rename_cloud(cloud, uid_once_left(cloud->owner.cloud_uid, config->location));
    retire(cloud);
}

static VrCellCloud *cloud_at(VrCell *cell, const char *uid, const VrCloudDriver *driver, const char *location)
{
    VrCellCloud *cloud = vr_cell_cloud_find(cell, uid);
    if (cloud && vr_str_equal(location, cloud->owner.config->location))
        return cloud;
    if (cloud)
        leave_behind(cloud);

    /* One that was left there is taken up again, or it would go on removing the images and their record. */
    g_autofree char *left = uid_once_left(uid, location);
    cloud = vr_cell_cloud_find(cell, left);
    if (!cloud)
        return add_cloud(cell, uid, driver, location);
    rename_cloud(cloud, g_strdup(uid));
    return cloud;
}

void vr_cell_cloud_configure(VrCell *cell, const char *uid, const VrCloudDriver *driver,
                             VrCloudConfig *config)
{
    VrCellCloud *cloud = cloud_at(cell, uid, driver, config->location);
    g_autoptr(VrCloudConfig) before = cloud->owner.config;
    bool must_dial = !before || cloud->retiring || !vr_str_equal(config->revision, before->revision);
    cloud->retiring = false;
    cloud->owner.config = config;

    VrCloud *backend = cloud->backend;
    backend->driver->configure(backend);
    vr_timer_start(cloud->sweep, 0);
    if (backend->driver->sweep_images)
        vr_timer_start(cloud->sweep_images, MIN(backend->image_sweep_interval_ms, VR_MINUTE));
    if (must_dial)
        dial(cloud);
    else
        vr_cell_status_changed(cell);
}

void vr_cell_cloud_free(void *data)
{
    VrCellCloud *cloud = data;
    tell_left(cloud, "the cloud left the cell");
    vr_capacity_queries_leave_cloud(cloud);
    cloud->backend->driver->free(cloud->backend);
    vr_cloud_tunnel_close(cloud);
    vr_timer_free(cloud->check);
    vr_timer_free(cloud->sweep);
    vr_timer_free(cloud->sweep_images);
    vr_timer_free(cloud->sweep_managers);
    vr_cloud_config_free(cloud->owner.config);
    g_free(cloud->owner.cloud_uid);
    g_free(cloud->owner.installation);
    g_free(cloud->owner.record_path);
    json_decref(cloud->about);
    g_free(cloud->fault);
    g_free(cloud->tunnel_fault);
    g_free(cloud);
}

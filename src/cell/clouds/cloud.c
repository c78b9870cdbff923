#include <unistd.h>

#include "cell/attempt/attempt.h"
#include "cell/core/core.h"
#include "cell/status.h"
#include "clouds_private.h"
#include "varroa/base/address.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"

#define RETIRE_MS                                                                                            \
    (40 * VR_SECOND) /* long enough for its builds to be stopped, and their containers removed */
#define LONGEST_RETIRE_MS (25 * VR_HOUR) /* longer than a manager may take to finish its jobs */

static int64_t span_of(const VrCellCloud *cloud, const char *field)
{
    int64_t ms = VR_HOUR;
    vr_duration_parse(vr_json_text(json_object_get(cloud->entry, "docker"), field), &ms, NULL);
    return ms;
}

/* Of any of the cell's clouds, since several may share an engine. */
static bool is_wanted(void *data, const char *what, const char *id)
{
    const VrCell *cell = data;
    if (vr_str_equal(what, "run"))
        return vr_node_handle_is_live(cell, id);
    const VrCellCloud *cloud;
    vr_table_foreach (cell->clouds->by_uid, cloud) {
        if (!cloud->retiring && json_object_get(json_object_get(cloud->entry, "teams"), id))
            return true;
    }
    return false;
}

static bool is_cluster(const VrCellCloud *cloud)
{
    return json_object_get(cloud->entry, "kubernetes") != NULL;
}

static void sweep_cluster(VrCellCloud *cloud)
{
    const char *namespace;
    json_t *unused;
    json_object_foreach (cloud->about ? json_object_get(cloud->entry, "namespaces") : NULL, namespace, unused)
        vr_cluster_sweep(cloud->cluster, namespace, is_wanted, cloud->cell);
    int64_t interval_ms = vr_json_int(cloud->entry, "kubernetes.orphanCleanupIntervalSeconds") * VR_SECOND;
    vr_timer_start(cloud->sweep, cloud->retiring ? RETIRE_MS / 3 : interval_ms);
}

static void sweep(void *data)
{
    VrCellCloud *cloud = data;
    vr_managers_follow(cloud);
    if (is_cluster(cloud)) {
        sweep_cluster(cloud);
        return;
    }
    if (cloud->about)
        vr_engine_sweep(cloud->engine, is_wanted, cloud->cell);
    if (cloud->about && cloud->retiring && vr_json_bool(cloud->entry, "docker.imageCleanup.enabled"))
        vr_engine_sweep_images(cloud->engine, 0);
    vr_timer_start(cloud->sweep,
                   cloud->retiring ? RETIRE_MS / 3 : span_of(cloud, "containerCleanup.interval"));
}

static void sweep_images(void *data)
{
    VrCellCloud *cloud = data;
    if (cloud->about && vr_json_bool(cloud->entry, "docker.imageCleanup.enabled"))
        vr_engine_sweep_images(cloud->engine, span_of(cloud, "imageCleanup.maxIdle"));
    vr_timer_start(cloud->sweep_images, span_of(cloud, "imageCleanup.interval"));
}

static const VrCellNode *runner_of(const VrCellCloud *cloud)
{
    return vr_cell_node_find(cloud->cell, vr_json_text(cloud->entry, "node"));
}

static void on_checked(void *data, const json_t *about, const char *fault)
{
    VrCellCloud *cloud = data;
    g_autofree char *message = fault ? vr_text_printable(cloud->tunnel_fault ?: fault, -1, 900) : NULL;
    if (cloud->retiring)
        return;
    cloud->failures = fault ? cloud->failures + 1 : 0;
    int64_t heartbeat_ms = vr_cell_heartbeat_ms(cloud->cell);
    vr_timer_start(cloud->check, fault ? vr_backoff_ms(cloud->failures, 125, heartbeat_ms) : heartbeat_ms);
    if (vr_json_same(about, cloud->about) && vr_str_equal(message, cloud->message))
        return;

    vr_log("cell", "the cloud %s is %s%s", vr_json_text(cloud->entry, "name"), fault ? "offline: " : "online",
           message ?: "");
    json_decref(cloud->about);
    cloud->about = json_deep_copy(about);
    vr_str_set(&cloud->message, message);
    vr_cell_cloud_changed(cloud);
    vr_timer_start(cloud->sweep, 0);
}

void vr_cell_cloud_check(void *data)
{
    VrCellCloud *cloud = data;
    g_clear_pointer(&cloud->tunnel_fault, g_free);
    if (is_cluster(cloud))
        vr_cluster_check(cloud->cluster, on_checked, cloud);
    else
        vr_engine_check(cloud->engine, on_checked, cloud);
}

static void on_check_due(void *data)
{
    VrCellCloud *cloud = data;
    if (!cloud->retiring) {
        vr_cell_cloud_check(cloud);
        return;
    }
    g_autofree char *record = g_strdup(cloud->image_record);
    g_hash_table_remove(cloud->cell->clouds->by_uid, cloud->uid);
    unlink(record);
}

/* A tunnel may outlive its cloud, so it finds the clouds through their runner. */
static void on_tunnel_failed(void *data, const char *cause)
{
    const VrCellNode *runner = data;
    VrCellCloud *cloud;
    vr_table_foreach (runner->cell->clouds->by_uid, cloud) {
        if (runner_of(cloud) != runner)
            continue;
        g_free(cloud->tunnel_fault);
        cloud->tunnel_fault = g_strdup_printf("cannot reach an engine on %s: %s", runner->name, cause);
    }
}

/* Any local process can find an abstract socket, so only this one's own connections are served. */
static void on_tunnel_wanted(void *data, uint32_t events)
{
    VrCellCloud *cloud = data;
    const VrCellNode *runner = runner_of(cloud);
    struct ucred peer;
    g_auto(VrFd) socket = accept4(cloud->tunnel_listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0 || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        peer.pid != getpid())
        return;
    if (runner && runner->machine && runner->online) {
        vr_machine_dial_engine(runner->machine, g_steal_fd(&socket), on_tunnel_failed, (void *)runner);
        return;
    }
    g_free(cloud->tunnel_fault);
    cloud->tunnel_fault = g_strdup_printf("its runner %s is offline", vr_json_text(cloud->entry, "node"));
}

static void close_tunnel_listener(VrCellCloud *cloud)
{
    g_clear_pointer(&cloud->tunnel_watch, vr_watch_free);
    vr_fd_close(g_steal_fd(&cloud->tunnel_listener));
}

/* libcurl wants a socket to connect to, so the cell is the listener at its other end. */
static VrEndpoint *open_tunnel_listener(VrCellCloud *cloud)
{
    g_autofree char *random = vr_random_hex(16), *name = g_strconcat("varroa-", random, NULL);
    VrEndpoint *endpoint = vr_endpoint_new_local(name);
    endpoint->is_foreign = true;
    vr_str_set(&endpoint->origin, vr_json_text(cloud->entry, "node"));
    cloud->tunnel_listener = vr_listen_abstract(name, NULL);
    if (cloud->tunnel_listener >= 0)
        cloud->tunnel_watch =
            vr_watch_new(cloud->cell->loop, cloud->tunnel_listener, EPOLLIN, on_tunnel_wanted, cloud);
    return endpoint;
}

void vr_cell_clouds_follow(const VrCellNode *node)
{
    const VrCellCloud *cloud;
    vr_table_foreach (node->cell->clouds->by_uid, cloud) {
        if (!cloud->retiring && runner_of(cloud) == node)
            vr_timer_start(cloud->check, 0);
    }
}

static void aim_engine(VrCellCloud *cloud)
{
    const json_t *tls = json_object_get(cloud->entry, "tls");
    const VrTrust trust = {.ca_pem = vr_json_str(tls, "ca"),
                           .certificate_pem = vr_json_str(tls, "certificate"),
                           .key_pem = vr_json_str(tls, "key")};
    g_autoptr(VrEndpoint) endpoint =
        vr_json_at(cloud->entry, "node")
            ? open_tunnel_listener(cloud)
            : vr_endpoint_new_docker(vr_json_text(cloud->entry, "docker.host"), tls ? &trust : NULL, NULL);
    if (!endpoint)
        g_error("a cloud's address was not checked");
    vr_engine_aim(cloud->engine, endpoint);
}

static void aim(VrCellCloud *cloud)
{
    close_tunnel_listener(cloud);
    if (is_cluster(cloud))
        vr_kube_configure(vr_cluster_client(cloud->cluster),
                          &(VrKubeconfig){vr_json_str(cloud->entry, "kubeconfig"), cloud->cell->kubeconfig,
                                          vr_json_str(cloud->entry, "kubernetes.context")});
    else
        aim_engine(cloud);
    g_clear_pointer(&cloud->about, json_decref);
    vr_str_set(&cloud->message, "the cell is dialling it");
    vr_cell_cloud_changed(cloud);
    vr_cell_cloud_check(cloud);
}

static VrCellCloud *cloud_new(VrCell *cell, const char *uid, const char *location)
{
    VrCellCloud *cloud = g_new(VrCellCloud, 1);
    *cloud = (VrCellCloud){
        .cell = cell,
        .uid = g_strdup(uid),
        .owner = {g_strdup(vr_json_text(vr_cell_config(cell), "installation")), cell->name},
        .image_record = g_strdup_printf("%s/images-%s-%.8s.json", cell->directory, uid, location),
        .tunnel_listener = -1,
        .cluster = vr_cluster_new(cell->loop, &cloud->owner),
        .check = vr_timer_new(cell->loop, on_check_due, cloud),
        .manager_namespaces = json_object(),
        .sweep_managers = vr_timer_new(cell->loop, vr_managers_sweep, cloud),
        .sweep = vr_timer_new(cell->loop, sweep, cloud),
        .sweep_images = vr_timer_new(cell->loop, sweep_images, cloud)};
    cloud->engine = vr_engine_new(cell->loop, &cloud->owner, cloud->image_record);
    g_hash_table_insert(cell->clouds->by_uid, cloud->uid, cloud);
    return cloud;
}

void vr_cell_cloud_linger(VrCellCloud *cloud)
{
    if (cloud->retiring && vr_monotonic_ms() < cloud->retire_by)
        vr_timer_start(cloud->check, RETIRE_MS);
}

static void retire(VrCellCloud *cloud)
{
    cloud->retiring = true;
    cloud->retire_by = vr_monotonic_ms() + LONGEST_RETIRE_MS;
    vr_timer_start(cloud->sweep, 0);
    vr_timer_start(cloud->check, RETIRE_MS);
}

/* Takes @uid. */
static void rename_cloud(VrCellCloud *cloud, char *uid)
{
    g_hash_table_steal(cloud->cell->clouds->by_uid, cloud->uid);
    g_free(cloud->uid);
    cloud->service_sweep.cloud = cloud->uid = uid;
    g_hash_table_insert(cloud->cell->clouds->by_uid, uid, cloud);
}

static char *uid_once_left(const char *uid, const char *location)
{
    return g_strconcat(uid, "-", location, NULL);
}

/* It stays under another name, to clean up the engine or cluster that the cloud has left. */
static void leave_behind(VrCellCloud *cloud)
{
    vr_node_handles_leave_cloud(cloud, is_cluster(cloud) ? "the cloud was moved to another cluster"
                                                         : "the cloud was moved to another engine");
    rename_cloud(cloud, uid_once_left(cloud->uid, vr_json_text(cloud->entry, "location")));
    retire(cloud);
}

/* One that was left at @location is taken up again, or it would go on removing the images there, and their
 * record. */
static VrCellCloud *arrive(VrCell *cell, const char *uid, const char *location)
{
    g_autofree char *left = uid_once_left(uid, location);
    VrCellCloud *cloud = g_hash_table_lookup(cell->clouds->by_uid, left);
    if (cloud)
        rename_cloud(cloud, g_strdup(uid));
    return cloud ?: cloud_new(cell, uid, location);
}

void vr_cell_cloud_update(VrCell *cell, const char *uid, const json_t *entry)
{
    VrCellCloud *cloud = g_hash_table_lookup(cell->clouds->by_uid, uid);
    if (!entry) {
        if (cloud)
            retire(cloud);
        return;
    }
    const char *location = vr_json_text(entry, "location");
    if (cloud && !vr_str_equal(location, vr_json_str(cloud->entry, "location")))
        leave_behind(g_steal_pointer(&cloud));
    cloud = cloud ?: arrive(cell, uid, location);
    bool must_dial = cloud->retiring ||
                     !vr_str_equal(vr_json_str(entry, "revision"), vr_json_str(cloud->entry, "revision"));
    cloud->retiring = false;
    json_decref(cloud->entry);
    cloud->entry = json_incref((json_t *)entry);
    cloud->owner.placements = json_object_get(entry, "placements");
    vr_timer_start(cloud->sweep, 0);
    vr_timer_start(cloud->sweep_images, MIN(span_of(cloud, "imageCleanup.interval"), VR_MINUTE));
    if (must_dial)
        aim(cloud);
    else
        vr_cell_cloud_changed(cloud);
}

void vr_cell_cloud_free(void *data)
{
    VrCellCloud *cloud = data;
    vr_node_handles_leave_cloud(cloud, "the cloud left the cell");
    vr_capacity_queries_leave_cloud(cloud);
    vr_engine_free(cloud->engine);
    vr_cluster_free(cloud->cluster);
    close_tunnel_listener(cloud);
    vr_timer_free(cloud->check);
    vr_timer_free(cloud->sweep);
    vr_timer_free(cloud->sweep_images);
    vr_timer_free(cloud->sweep_managers);
    json_decref(cloud->manager_namespaces);
    json_decref(cloud->entry);
    json_decref(cloud->about);
    g_free(cloud->uid);
    g_free(cloud->owner.installation);
    g_free(cloud->image_record);
    g_free(cloud->message);
    g_free(cloud->tunnel_fault);
    g_free(cloud);
}

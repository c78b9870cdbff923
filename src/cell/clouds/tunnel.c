/* Reaching an engine on a runner, through that runner's link. libcurl wants a socket to connect to, so the
 * cell is the listener at its other end. */
#include <unistd.h>

#include "clouds_private.h"
#include "varroa/base/address.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

static VrCellNode *runner_of(const VrCellCloud *cloud)
{
    return vr_cell_node_find(cloud->cell, cloud->owner.config->runner ?: "");
}

/* A connection may outlive its cloud, so it finds the clouds through their runner. */
static void on_failed(void *data, const char *cause)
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

static bool is_from_this_process(int socket)
{
    struct ucred peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return false;
    return peer.pid == getpid();
}

static void on_connection(void *data, uint32_t events)
{
    VrCellCloud *cloud = data;
    g_auto(VrFd) socket = accept4(cloud->tunnel_listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    /* Any local process can find an abstract socket. */
    if (socket < 0 || !is_from_this_process(socket))
        return;
    VrCellNode *runner = runner_of(cloud);
    if (runner && runner->machine && runner->online) {
        vr_machine_dial_engine(runner->machine, g_steal_fd(&socket), on_failed, runner);
        return;
    }
    g_free(cloud->tunnel_fault);
    cloud->tunnel_fault = g_strdup_printf("its runner %s is offline", cloud->owner.config->runner);
}

VrEndpoint *vr_cloud_tunnel_open(VrCellCloud *cloud)
{
    g_autofree char *random = vr_random_hex(16), *name = g_strconcat("varroa-", random, NULL);
    VrEndpoint *endpoint = vr_endpoint_new_local(name);
    endpoint->is_foreign = true;
    vr_str_set(&endpoint->origin, cloud->owner.config->runner);
    cloud->tunnel_listener = vr_listen_abstract(name, NULL);
    if (cloud->tunnel_listener >= 0)
        cloud->tunnel_watch =
            vr_watch_new(cloud->cell->loop, cloud->tunnel_listener, EPOLLIN, on_connection, cloud);
    return endpoint;
}

void vr_cloud_tunnel_close(VrCellCloud *cloud)
{
    g_clear_pointer(&cloud->tunnel_watch, vr_watch_free);
    vr_fd_close(g_steal_fd(&cloud->tunnel_listener));
}

void vr_cloud_tunnels_follow(VrCellNode *runner)
{
    const VrCellCloud *cloud;
    vr_table_foreach (runner->cell->clouds->by_uid, cloud) {
        if (!cloud->retiring && runner_of(cloud) == runner)
            vr_timer_start(cloud->check, 0);
    }
}

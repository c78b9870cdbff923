#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "door_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/relay.h"
#include "varroa/base/text.h"
#include "varroa/base/upgrade.h"
#include "varroa/client/cell_address.h"

#define CONNECTIONS_PER_ROUTE 8
#define SILENT_HEARTBEATS 6
#define JENKINS_SILENCE_MS (90 * VR_SECOND) /* three of its pings, whatever our heartbeat is */

typedef struct {
    VrDoorRoute *route;
    VrRequest *request;  /* until it is answered */
    VrConnectSlot *slot; /* the same */
    VrFetch *fetch;
    VrUpgrade *upgrade;
    VrRelay *relay;
    bool secret_is_fresh, to_jenkins;
} ProxyConnection;

static void send_to_cell(ProxyConnection *connection);

static void connection_free(void *data)
{
    ProxyConnection *connection = data;
    connection->route->connections = g_list_remove(connection->route->connections, connection);
    if (connection->request)
        vr_door_refuse(connection->request, 503, "the runner changed while the agent was connecting");
    vr_connect_slot_free(connection->slot);
    vr_fetch_cancel(connection->fetch);
    vr_upgrade_cancel(connection->upgrade);
    vr_relay_free(connection->relay);
    g_free(connection);
}

void vr_proxy_close_all(VrDoorRoute *route)
{
    g_list_free_full(g_steal_pointer(&route->connections), connection_free);
}

static void refuse(ProxyConnection *connection, unsigned status, const char *reason)
{
    vr_door_refuse(g_steal_pointer(&connection->request), status, reason);
    connection_free(connection);
}

/* The detail stays in our log: the agent has no need of the cell's address. */
static void cell_failed(ProxyConnection *connection, const GError *error, unsigned status)
{
    if (error)
        vr_log("door", "%s: %s", connection->route->node, error->message);
    else if (status != 404 && status != 503)
        vr_log("door", "%s: its cell answered %u", connection->route->node, status);
    refuse(connection, 503, "the runner's cell is not ready");
}

static void on_upgraded(void *data, VrUpgradeResult *result)
{
    ProxyConnection *connection = data;
    VrDoor *door = connection->route->door;
    connection->upgrade = NULL;
    if (result->stream) {
        int64_t silence_ms =
            connection->to_jenkins
                ? JENKINS_SILENCE_MS
                : SILENT_HEARTBEATS * vr_json_int(vr_feed_get(door->feed, "config", ""), "heartbeatMs");
        connection->relay =
            vr_relay_new(door->loop, vr_request_take_stream(g_steal_pointer(&connection->request)),
                         g_steal_pointer(&result->stream), silence_ms, connection_free, connection);
        vr_relay_greet(connection->relay, result->head);
        g_clear_pointer(&connection->slot, vr_connect_slot_free);
    } else if (result->status == 403 && !connection->secret_is_fresh) {
        g_clear_pointer(&connection->route->agent_secret, vr_secret_free);
        send_to_cell(connection);
    } else if (result->status == 400 || result->status == 409) {
        g_autofree char *reason = vr_head_value(result->head, "X-Varroa-Reason");
        refuse(connection, result->status, reason ?: "the cell refused the agent");
    } else {
        cell_failed(connection, result->error, result->status);
    }
}

/* A fresh request: which node this is comes from the token, never from the client. */
static void request_upgrade(ProxyConnection *connection, const VrCellAddress *cell)
{
    static const char *const copied[] = {"Sec-WebSocket-Key", "Sec-WebSocket-Version",
                                         "X-Remoting-Capability"};
    g_autoptr(GString) headers = g_string_new(NULL);
    vr_head_append(headers, "Node-Name", connection->route->node);
    vr_head_append(headers, "Secret-Key", connection->route->agent_secret);
    vr_head_append(headers, "Connection-Cookie", vr_door_cookie(connection->request));
    vr_head_append(headers, "X-Forwarded-For", vr_request_peer(connection->request));
    for (size_t i = 0; i < G_N_ELEMENTS(copied); i++) {
        g_autofree char *name = g_ascii_strdown(copied[i], -1);
        vr_head_append(headers, copied[i], vr_request_header(connection->request, name));
    }
    connection->to_jenkins = cell->is_jenkins;
    connection->upgrade = vr_upgrade_start(connection->route->door->api->http, cell->endpoint, "/wsagents/",
                                           headers->str, on_upgraded, connection);
}

/* The secret is the document's first argument: 64 hex digits. */
static char *secret_in(const char *document)
{
    const char *start = strstr(document, "<argument>");
    start = start ? start + strlen("<argument>") : "";
    return strspn(start, "0123456789abcdef") == 64 && start[64] == '<' ? g_strndup(start, 64) : NULL;
}

static void on_secret(void *data, const VrResponse *response)
{
    ProxyConnection *connection = data;
    char *secret = response->status == 200 ? secret_in((const char *)response->body->data) : NULL;
    connection->fetch = NULL;
    if (!secret) {
        cell_failed(connection, response->error, response->status);
        return;
    }
    vr_secret_free(connection->route->agent_secret);
    connection->route->agent_secret = secret;
    connection->secret_is_fresh = true;
    send_to_cell(connection);
}

static void on_jar(void *data, const VrResponse *response)
{
    ProxyConnection *connection = data;
    connection->fetch = NULL;
    if (response->error || (response->status != 200 && response->status != 404)) {
        cell_failed(connection, response->error, response->status);
        return;
    }
    vr_request_reply(g_steal_pointer(&connection->request), response->status,
                     response->status == 200 ? "application/java-archive" : "text/plain",
                     g_bytes_new(response->body->data, response->body->len));
    connection_free(connection);
}

/* The two engines' agents do not speak each other's protocol, and Jenkins' own shows no reason, so we log it.
 */
static void refuse_other_agent(ProxyConnection *connection, const VrCellAddress *cell)
{
    const char *reason = cell->is_jenkins ? "the runner is on a Jenkins cell, which takes only Jenkins' "
                                            "agent; fetch agent.jar through the door, and run that"
                                          : "the runner is on an embedded cell, which does not take Jenkins' "
                                            "agent; fetch agent.jar through the door again";
    if (!connection->route->was_told)
        vr_log("door", "%s: %s", connection->route->node, reason);
    connection->route->was_told = true;
    refuse(connection, 400, reason);
}

static void send_to_cell(ProxyConnection *connection)
{
    VrDoorRoute *route = connection->route;
    const VrCellAddress *cell = g_hash_table_lookup(route->door->cells, route->cell);
    bool wants_jar = g_str_has_suffix(vr_request_path(connection->request), VR_AGENT_JAR_PATH);
    if (!cell || !cell->endpoint) {
        cell_failed(connection, NULL, 503);
    } else if (!wants_jar && cell->is_jenkins !=
                                 (vr_request_header(connection->request, "x-remoting-capability") != NULL)) {
        refuse_other_agent(connection, cell);
    } else if (wants_jar || !route->agent_secret) {
        g_autofree char *secret_path = g_strdup_printf("/computer/%s/jenkins-agent.jnlp", route->node);
        connection->fetch = vr_fetch_start(
            route->door->api->http, &(VrFetchSpec){.endpoint = cell->endpoint,
                                                   .path = wants_jar ? VR_AGENT_JAR_PATH : secret_path,
                                                   .authorization = wants_jar ? NULL : cell->authorization,
                                                   .timeout_ms = 20 * VR_SECOND,
                                                   .on_done = wants_jar ? on_jar : on_secret,
                                                   .data = connection});
    } else {
        request_upgrade(connection, cell);
    }
}

/* The last eighth is kept for the store, for builds, and for whoever comes to see what is wrong. The kernel
 * gives out the lowest free descriptor, so a high one means that few are left. */
static bool lacks_descriptors(void)
{
    long limit = sysconf(_SC_OPEN_MAX);
    int lowest = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (lowest < 0)
        return errno == EMFILE;
    close(lowest);
    return lowest >= limit - limit / 8;
}

static void refuse_for_lack_of_descriptors(ProxyConnection *connection)
{
    static const char reason[] =
        "the door is short of open files; raise its limit (ulimit -Hn), or add a door";
    VrDoor *door = connection->route->door;
    if (vr_monotonic_ms() >= door->quiet_until) {
        door->quiet_until = vr_monotonic_ms() + VR_MINUTE;
        vr_log("door", "%s was turned away: %s", connection->route->node, reason);
    }
    refuse(connection, 503, reason);
}

static void on_slot(void *data, bool admitted)
{
    ProxyConnection *connection = data;
    if (!admitted)
        refuse(connection, 503, "the runner's cell is busy with other agents that are connecting");
    else if (lacks_descriptors())
        refuse_for_lack_of_descriptors(connection);
    else
        send_to_cell(connection);
}

void vr_proxy_open(VrDoorRoute *route, VrRequest *request)
{
    if (g_list_length(route->connections) >= CONNECTIONS_PER_ROUTE) {
        vr_door_refuse(request, 429, "too many connections use this runner's token");
        return;
    }
    ProxyConnection *connection = g_new(ProxyConnection, 1);
    *connection = (ProxyConnection){.route = route, .request = request};
    route->connections = g_list_prepend(route->connections, connection);
    connection->slot = vr_connect_slot_new(route->door, route->cell, on_slot, connection);
}

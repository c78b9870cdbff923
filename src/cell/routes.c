#include <string.h>

#include "cell/core/core.h"
#include "cell/runners/runners.h"
#include "routes.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/node/agent_jar.h"

#define PROBE_WAIT_MS (20 * VR_SECOND)
#define SECRET_SUFFIX "/jenkins-agent.jnlp"

struct VrCellRoutes {
    VrKey agent_key;  /* agent secrets die with the process, as a rolled controller's do */
    uint64_t version; /* of what /computer/api/json says */
    GList *probes;    /* requests that wait for it to change */
    VrTimer *answer_probes;
};

/* Whether the request carries the login that the operator gave to @role for this cell. */
static bool comes_from(const VrCell *cell, const VrRequest *request, const char *role)
{
    const char *header = vr_request_header(request, "authorization") ?: "";
    if (!g_str_has_prefix(header, "Basic "))
        return false;
    g_autoptr(GBytes) decoded = vr_base64_decode(header + strlen("Basic "));
    if (!decoded)
        return false;
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, decoded);
    return vr_secret_equal(digest, vr_json_str(json_object_get(vr_cell_config(cell), "logins"), role));
}

static char *agent_secret(const VrCellNode *node)
{
    g_autofree char *identity = g_strconcat(node->name, " ", node->config->revision, NULL);
    return vr_hmac_hex(&node->cell->routes->agent_key, identity);
}

static void serve_secret(const VrCell *cell, VrRequest *request)
{
    const char *start = vr_request_path(request) + strlen("/computer/");
    g_autofree char *name = g_strndup(start, strcspn(start, "/"));
    const VrCellNode *node = vr_inbound_node_find(cell, name);
    if (!node) {
        vr_cell_refuse(request, 404, "the cell has no such inbound node");
        return;
    }
    g_autofree char *secret = agent_secret(node);
    char *document = g_markup_printf_escaped(
        "<jnlp><application-desc><argument>%s</argument><argument>%s</argument></application-desc></jnlp>\n",
        secret, name);
    vr_request_reply(request, 200, "application/x-java-jnlp-file",
                     g_bytes_new_take(document, strlen(document)));
}

static void serve_agent(const VrCell *cell, VrRequest *request)
{
    VrCellNode *node = vr_inbound_node_find(cell, vr_request_header(request, "node-name"));
    g_autofree char *secret = node ? agent_secret(node) : NULL;
    /* An unknown node looks like a wrong secret, since this route may face the same network as the door. */
    if (!vr_secret_equal(secret, vr_request_header(request, "secret-key")))
        vr_cell_refuse(request, 403, "wrong node or agent secret; agents connect through the door");
    else if (!vr_request_is_upgrade(request) || !vr_request_header(request, "sec-websocket-key"))
        vr_cell_refuse(request, 400, "this is not a WebSocket upgrade");
    else
        vr_inbound_node_admit(node, request);
}

static void serve_jar(VrRequest *request)
{
    GBytes *jar = vr_agent_jar();
    if (jar)
        vr_request_reply(request, 200, "application/java-archive", jar);
    else
        vr_cell_refuse(
            request, 404,
            "this server was built without agent.jar; build it with a JDK and -Dagent_jar=enabled, "
            "or run \"varroa agent\" with the same flags");
}

static char *version_of(const VrCell *cell)
{
    return g_strdup_printf("%s-%" G_GUINT64_FORMAT, cell->instance, cell->routes->version);
}

static void serve_liveness(const VrCell *cell, VrRequest *request)
{
    json_t *computers = json_array();
    g_autoptr(GList) nodes = vr_cell_nodes(cell);
    for (const GList *each = nodes; each; each = each->next) {
        const VrCellNode *node = each->data;
        json_t *computer = json_pack("{ss sb ss}", "displayName", node->name, "offline", !node->online,
                                     "offlineCauseReason", node->message ?: "");
        vr_json_put_str(computer, "description", vr_cell_node_describe(node).warning);
        json_array_append_new(computers, computer);
    }
    g_autofree char *version = version_of(cell);
    json_auto_t *body = json_pack("{so ss}", "computer", computers, "version", version);
    vr_request_reply_json(request, 200, body);
}

static void answer_probes(void *data)
{
    const VrCell *cell = data;
    g_autoptr(GList) probes = g_steal_pointer(&cell->routes->probes);
    for (const GList *probe = probes; probe; probe = probe->next)
        serve_liveness(cell, probe->data);
}

static void on_node_changed(VrCellNode *node)
{
    VrCellRoutes *routes = node->cell->routes;
    routes->version++;
    vr_timer_start(routes->answer_probes, 0);
}

/* Unlike Jenkins, this cell can keep a probe waiting until the answer differs from "since". */
static void serve_probe(VrCell *cell, VrRequest *request)
{
    g_autofree char *version = version_of(cell);
    if (!vr_str_equal(vr_request_query(request, "since"), version)) {
        serve_liveness(cell, request);
        return;
    }
    cell->routes->probes = g_list_prepend(cell->routes->probes, request);
    if (!vr_timer_pending(cell->routes->answer_probes))
        vr_timer_start(cell->routes->answer_probes, PROBE_WAIT_MS);
}

static void handle(void *data, VrRequest *request)
{
    VrCell *cell = data;
    const char *path = vr_request_path(request);
    if (!vr_feed_is_ready(cell->feed))
        vr_cell_refuse(request, 503, "the cell is starting");
    else if (vr_str_equal(path, "/wsagents/"))
        serve_agent(cell, request);
    else if (vr_str_equal(path, VR_AGENT_JAR_PATH))
        serve_jar(request);
    else if (!g_str_has_prefix(path, "/computer/"))
        vr_cell_refuse(request, 404, "Not found");
    else if (vr_str_equal(path, "/computer/api/json") && comes_from(cell, request, "probe"))
        serve_probe(cell, request);
    else if (g_str_has_suffix(path, SECRET_SUFFIX) && comes_from(cell, request, "door"))
        serve_secret(cell, request);
    else
        vr_cell_refuse(request, 401, "this route is for the door and the probe");
}

void vr_cell_routes_mount(VrCell *cell, VrHttpServer *server)
{
    vr_http_server_mount(server, "/computer/", cell->loop, handle, cell);
    vr_http_server_mount(server, "/wsagents/", cell->loop, handle, cell);
    vr_http_server_mount(server, "/jnlpJars/", cell->loop, handle, cell);
}

static void open_routes(VrCell *cell)
{
    static const VrRunnerListener listener = {.changed = on_node_changed};
    cell->routes = g_new(VrCellRoutes, 1);
    *cell->routes = (VrCellRoutes){.answer_probes = vr_timer_new(cell->loop, answer_probes, cell)};
    vr_random_bytes(&cell->routes->agent_key, sizeof cell->routes->agent_key);
    vr_runners_listen(cell, &listener);
}

static void stop_routes(VrCell *cell)
{
    answer_probes(cell);
}

static void close_routes(VrCell *cell)
{
    vr_timer_free(cell->routes->answer_probes);
    g_free(cell->routes);
}

const VrCellModule vr_cell_routes_module = {
    .open = open_routes,
    .stop = stop_routes,
    .close = close_routes,
};

#include <string.h>

#include "cell/attempt/attempt.h"
#include "cell/clouds/clouds.h"
#include "cell/clouds/clouds_private.h"
#include "cell/command/command.h"
#include "cell/core/core.h"
#include "cell/pipeline/pipeline.h"
#include "cell/runners/runners.h"
#include "cell/runners/runners_private.h"
#include "cell/source/source.h"
#include "routes.h"
#include "status.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"
#include "varroa/role.h"

#define NODES_PER_REPORT 500

static const VrCellModule *const modules[] = {
    &vr_cell_runners_module,  &vr_cell_clouds_module,   &vr_cell_sources_module,
    &vr_cell_attempts_module, &vr_cell_commands_module, &vr_cell_pipelines_module,
};

static void report_soon(VrCell *cell)
{
    if (!cell->reports_fail)
        vr_timer_start(cell->next_report, 0);
}

void vr_cell_node_changed(VrCellNode *node)
{
    VrCell *cell = node->cell;
    cell->version++;
    g_hash_table_add(cell->unreported, g_strdup(node->name));
    report_soon(cell);
    vr_timer_start(cell->answer_probes, 0);
}

void vr_cell_cloud_changed(VrCellCloud *cloud)
{
    cloud->cell->clouds_changed = true;
    report_soon(cloud->cell);
}

static void report_every_node(VrCell *cell)
{
    const VrCellNode *node;
    vr_table_foreach (cell->runners->nodes, node)
        g_hash_table_add(cell->unreported, g_strdup(node->name));
    cell->clouds_changed = true;
}

static json_t *describe_node(const VrCellNode *node)
{
    json_t *report =
        json_pack("{ss ss sb ss* ss* ss*}", "name", node->name, "revision",
                  vr_json_text(node->entry, "revision"), "online", node->online, "message", node->message,
                  "hostKey", node->host_key, "offeredHostKey", node->offered_host_key);
    vr_json_put(report, "lastDisconnect", json_incref(node->last_disconnect));
    if (node->online && node->link) {
        vr_json_put_str(report, "about.kind", vr_cell_node_is_inbound(node) ? "Agent" : "SSH");
        vr_json_put_str(report, "about.version", node->link->version);
        vr_json_put_str(report, "about.platform", node->platform);
        vr_json_put_str(report, "about.shell", vr_machine_shell(node->machine));
    }
    return report;
}

static json_t *describe_clouds(const VrCell *cell)
{
    json_t *clouds = json_array();
    const VrCellCloud *cloud;
    vr_table_foreach (cell->clouds->by_uid, cloud) {
        if (!cloud->retiring)
            json_array_append_new(
                clouds, json_pack("{ss ss sb ss* sO*}", "name", vr_json_text(cloud->entry, "name"),
                                  "revision", vr_json_text(cloud->entry, "revision"), "online",
                                  cloud->about != NULL, "message", cloud->message, "about", cloud->about));
    }
    return clouds;
}

static void on_reported(void *data, const VrResponse *response)
{
    VrCell *cell = data;
    cell->report = NULL;
    cell->reports_fail = !vr_api_check(response, NULL);
    if (cell->reports_fail)
        report_every_node(cell);
    /* Even an empty report tells the operator that this process is not hung. */
    int64_t pause_ms = cell->reports_fail                                                ? VR_SECOND
                       : g_hash_table_size(cell->unreported) > 0 || cell->clouds_changed ? 0
                                                                                         : INT64_MAX;
    vr_timer_start(cell->next_report, MIN(pause_ms, vr_cell_heartbeat_ms(cell)));
}

static void send_report(void *data)
{
    VrCell *cell = data;
    if (cell->report)
        return;

    json_t *nodes = json_array();
    GHashTableIter names;
    g_hash_table_iter_init(&names, cell->unreported);
    for (void *name;
         json_array_size(nodes) < NODES_PER_REPORT && g_hash_table_iter_next(&names, &name, NULL);) {
        const VrCellNode *node = vr_cell_node_find(cell, name);
        if (node)
            json_array_append_new(nodes, describe_node(node));
        g_hash_table_iter_remove(&names);
    }
    json_auto_t *report = json_pack("{ss so so*}", "instance", cell->instance, "nodes", nodes, "clouds",
                                    cell->clouds_changed ? describe_clouds(cell) : NULL);
    vr_json_put(report, "managers", cell->clouds_changed ? vr_managers_describe(cell) : NULL);
    cell->clouds_changed = false;
    cell->report = vr_api_post(cell->api, "/api/v1/roles/cell/nodes", report, on_reported, cell);
}

static void on_synced(void *data)
{
    VrCell *cell = data;
    report_every_node(cell);
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++) {
        if (modules[i]->synced)
            modules[i]->synced(cell);
    }
    vr_timer_start(cell->next_report, 0);
}

static void update_run(VrCell *cell, const char *id, const json_t *entry)
{
    if (entry && !vr_run_id_is_valid(id))
        return;
    if (!vr_cell_pipelines_follow_run(cell, id, entry))
        vr_command_run_update(cell, id, entry);
}

static void follow_routes(VrCell *cell, const VrFeedRoute *routes, const char *key, const json_t *entry)
{
    for (const VrFeedRoute *route = routes; route && route->prefix; route++) {
        if (g_str_has_prefix(key, route->prefix))
            route->update(cell, key + strlen(route->prefix), entry);
    }
}

static void on_change(void *cell, const char *key, const json_t *entry)
{
    static const VrFeedRoute own_routes[] = {{"run/", update_run}, {NULL}};
    follow_routes(cell, own_routes, key, entry);
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++)
        follow_routes(cell, modules[i]->routes, key, entry);
}

static void *cell_create(const VrRoleSetup *setup, GError **error)
{
    static const VrFeedHandlers handlers = {on_change, on_synced};
    g_autofree char *data_directory = g_canonicalize_filename(setup->data_directory, NULL);
    g_autofree char *safe_name = g_uri_escape_string(setup->cell_name, NULL, FALSE);
    g_autofree char *directory = g_strconcat(data_directory, "/cell-", safe_name, NULL);
    g_autofree char *scratch = g_build_filename(directory, "scratch", NULL);
    vr_directory_remove(scratch);
    if (!vr_directory_make(scratch, error))
        return NULL;

    VrCell *cell = g_new(VrCell, 1);
    *cell = (VrCell){.loop = setup->loop,
                     .name = g_strdup(setup->cell_name),
                     .directory = g_steal_pointer(&directory),
                     .scratch = g_steal_pointer(&scratch),
                     .kubeconfig = g_strdup(setup->kubeconfig),
                     .api = vr_api_new(setup->loop, setup->operator_endpoint, setup->token),
                     .instance = vr_random_hex(8),
                     .unreported = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .next_report = vr_timer_new(setup->loop, send_report, cell),
                     .answer_probes = vr_timer_new(setup->loop, vr_cell_answer_probes, cell)};
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++)
        modules[i]->open(cell);
    vr_random_bytes(&cell->agent_key, sizeof cell->agent_key);

    json_auto_t *hello = json_pack("{ss ss ss* ss*}", "cell", setup->cell_name, "instance", cell->instance,
                                   "url", setup->url, "fingerprint", setup->fingerprint);
    cell->feed = vr_feed_new(cell->api, "cell", hello, NULL, &handlers, cell);
    vr_http_server_mount(setup->server, "/computer/", setup->loop, vr_cell_handle, cell);
    vr_http_server_mount(setup->server, "/wsagents/", setup->loop, vr_cell_handle, cell);
    vr_http_server_mount(setup->server, "/jnlpJars/", setup->loop, vr_cell_handle, cell);
    return cell;
}

/* Running steps are left on their nodes, for the next process to take up. So are containers: the calls that
 * would remove them are cancelled before the loop could send them. */
static void cell_free(void *data)
{
    VrCell *cell = data;
    vr_cell_answer_probes(cell);
    for (size_t i = G_N_ELEMENTS(modules); i-- > 0;) {
        if (modules[i]->stop)
            modules[i]->stop(cell);
    }
    for (size_t i = G_N_ELEMENTS(modules); i-- > 0;)
        modules[i]->close(cell);
    g_free(cell->kubeconfig);
    g_free(cell->name);
    g_free(cell->directory);
    g_free(cell->scratch);
    g_hash_table_unref(cell->unreported);
    vr_timer_free(cell->next_report);
    vr_timer_free(cell->answer_probes);
    vr_feed_free(cell->feed);
    vr_api_free(cell->api);
    g_free(cell->instance);
    g_free(cell);
}

static bool cell_is_ready(void *data)
{
    const VrCell *cell = data;
    return vr_feed_is_ready(cell->feed);
}

static void cell_repin(void *data, const char *fingerprint)
{
    const VrCell *cell = data;
    vr_feed_amend_hello(cell->feed, "fingerprint", fingerprint);
}

const VrRole vr_role_cell = {"cell", true, cell_create, cell_free, cell_is_ready, cell_repin};

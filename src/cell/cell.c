#include <string.h>

#include "cell/pipeline/pipeline_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"
#include "varroa/role.h"
#include "cell/runners/workspaces.h"

#define NODES_PER_REPORT 500

const json_t *vr_cell_config(const VrCell *cell)
{
    return vr_feed_get(cell->feed, "config", "");
}

int64_t vr_cell_heartbeat_ms(const VrCell *cell)
{
    return vr_json_int(vr_cell_config(cell), "heartbeatMs") ?: 15 * VR_SECOND;
}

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
    vr_table_foreach (cell->nodes, node)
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
    vr_table_foreach (cell->clouds, cloud) {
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
        const VrCellNode *node = g_hash_table_lookup(cell->nodes, name);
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
    vr_pipelines_remove_saved_files(cell);
    vr_timer_start(cell->next_report, 0);
}

static void update_node(VrCell *cell, const char *name, const json_t *entry)
{
    VrCellNode *node = g_hash_table_lookup(cell->nodes, name);
    if (!node) {
        node = vr_cell_node_new(cell, name);
        g_hash_table_insert(cell->nodes, node->name, node);
    }
    if (entry) {
        vr_cell_node_configure(node, entry);
        return;
    }
    vr_cell_node_changed(node);
    g_hash_table_steal(cell->nodes, name);
    vr_cell_node_retire(node);
}

static void update_run(VrCell *cell, const char *id, const json_t *entry)
{
    if (entry && !vr_run_id_is_valid(id))
        return;
    if (json_object_get(entry, "pipeline") || g_hash_table_contains(cell->pipelines, id))
        vr_pipeline_update(cell, id, entry);
    else if (json_object_get(entry, "part") || g_hash_table_contains(cell->allocated_nodes, id))
        vr_allocated_node_update(cell, id, entry);
    else
        vr_command_run_update(cell, id, entry);
}

static void on_change(void *data, const char *key, const json_t *after)
{
    if (g_str_has_prefix(key, "node/"))
        update_node(data, key + strlen("node/"), after);
    else if (g_str_has_prefix(key, "cloud/"))
        vr_cell_cloud_update(data, key + strlen("cloud/"), after);
    else if (g_str_has_prefix(key, "manager/"))
        vr_manager_update(data, key + strlen("manager/"), after);
    else if (g_str_has_prefix(key, "check/"))
        vr_check_update(data, key + strlen("check/"), after);
    else if (g_str_has_prefix(key, "survey/"))
        vr_capacity_query_update(data, key + strlen("survey/"), after);
    else if (g_str_has_prefix(key, "listing/"))
        vr_cell_listing_update(data, key + strlen("listing/"), after);
    else if (vr_str_equal(key, "retirement") && after)
        vr_workspaces_take_retirement(data, after);
    else if (g_str_has_prefix(key, "run/"))
        update_run(data, key + strlen("run/"), after);
    else if (g_str_has_prefix(key, "answer/") && after)
        vr_task_take_answer(data, key + strlen("answer/"), after);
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
                     .disk_shares = json_object(),
                     .checks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_check_free),
                     .capacity_queries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_capacity_query_free),
                     .listings = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_cell_listing_free),
                     .managers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_manager_free),
                     .kubeconfig = g_strdup(setup->kubeconfig),
                     .prune = vr_timer_new(setup->loop, vr_sources_prune, cell),
                     .clouds = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_cell_cloud_free),
                     .api = vr_api_new(setup->loop, setup->operator_endpoint, setup->token),
                     .instance = vr_random_hex(8),
                     .nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_cell_node_free),
                     .retiring = g_hash_table_new_full(NULL, NULL, vr_cell_node_free, NULL),
                     .command_runs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_command_run_free),
                     .pipelines = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_pipeline_free),
                     .slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, vr_slots_free),
                     .allocated_nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_allocated_node_free),
                     .in_use = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .node_handles = g_hash_table_new(g_str_hash, g_str_equal),
                     .unreported = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .next_report = vr_timer_new(setup->loop, send_report, cell),
                     .answer_probes = vr_timer_new(setup->loop, vr_cell_answer_probes, cell)};
    vr_timer_start(cell->prune, VR_SECOND);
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
    g_hash_table_unref(cell->pipelines);
    g_hash_table_unref(cell->slots);
    g_hash_table_unref(cell->allocated_nodes);
    g_hash_table_unref(cell->in_use);
    g_hash_table_remove_all(cell->command_runs);
    g_hash_table_remove_all(cell->checks);
    g_hash_table_unref(cell->managers);
    g_hash_table_remove_all(cell->clouds);
    g_hash_table_unref(cell->retiring);
    g_hash_table_unref(cell->nodes);
    g_hash_table_unref(cell->command_runs);
    g_hash_table_unref(cell->clouds);
    g_hash_table_unref(cell->node_handles);
    g_hash_table_unref(cell->checks);
    g_hash_table_unref(cell->capacity_queries);
    g_hash_table_unref(cell->listings);
    g_free(cell->kubeconfig);
    vr_timer_free(cell->prune);
    g_free(cell->name);
    g_free(cell->directory);
    g_free(cell->scratch);
    json_decref(cell->disk_shares);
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

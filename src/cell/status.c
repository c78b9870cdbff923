#include "status.h"

#include "cell/clouds/clouds.h"
#include "cell/runners/runners.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define NODES_PER_REPORT 500

struct VrCellStatus {
    GHashTable *unreported; /* node names */
    bool clouds_changed;
    bool reports_fail;
    VrFetch *report;
    VrTimer *next_report;
};

static void report_soon(VrCellStatus *status)
{
    if (!status->reports_fail)
        vr_timer_start(status->next_report, 0);
}

static void on_node_changed(VrCellNode *node)
{
    g_hash_table_add(node->cell->status->unreported, g_strdup(node->name));
    report_soon(node->cell->status);
}

static void on_status_changed(VrCell *cell)
{
    cell->status->clouds_changed = true;
    report_soon(cell->status);
}

static void mark_all_unreported(VrCell *cell)
{
    g_autoptr(GList) nodes = vr_cell_nodes(cell);
    for (const GList *each = nodes; each; each = each->next) {
        const VrCellNode *node = each->data;
        g_hash_table_add(cell->status->unreported, g_strdup(node->name));
    }
    cell->status->clouds_changed = true;
}

static json_t *describe_disconnect(const VrDisconnect *disconnect)
{
    if (!disconnect->time)
        return NULL;
    g_autofree char *time = vr_time_format(disconnect->time);
    json_t *described = json_pack("{ss}", "time", time);
    vr_json_put_str(described, "address", disconnect->address);
    vr_json_put_str(described, "cause", disconnect->cause);
    return described;
}

static json_t *describe_node(const VrCellNode *node)
{
    const VrRunnerDescription description = vr_cell_node_describe(node);
    json_t *report = json_pack(
        "{ss ss sb ss* ss* ss* so*}", "name", node->name, "revision", node->config->revision, "online",
        node->online, "message", node->message, "hostKey", description.host_key, "offeredHostKey",
        description.offered_host_key, "lastDisconnect", describe_disconnect(&node->last_disconnect));
    if (node->online && node->link) {
        vr_json_put_str(report, "about.kind", description.kind);
        vr_json_put_str(report, "about.version", node->link->version);
        vr_json_put_str(report, "about.platform", node->platform);
        vr_json_put_str(report, "about.shell", vr_machine_shell(node->machine));
    }
    return report;
}

static int64_t pause_ms(const VrCell *cell)
{
    const VrCellStatus *status = cell->status;
    if (status->reports_fail)
        return MIN(VR_SECOND, vr_cell_heartbeat_ms(cell));
    if (g_hash_table_size(status->unreported) > 0 || status->clouds_changed)
        return 0;
    /* Even an empty report tells the operator that this process is not hung. */
    return vr_cell_heartbeat_ms(cell);
}

static void on_reported(void *data, const VrResponse *response)
{
    VrCell *cell = data;
    VrCellStatus *status = cell->status;
    status->report = NULL;
    status->reports_fail = !vr_api_check(response, NULL);
    if (status->reports_fail)
        mark_all_unreported(cell);
    vr_timer_start(status->next_report, pause_ms(cell));
}

static json_t *take_unreported_nodes(VrCell *cell)
{
    json_t *nodes = json_array();
    GHashTableIter names;
    void *name;
    g_hash_table_iter_init(&names, cell->status->unreported);
    while (json_array_size(nodes) < NODES_PER_REPORT && g_hash_table_iter_next(&names, &name, NULL)) {
        const VrCellNode *node = vr_cell_node_find(cell, name);
        if (node)
            json_array_append_new(nodes, describe_node(node));
        g_hash_table_iter_remove(&names);
    }
    return nodes;
}

static void send_report(void *data)
{
    VrCell *cell = data;
    VrCellStatus *status = cell->status;
    if (status->report)
        return;

    json_auto_t *report =
        json_pack("{ss so}", "instance", cell->instance, "nodes", take_unreported_nodes(cell));
    if (status->clouds_changed) {
        vr_json_put(report, "clouds", vr_cell_clouds_describe(cell));
        vr_json_put(report, "managers", vr_managers_describe(cell));
    }
    status->clouds_changed = false;
    status->report = vr_api_post(cell->api, "/api/v1/roles/cell/nodes", report, on_reported, cell);
}

static void report_everything(VrCell *cell)
{
    mark_all_unreported(cell);
    vr_timer_start(cell->status->next_report, 0);
}

static void open_status(VrCell *cell)
{
    static const VrRunnerListener listener = {.changed = on_node_changed};
    cell->status = g_new(VrCellStatus, 1);
    *cell->status = (VrCellStatus){.unreported = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                   .next_report = vr_timer_new(cell->loop, send_report, cell)};
    cell->on_status_changed = on_status_changed;
    vr_runners_listen(cell, &listener);
}

static void close_status(VrCell *cell)
{
    cell->on_status_changed = NULL;
    vr_fetch_cancel(cell->status->report);
    g_hash_table_unref(cell->status->unreported);
    vr_timer_free(cell->status->next_report);
    g_free(cell->status);
}

const VrCellModule vr_cell_status_module = {
    .open = open_status,
    .synced = report_everything,
    .close = close_status,
};

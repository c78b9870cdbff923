/* What cells and the probe say about nodes. The scheduler goes by the cell; the status, by the probe. */
#include "cells.h"
#include "fleet_private.h"
#include "tenants.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/host_key.h"

#define LAST_SEEN_EVERY_MS VR_MINUTE
#define MAX_MESSAGE_BYTES 1000

static char *message_in(const json_t *report)
{
    const char *message = vr_json_text(report, "message");
    return *message ? vr_text_printable(message, -1, MAX_MESSAGE_BYTES) : NULL;
}

static const char *host_key_in(const json_t *report, const char *field)
{
    const char *key = vr_json_str(report, field);
    g_autofree char *fingerprint = vr_host_key_fingerprint(key);
    return fingerprint && json_string_length(json_object_get(report, field)) <= 4096 ? key : NULL;
}

static void record_findings(VrOperator *op, const VrFleetNode *node, const json_t *report)
{
    const json_t *runner = vr_registry_get(op, &vr_kind_runner, NULL, node->owner->name);
    /* The first key is pinned for good. Only trust-host-key replaces it. */
    const char *pinned = vr_json_str(runner, "status.hostKey") ?: host_key_in(report, "hostKey");
    const char *offered = host_key_in(report, "offeredHostKey");
    json_t *status = vr_status_copy(runner);
    vr_json_put_str(status, "hostKey", pinned);
    vr_json_put_str(status, "offeredHostKey", pinned && !vr_str_equal(offered, pinned) ? offered : NULL);
    vr_status_set_about(status, json_object_get(report, "about"));
    const char *version =
        vr_str_equal(vr_json_str(status, "kind"), "Agent") ? vr_json_text(status, "version") : VR_VERSION;
    vr_json_put(status, "versionDiffers", vr_str_equal(version, VR_VERSION) ? NULL : json_true());
    for (const char *const *field =
             (const char *[]){"lastDisconnect.time", "lastDisconnect.address", "lastDisconnect.cause", NULL};
         *field && vr_json_at(report, "lastDisconnect"); field++) {
        g_autofree char *text = vr_text_printable(vr_json_text(report, *field), -1, MAX_MESSAGE_BYTES);
        vr_json_put_str(status, *field, text);
    }
    vr_registry_stage_status(op, &vr_kind_runner, runner, status);
}

void vr_fleet_take_cell_report(VrOperator *op, const char *cell, const json_t *nodes)
{
    size_t index;
    json_t *report;
    json_array_foreach (nodes, index, report) {
        VrFleetNode *node = g_hash_table_lookup(op->fleet->nodes, vr_json_text(report, "name"));
        if (!node || !vr_str_equal(node->cell, cell) ||
            !vr_str_equal(node->revision, vr_json_str(report, "revision")))
            continue;
        node->view.online = vr_json_bool(report, "online");
        node->tenant->changed = true;
        g_free(node->view.offline_cause);
        node->view.offline_cause = message_in(report);
        record_findings(op, node, report);
    }
}

void vr_fleet_lose_cell(VrOperator *op, const char *cell)
{
    VrFleetNode *node;
    vr_table_foreach (op->fleet->nodes, node) {
        if (vr_str_equal(node->cell, cell)) {
            node->view.online = false;
            vr_str_set(&node->view.offline_cause, "its cell is not in touch with the operator");
        }
    }
}

static void take_probe_result(VrOperator *op, VrFleetNode *node, bool online, const char *message,
                              int64_t now)
{
    bool changed = online != node->probed_online;
    bool seen_is_due = changed || (online && now - node->last_seen >= LAST_SEEN_EVERY_MS);
    if (!seen_is_due && vr_str_equal(message, node->probe_message))
        return;
    if (seen_is_due)
        node->last_seen = now;
    node->probed_online = online;
    vr_str_set(&node->probe_message, message);
    vr_fleet_sync_runner(op, node->owner->name);
}

void vr_fleet_take_probe_report(VrOperator *op, const char *cell, const json_t *nodes, const char *trouble)
{
    g_autoptr(GHashTable) reports = g_hash_table_new(g_str_hash, g_str_equal);
    size_t index;
    json_t *entry;
    json_array_foreach (nodes, index, entry)
        g_hash_table_insert(reports, (void *)vr_json_text(entry, "name"), entry);

    g_autofree char *unreachable = trouble ? vr_text_printable(trouble, -1, MAX_MESSAGE_BYTES) : NULL;
    int64_t now = vr_wall_ms();
    VrFleetNode *node;
    vr_table_foreach (op->fleet->nodes, node) {
        if (!node->cell || (cell && !vr_str_equal(node->cell, cell)))
            continue;
        const json_t *report = g_hash_table_lookup(reports, node->view.name);
        g_autofree char *message = message_in(report);
        take_probe_result(op, node, vr_json_bool(report, "online"), unreachable ?: message, now);
    }
}

#include "cells.h"
#include "handlers.h"
#include "health.h"
#include "registry.h"
#include "runs.h"
#include "varroa/base/endpoint.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"

static bool acknowledge(VrCall *call)
{
    json_auto_t *nothing = json_object();
    vr_call_reply(call, 200, nothing);
    return true;
}

/* An address in it ends up in commands that people paste, so it must be sound. */
static json_t *read_hello(const VrCall *call, GError **error)
{
    json_auto_t *hello = vr_call_json(call, error);
    const VrTrust trust = {.fingerprint = vr_json_str(hello, "fingerprint")};
    g_autoptr(VrEndpoint) endpoint =
        hello ? vr_endpoint_new(vr_json_str(hello, "url") ?: "http://localhost", &trust, error) : NULL;
    return endpoint ? json_incref(hello) : NULL;
}

static bool subscribe(VrFeedSource *feed, VrCall *call, GError **error)
{
    json_auto_t *hello = read_hello(call, error);
    if (hello)
        vr_feed_source_subscribe(feed, call, hello);
    return hello != NULL;
}

bool vr_handle_door_feed(VrCall *call, GError **error)
{
    return subscribe(call->op->door_feed, call, error);
}

bool vr_handle_probe_feed(VrCall *call, GError **error)
{
    return subscribe(call->op->probe_feed, call, error);
}

bool vr_handle_webhook_feed(VrCall *call, GError **error)
{
    return subscribe(call->op->webhook_feed, call, error);
}

static VrCellState *calling_cell(const VrCall *call)
{
    return vr_cell_state(call->op, vr_json_text(call->token, "cell"));
}

bool vr_handle_cell_feed(VrCall *call, GError **error)
{
    VrCellState *cell = calling_cell(call);
    json_auto_t *hello = read_hello(call, error);
    if (!hello)
        return false;
    if (!vr_str_equal(vr_json_str(hello, "cell"), cell->name))
        return vr_fail(error, VR_ERROR_FORBIDDEN, "this token is for the cell %s; pass --cell %s", cell->name,
                       cell->name);
    if (!*vr_json_text(hello, "instance"))
        return vr_fail(error, VR_ERROR_USAGE, "a cell must name its instance");
    return vr_cell_connect(cell, call, hello, error);
}

bool vr_handle_probe_report(VrCall *call, GError **error)
{
    json_auto_t *report = vr_call_json(call, error);
    if (!report)
        return false;
    vr_fleet_take_probe_report(call->op, vr_json_text(report, "cell"), json_object_get(report, "nodes"),
                               vr_json_str(report, "error"));
    vr_registry_commit(call->op);
    return acknowledge(call);
}

bool vr_handle_cell_nodes(VrCall *call, GError **error)
{
    VrCellState *cell = calling_cell(call);
    json_auto_t *report = vr_call_json(call, error);
    if (!report)
        return false;
    if (!vr_cell_is_connected(cell) || !vr_cell_is_served_by(cell, vr_json_str(report, "instance")))
        return vr_fail(error, VR_ERROR_CONFLICT, "this process does not serve the cell %s now", cell->name);
    vr_cell_heard(cell);
    vr_fleet_take_cell_report(call->op, cell->name, json_object_get(report, "nodes"));
    vr_registry_commit(call->op);
    vr_runs_schedule_changed(call->op);
    return acknowledge(call);
}

/* Only the process that was given a run, under the same placement, may report on it. */
static VrRun *reported_run(const VrCall *call, int64_t *offset, GError **error)
{
    VrRun *run = g_hash_table_lookup(call->op->attempts, call->params->pdata[0]);
    int64_t generation = -1;
    if (!vr_call_query_int(call, "generation", 0, INT64_MAX, &generation, error) ||
        !vr_call_query_int(call, "offset", 0, INT64_MAX / 2, offset, error))
        return NULL;
    if (run && vr_str_equal(run->node->cell, calling_cell(call)->name) && generation == run->generation &&
        vr_str_equal(run->cell_instance, vr_request_query(call->request, "instance")))
        return run;
    vr_fail(error, VR_ERROR_CONFLICT, "that run is not running on this cell process");
    return NULL;
}

static bool check_offset(const VrRun *run, int64_t offset, GError **error)
{
    return offset == run->log_received ||
           vr_fail(error, VR_ERROR_CONFLICT, "the log is at byte %" G_GINT64_FORMAT ", not %" G_GINT64_FORMAT,
                   run->log_received, offset);
}

bool vr_handle_cell_log(VrCall *call, GError **error)
{
    int64_t offset = 0, node_offset = 0;
    VrRun *run = reported_run(call, &offset, error);
    const GByteArray *bytes = vr_request_body(call->request);
    if (!run || !vr_call_query_int(call, "nodeOffset", 0, INT64_MAX, &node_offset, error))
        return false;
    if (offset + bytes->len <= run->log_received)
        return acknowledge(call); /* a repeat, whose first answer was lost */
    if (!check_offset(run, offset, error))
        return false;
    vr_run_append_log(run, bytes, node_offset);
    return acknowledge(call);
}

bool vr_handle_cell_finish(VrCall *call, GError **error)
{
    int64_t offset = 0;
    VrRun *run = reported_run(call, &offset, error);
    json_auto_t *ending = run && check_offset(run, offset, error) ? vr_call_json(call, error) : NULL;
    if (!ending)
        return false;
    if (!vr_run_result_is_valid(vr_json_text(ending, "result")))
        return vr_fail_field(error, "result", "is not a run's result");
    VrOperator *op = call->op;
    g_autofree char *reason = vr_text_printable(vr_json_text(ending, "reason"), -1, 1000);
    int exit_code = (int)CLAMP(vr_json_int(ending, "exitCode"), -1, INT32_MAX);
    if (exit_code >= 0 || vr_json_bool(ending, "machineFault"))
        vr_health_note(op, run->node, exit_code >= 0 ? NULL : reason);
    if (!vr_json_bool(ending, "neverBegan") || !vr_run_requeue(run, reason))
        vr_run_finish(run, vr_json_text(ending, "result"), reason, exit_code);
    vr_registry_commit(op);
    acknowledge(call);
    vr_runs_schedule_changed(op);
    return true;
}

#include "operator/fleet/fleet.h"
#include "operator/gitlab/gitlab.h"
#include "operator/jobs/jobs.h"
#include "operator/runs/runs.h"
#include "routes.h"
#include "varroa/base/endpoint.h"
#include "varroa/base/text.h"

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

static bool handle_door_feed(VrCall *call, GError **error)
{
    return subscribe(vr_fleet_door_feed(call->op), call, error);
}

static bool handle_probe_feed(VrCall *call, GError **error)
{
    return subscribe(vr_fleet_probe_feed(call->op), call, error);
}

static bool handle_webhook_feed(VrCall *call, GError **error)
{
    return subscribe(vr_jobs_webhook_feed(call->op), call, error);
}

static VrCellState *calling_cell(const VrCall *call)
{
    return vr_cell_state(call->op, call->principal.cell ?: "");
}

static bool handle_cell_feed(VrCall *call, GError **error)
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

static bool handle_probe_report(VrCall *call, GError **error)
{
    json_auto_t *report = vr_call_json(call, error);
    if (!report)
        return false;
    vr_fleet_take_probe_report(call->op, vr_json_text(report, "cell"), json_object_get(report, "nodes"),
                               vr_json_str(report, "error"));
    vr_registry_commit(call->op);
    return vr_call_acknowledge(call);
}

static bool handle_cell_nodes(VrCall *call, GError **error)
{
    VrCellState *cell = calling_cell(call);
    json_auto_t *report = vr_call_json(call, error);
    if (!report)
        return false;
    if (!vr_cell_is_connected(cell) || !vr_cell_is_served_by(cell, vr_json_str(report, "instance")))
        return vr_fail(error, VR_ERROR_CONFLICT, "this process does not serve the cell %s now", cell->name);
    vr_cell_heard(cell);
    vr_fleet_take_cell_report(call->op, cell->name, json_object_get(report, "nodes"));
    vr_clouds_take_cell_report(call->op, cell->name, json_object_get(report, "clouds"));
    vr_gitlab_take_cell_report(call->op, cell->name, json_object_get(report, "managers"));
    vr_registry_commit(call->op);
    vr_runs_schedule_changed(call->op);
    return vr_call_acknowledge(call);
}

static bool fits_among_others(VrOperator *op, const VrKind *kind, const json_t *object, GError **error)
{
    const json_t *before = vr_registry_get(op, kind, vr_object_namespace(object), vr_object_name(object));
    return vr_check_dropped_namespaces(op, before, object, error) &&
           vr_registry_would_take(op, kind, before, object, error);
}

/* The rules that need other objects, for the admission webhook. Nothing is staged. */
static bool handle_review(VrCall *call, GError **error)
{
    json_auto_t *input = vr_call_json(call, error);
    const VrKind *kind = input ? vr_kind_of(input, error) : NULL;
    json_auto_t *object = kind ? vr_kind_admit(kind, input, NULL, error) : NULL;
    if (!object)
        return false;
    g_autoptr(GError) refusal = NULL;
    json_auto_t *verdict = json_object();
    if (!fits_among_others(call->op, kind, object, &refusal))
        vr_json_put_str(verdict, "refusal", refusal->message);
    vr_call_reply(call, 200, verdict);
    return true;
}

const VrRoute vr_role_routes[] = {
    {"POST", "/api/v1/roles/cell/nodes", VR_ROLE_CELL, handle_cell_nodes},
    {"POST", "/api/v1/roles/cell/workspaces", VR_ROLE_CELL, vr_handle_cell_workspaces},
    {"POST", "/api/v1/roles/cell/feed", VR_ROLE_CELL, handle_cell_feed},
    {"POST", "/api/v1/roles/door/feed", VR_ROLE_DOOR, handle_door_feed},
    {"POST", "/api/v1/roles/probe/feed", VR_ROLE_PROBE, handle_probe_feed},
    {"POST", "/api/v1/roles/probe/report", VR_ROLE_PROBE, handle_probe_report},
    {"POST", "/api/v1/roles/webhook/feed", VR_ROLE_WEBHOOK, handle_webhook_feed},
    {"POST", "/api/v1/roles/webhook/reviews", VR_ROLE_WEBHOOK, handle_review},
    {0},
};

#include "dashboard.h"
#include "events.h"
#include "handlers.h"
#include "openapi.h"
#include "operator/auth/auth.h"
#include "operator/jenkins/jenkins.h"
#include "operator/jobs/jobs.h"
#include "operator/stats/stats.h"
#include "previews.h"
#include "varroa/base/text.h"

#define GROUP_PATH "/apis/" VR_API_VERSION

typedef struct {
    const char *method; /* NULL is any */
    const char *pattern;
    unsigned allowed;
    VrHandler handler;
} Route;

/* The first match wins. */
static const Route routes[] = {
    {"POST", "/api/v1/runs", VR_ROLE_BUILDERS, vr_handle_run_submit},
    {"GET", "/api/v1/runs", VR_ROLE_PEOPLE, vr_handle_run_list},
    {"GET", "/api/v1/runs/*", VR_ROLE_PEOPLE, vr_handle_run_get},
    {"GET", "/api/v1/runs/*/log", VR_ROLE_PEOPLE, vr_handle_run_log},
    {"GET", "/api/v1/runs/*/why", VR_ROLE_PEOPLE, vr_handle_run_why},
    {"GET", "/api/v1/runs/*/report", VR_ROLE_PEOPLE, vr_handle_run_report},
    {"GET", "/api/v1/runs/*/artifacts", VR_ROLE_PEOPLE, vr_handle_run_artifacts},
    {"GET", "/api/v1/runs/*/artifacts/**", VR_ROLE_PEOPLE, vr_handle_run_artifacts},
    {"GET", "/api/v1/runs/*/preview/**", VR_ROLE_PEOPLE, vr_handle_preview},
    {"POST", "/api/v1/runs/*/cancel", VR_ROLE_BUILDERS, vr_handle_run_cancel},
    {"POST", "/api/v1/runs/*/retry", VR_ROLE_BUILDERS, vr_handle_run_retry},
    {"POST", "/api/v1/runs/*/keep", VR_ROLE_BUILDERS, vr_handle_run_keep},
    {"POST", "/api/v1/runs/*/unkeep", VR_ROLE_BUILDERS, vr_handle_run_unkeep},
    {"DELETE", "/api/v1/runs/*", VR_ROLE_ADMINS, vr_handle_run_delete},
    {"POST", "/api/v1/runs/*/input", VR_ROLE_BUILDERS, vr_handle_run_input},
    {"POST", "/api/v1/runs/*/approve", VR_ROLE_BUILDERS, vr_handle_run_approve},
    {"GET", "/api/v1/queue", VR_ROLE_PEOPLE, vr_handle_queue_list},
    {"POST", "/api/v1/queue/cancel", VR_ROLE_BUILDERS, vr_handle_queue_cancel},
    {"GET", "/api/v1/deliveries", VR_ROLE_PEOPLE, vr_handle_delivery_list},
    {"GET", "/api/v1/capacity", VR_ROLE_PEOPLE, vr_handle_capacity},
    {"POST", "/api/v1/uploads", VR_ROLE_BUILDERS, vr_handle_upload_create},
    {"PUT", "/api/v1/uploads/*", VR_ROLE_BUILDERS, vr_handle_upload_append},
    {"GET", "/api/v1/statistics", VR_ROLE_SERVER_ADMIN, vr_handle_statistics},
    {"GET", GROUP_PATH "/*/*/statistics", VR_ROLE_PEOPLE, vr_handle_statistics},

    /* What Jenkinsfiles add to BUILD_URL. */
    {"GET", "/runs/*/artifact/**", VR_ROLE_PEOPLE, vr_handle_run_artifacts},
    {"GET", "/runs/*/consoleText", VR_ROLE_PEOPLE, vr_handle_run_console_text},

    {"POST", "/api/v1/roles/cell/runs/*/log", VR_ROLE_CELL, vr_handle_cell_log},
    {"POST", "/api/v1/roles/cell/runs/*/finish", VR_ROLE_CELL, vr_handle_cell_finish},
    {"POST", "/api/v1/roles/cell/runs/*/phase", VR_ROLE_CELL, vr_handle_cell_phase},
    {"POST", "/api/v1/roles/cell/runs/*/progress", VR_ROLE_CELL, vr_handle_cell_progress},
    {"POST", "/api/v1/roles/cell/runs/*/source", VR_ROLE_CELL, vr_handle_cell_source},
    {"POST", "/api/v1/roles/cell/runs/*/ask", VR_ROLE_CELL, vr_handle_cell_step_request},
    {"POST", "/api/v1/roles/cell/runs/*/drop", VR_ROLE_CELL, vr_handle_cell_drop},
    {"GET", "/api/v1/roles/cell/runs/*/journal", VR_ROLE_CELL, vr_handle_cell_journal},
    {"GET", "/api/v1/roles/cell/runs/*/upload", VR_ROLE_CELL, vr_handle_cell_upload},
    {"POST", "/api/v1/roles/cell/runs/*/bundle", VR_ROLE_CELL, vr_handle_cell_artifact_pack},
    {"POST", "/api/v1/roles/cell/runs/*/artifacts", VR_ROLE_CELL, vr_handle_cell_artifacts},
    {"POST", "/api/v1/roles/cell/runs/*/report", VR_ROLE_CELL, vr_handle_cell_report},
    {"POST", "/api/v1/roles/cell/checks/*", VR_ROLE_CELL, vr_handle_cell_check},
    {"POST", "/api/v1/roles/cell/surveys/*", VR_ROLE_CELL, vr_handle_cell_capacity},
    {"POST", "/api/v1/roles/cell/listings/*", VR_ROLE_CELL, vr_handle_cell_listing},
    {"POST", "/api/v1/roles/cell/nodes", VR_ROLE_CELL, vr_handle_cell_nodes},
    {"POST", "/api/v1/roles/cell/workspaces", VR_ROLE_CELL, vr_handle_cell_workspaces},
    {"POST", "/api/v1/roles/cell/feed", VR_ROLE_CELL, vr_handle_cell_feed},
    {"POST", "/api/v1/roles/door/feed", VR_ROLE_DOOR, vr_handle_door_feed},
    {"POST", "/api/v1/roles/probe/feed", VR_ROLE_PROBE, vr_handle_probe_feed},
    {"POST", "/api/v1/roles/probe/report", VR_ROLE_PROBE, vr_handle_probe_report},
    {"POST", "/api/v1/roles/webhook/feed", VR_ROLE_WEBHOOK, vr_handle_webhook_feed},
    {"POST", "/api/v1/roles/webhook/deliveries", VR_ROLE_WEBHOOK, vr_handle_delivery},
    {"POST", "/api/v1/roles/webhook/reviews", VR_ROLE_WEBHOOK, vr_handle_review},

    {"POST", "/api/v1/tokens", VR_ROLE_ADMINS, vr_handle_token_create},
    {"GET", "/api/v1/tokens", VR_ROLE_ADMINS, vr_handle_token_list},
    {"DELETE", "/api/v1/tokens/*", VR_ROLE_ADMINS, vr_handle_token_revoke},

    {"POST", "/api/v1/session", VR_ROLE_PEOPLE, vr_handle_session_create},
    {"GET", "/api/v1/session", VR_ROLE_PEOPLE, vr_handle_session_get},
    {"DELETE", "/api/v1/session", VR_ROLE_PEOPLE, vr_handle_session_delete},
    {"POST", "/api/v1/session/links", VR_ROLE_PEOPLE, vr_handle_session_link},
    {"GET", "/api/v1/events", VR_ROLE_PEOPLE, vr_handle_events},
    {"GET", "/api/v1/usage", VR_ROLE_PEOPLE, vr_handle_usage},
    {"GET", "/api/v1/storage", VR_ROLE_PEOPLE, vr_handle_storage},
    {"GET", "/api/v1/audit", VR_ROLE_ADMINS, vr_handle_audit},
    {"GET", "/api/v1/restore", VR_ROLE_SERVER_ADMIN, vr_handle_restore_get},
    {"POST", "/api/v1/restore/confirm", VR_ROLE_SERVER_ADMIN, vr_handle_restore_confirm},

    {"GET", "/api/v1/info", VR_ROLE_PEOPLE | VR_ROLE_SERVICES, vr_handle_info},
    {"GET", "/api/v1/openapi.json", VR_ROLE_PEOPLE, vr_handle_openapi},
    {"GET", "/version", VR_ROLE_PEOPLE, vr_handle_discovery},
    {"GET", "/api", VR_ROLE_PEOPLE, vr_handle_discovery},
    {"GET", "/api/v1", VR_ROLE_PEOPLE, vr_handle_discovery},
    {"GET", "/apis", VR_ROLE_PEOPLE, vr_handle_discovery},
    {"GET", "/apis/*/*", VR_ROLE_PEOPLE, vr_handle_discovery},

    /* permit.c narrows these by kind and owner. */
    {"POST", "/api/v1/apply", VR_ROLE_BUILDERS, vr_handle_apply},
    {"POST", GROUP_PATH "/runners/*/resume", VR_ROLE_ADMINS, vr_handle_runner_resume},
    {"POST", GROUP_PATH "/clouds/*/resume", VR_ROLE_SERVER_ADMIN, vr_handle_cloud_resume},
    {"GET", GROUP_PATH "/namespaces/*/cells/*/render", VR_ROLE_SERVER_ADMIN, vr_handle_cell_render},
    {"POST", GROUP_PATH "/runners/*/check", VR_ROLE_ADMINS, vr_handle_runner_check},
    {"POST", GROUP_PATH "/runners/*/rotate-token", VR_ROLE_ADMINS, vr_handle_rotate_token},
    {"POST", GROUP_PATH "/runners/*/trust-host-key", VR_ROLE_ADMINS, vr_handle_trust_host_key},
    {"POST", GROUP_PATH "/namespaces/*/pipelines/*/poll", VR_ROLE_BUILDERS, vr_handle_poll},
    {NULL, "/apis/*/*/*", VR_ROLE_PEOPLE, vr_handle_objects},
    {NULL, "/apis/*/*/*/*", VR_ROLE_PEOPLE, vr_handle_objects},
    {NULL, "/apis/*/*/namespaces/*/*", VR_ROLE_PEOPLE, vr_handle_objects},
    {NULL, "/apis/*/*/namespaces/*/*/*", VR_ROLE_PEOPLE, vr_handle_objects},
    {NULL, "/api/v1/*", VR_ROLE_PEOPLE, vr_handle_objects},
    {NULL, "/api/v1/namespaces/*/*", VR_ROLE_PEOPLE, vr_handle_objects},
    {NULL, "/api/v1/namespaces/*/*/*", VR_ROLE_PEOPLE, vr_handle_objects},
};

static const Route *find_route(const VrRequest *request, GPtrArray *params)
{
    const char *method = vr_request_is_read(request) ? "GET" : vr_request_method(request);
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if ((!routes[i].method || vr_str_equal(routes[i].method, method)) &&
            vr_request_matches(request, routes[i].pattern, params))
            return &routes[i];
    }
    return NULL;
}

static bool route(VrCall *call, GError **error)
{
    const Route *found = find_route(call->request, call->params);
    if (!found)
        return vr_fail(error, VR_ERROR_NOT_FOUND, "Varroa has no such route");
    if (!vr_call_authenticate(call, error))
        return false;
    vr_loopback_review(call);
    if (!vr_principal_has_role(&call->principal, found->allowed))
        return vr_fail(error, VR_ERROR_FORBIDDEN, "a %s token may not do this; %s",
                       vr_principal_role_name(&call->principal),
                       found->allowed & VR_ROLE_PEOPLE
                           ? "ask an admin"
                           : "each role needs its own, from: varroactl token create --role ROLE");
    const GError *stall = vr_store_stall(call->op->store);
    if (stall && !vr_request_is_read(call->request))
        return vr_fail(error, VR_ERROR_UNAVAILABLE, "%s; nothing was changed", stall->message);
    call->handler = found->handler;
    return vr_call_check_disk(call, error) && call->handler(call, error);
}

void vr_operator_handle(void *op, VrRequest *request)
{
    if (vr_dashboard_serve(request))
        return;
    if (vr_dashboard_would_say_not_found(request) && !find_route(request, NULL)) {
        vr_dashboard_say_not_found(request);
        return;
    }
    VrCall *call = vr_call_new(op, request);
    /* This only finds the share. What counts is whether the token is valid when the turn comes. */
    vr_call_authenticate(call, NULL);
    vr_share_submit(call, route);
}

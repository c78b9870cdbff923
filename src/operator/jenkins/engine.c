/* Jenkins as the engine of a cell. */
#include "controllers.h"
#include "operator/fleet/fleet.h"
#include "varroa/base/endpoint.h"

static json_t *entry(const VrOperator *op, const json_t *cell, const char *role)
{
    const char *reason;
    json_auto_t *connection = vr_plan_connection(op, cell, &reason, NULL);
    if (!connection)
        return json_pack("{ss}", "engine", "jenkins");
    bool is_own = vr_json_at(connection, "doorUsername") != NULL;
    return json_pack("{ss sO sO* ss++ sI}", "engine", "jenkins", "url", json_object_get(connection, "url"),
                     "caCertificate", json_object_get(connection, "caCertificate"), "login",
                     vr_json_text(connection, is_own ? "doorUsername" : "username"), ":",
                     vr_json_text(connection, is_own ? "doorPassword" : "password"), "pollMs",
                     (json_int_t)vr_cells_poll_ms(op));
}

static json_t *page(const json_t *cell, const char *kind, const char *name)
{
    g_autoptr(VrEndpoint) root = vr_endpoint_new(vr_json_text(cell, "spec.url"), NULL, NULL);
    return root ? json_sprintf("%s/%s/%s/", root->url, kind, name) : NULL;
}

static json_t *team_page(const json_t *cell, const char *team)
{
    return page(cell, "job", team);
}

static json_t *runner_page(const json_t *cell, const char *node)
{
    return page(cell, "computer", node);
}

const VrCellEngine vr_jenkins_engine = {
    .name = "jenkins",
    .title = "a Jenkins cell",
    .why_no_builds = "it is on a Jenkins cell, which runs only Jenkins' own builds",
    .why_no_clouds = "the team is on a Jenkins cell, whose clouds are in its bundle",
    .is_ready = vr_controller_is_ready,
    .describe = vr_controller_describe,
    .entry = entry,
    .team_page = team_page,
    .runner_page = runner_page,
    .refuse_runner = vr_plan_refusal,
    .warn_team = vr_controller_warn_team,
};

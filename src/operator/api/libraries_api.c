/* A Library's Groovy, for lint: the call waits while the team's cell fetches it. */
#include "api_private.h"
#include "operator/pipelines/pipelines.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define DEADLINE_MS (85 * VR_SECOND) /* within what a client waits */
#define MAX_PER_TEAM 4               /* each has one of the workers that the team's checkouts need */

typedef struct {
    VrCall *call;
    VrOperator *op;
    char *team_uid, *name;
    VrCellQuery *query;
} Reading;

static void reading_free(void *data)
{
    g_autofree Reading *reading = data;
    reading->op->api->library_readings = g_list_remove(reading->op->api->library_readings, reading);
    vr_cell_query_cancel(reading->query);
    g_free(reading->team_uid);
    g_free(reading->name);
}

static void on_answer(void *data, json_t *answer)
{
    Reading *reading = data;
    g_autoptr(GError) error = NULL;
    reading->query = NULL;
    if (json_is_object(json_object_get(answer, "vars"))) {
        vr_call_reply(reading->call, 200, answer);
    } else {
        vr_fail(&error, VR_ERROR_UNAVAILABLE, "cannot load the library %s: %.1000s", reading->name,
                vr_json_str(answer, "error") ?: "the team's cell did not answer within 85 s");
        vr_call_fail(reading->call, error, NULL);
    }
    reading_free(reading);
}

static bool check_cell(const VrOperator *op, const VrTenant *tenant, GError **error)
{
    unsigned count = 0;
    for (const GList *entry = op->api->library_readings; entry; entry = entry->next)
        count += vr_str_equal(((const Reading *)entry->data)->team_uid, tenant->uid);
    if (count >= MAX_PER_TEAM)
        return vr_fail(error, VR_ERROR_UNAVAILABLE, "team %s is reading %d libraries already; try again",
                       tenant->name, MAX_PER_TEAM);
    return tenant->home.view.online ||
           vr_fail(error, VR_ERROR_UNAVAILABLE,
                   "the team's cell, which reads libraries, is offline; tell an admin");
}

static bool handle_library_files(VrCall *call, GError **error)
{
    VrOperator *op = call->op;
    const char *name = call->params->pdata[0];
    const json_t *team = vr_call_team(call, vr_request_query(call->request, "tenant"), error);
    const VrTenant *tenant = team ? vr_fleet_tenant(op, vr_object_name(team)) : NULL;
    if (!tenant)
        return team ? vr_fail(error, VR_ERROR_UNAVAILABLE, "the team is not ready; try again") : false;
    json_auto_t *permit =
        vr_library_permit(op, tenant, NULL, name, vr_request_query(call->request, "version"), NULL, error);
    if (!permit || !check_cell(op, tenant, error))
        return false;
    vr_json_put_str(permit, "teamUid", tenant->uid);
    vr_json_put(permit, "library", json_true());

    Reading *reading = g_new(Reading, 1);
    *reading = (Reading){call, op, g_strdup(tenant->uid), g_strdup(name)};
    op->api->library_readings = g_list_prepend(op->api->library_readings, reading);
    vr_call_park(call, reading_free, NULL, reading);
    reading->query = vr_cell_query_start(vr_cell_state(op, tenant->home.cell), "listing/",
                                         json_incref(permit), DEADLINE_MS, on_answer, reading);
    return true;
}

const VrRoute vr_library_routes[] = {
    {"GET",
     "/api/v1/libraries/{name}/files",
     VR_ROLE_BUILDERS,
     handle_library_files,
     {"getLibraryFiles", "Get a Library's Groovy", .answer = "LibraryFiles", .query = "tenant version"}},
    {0},
};

#include "fleet_private.h"
#include "varroa/base/text.h"

static void describe(const VrCellState *state, const json_t *cell, json_t *status)
{
    if (state->hello) {
        vr_json_put_str(status, "url", vr_json_str(state->hello, "url"));
        vr_json_put_str(status, "fingerprint", vr_json_str(state->hello, "fingerprint"));
    }
    if (vr_cell_is_connected(state)) {
        vr_status_set_ready(status, true, "Connected", "the cell is in touch with the operator");
        return;
    }
    g_autofree char *advice = g_strdup_printf(
        "no process serves this cell; start one with: varroa serve --role cell --cell %s", state->name);
    vr_status_set_ready(status, false, "Offline", advice);
}

static json_t *entry(const VrOperator *op, const json_t *cell, const char *role)
{
    g_autofree char *login = vr_cell_login(op, vr_object_name(cell), role);
    return json_pack("{ss* ss* ss}", "url", vr_json_str(cell, "spec.url") ?: vr_json_str(cell, "status.url"),
                     "fingerprint", vr_json_str(cell, "status.fingerprint"), "login", login);
}

const VrCellEngine vr_embedded_engine = {
    .name = "embedded",
    .title = "an embedded cell",
    .has_process = true,
    .is_ready = vr_cell_is_connected,
    .describe = describe,
    .entry = entry,
};

void vr_fleet_add_engine(VrOperator *op, const VrCellEngine *engine)
{
    g_ptr_array_add(op->fleet->engines, (void *)engine);
}

const VrCellEngine *vr_cell_engine(const VrOperator *op, const json_t *cell)
{
    for (guint i = 0; i < op->fleet->engines->len; i++) {
        const VrCellEngine *engine = op->fleet->engines->pdata[i];
        if (vr_str_equal(engine->name, vr_json_str(cell, "spec.engine")))
            return engine;
    }
    return &vr_embedded_engine;
}

bool vr_check_on_embedded_cell(const json_t *team_or_runner, const char *what, GError **error)
{
    const char *url = vr_json_str(team_or_runner, "status.placement.jenkinsUrl")
                          ?: vr_json_str(team_or_runner, "status.jenkinsUrl");
    if (!url)
        return true;
    return vr_fail(error, VR_ERROR_CONFLICT,
                   "only an embedded cell supports this, and %s is on a Jenkins cell, where %s at %s",
                   vr_object_name(team_or_runner), what, url);
}

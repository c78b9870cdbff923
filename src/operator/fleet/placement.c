#include "cells.h"
#include "fleet_private.h"
#include "varroa/base/text.h"

typedef struct {
    const json_t *cell;
    const VrCellState *state;
    int64_t tenants;
    bool connected;
} Candidate;

static bool has_room(const Candidate *candidate)
{
    int64_t most = vr_json_int(candidate->cell, "spec.maxTenants");
    return most == 0 || candidate->tenants < most;
}

/* A team that names no cell can use every command only on an embedded one. */
static bool is_better(const Candidate *candidate, const Candidate *other)
{
    if (candidate->connected != other->connected)
        return candidate->connected;
    if (candidate->state->engine->has_process != other->state->engine->has_process)
        return candidate->state->engine->has_process;
    return candidate->tenants < other->tenants;
}

static Candidate *candidate_named(GArray *candidates, const char *name)
{
    for (guint i = 0; i < candidates->len; i++) {
        if (vr_str_equal(vr_object_name(g_array_index(candidates, Candidate, i).cell), name))
            return &g_array_index(candidates, Candidate, i);
    }
    return NULL;
}

/* A team stays where it is, even on a cell that has since shrunk, unless it asks for another. */
static Candidate *present_home(GArray *candidates, const json_t *team)
{
    const char *placed = vr_json_str(team, "status.placement.cell");
    bool content = vr_json_at(team, "spec.pipelines") &&
                   vr_str_equal(vr_json_str(team, "spec.pipelines.cell") ?: placed, placed);
    return content ? candidate_named(candidates, placed) : NULL;
}

static Candidate *choose_home(GArray *candidates, const json_t *team, char **problem)
{
    const char *wanted = vr_json_str(team, "spec.pipelines.cell");
    Candidate *best = candidate_named(candidates, wanted);
    if (wanted && best && has_room(best))
        return best;
    if (wanted) {
        *problem = g_strdup_printf("the Cell \"%s\" %s, or change the team's spec.pipelines.cell", wanted,
                                   best ? "is full; raise its spec.maxTenants" : "does not exist; create it");
        return NULL;
    }
    for (guint i = 0; i < candidates->len; i++) {
        Candidate *candidate = &g_array_index(candidates, Candidate, i);
        if (has_room(candidate) && (!best || is_better(candidate, best)))
            best = candidate;
    }
    if (!best)
        *problem =
            g_strdup(candidates->len > 0
                         ? "no Cell has room; add one, or raise a cell's spec.maxTenants"
                         : "there is no Cell; apply one named \"default\" in the namespace varroa-system");
    return best;
}

static void place_team(VrOperator *op, GArray *candidates, const json_t *team)
{
    json_t *status = vr_status_copy(team);
    bool has_pipelines = vr_json_at(team, "spec.pipelines") != NULL;
    g_autofree char *problem = NULL;
    Candidate *home = present_home(candidates, team);
    if (!home && has_pipelines && (home = choose_home(candidates, team, &problem))) {
        home->tenants++;
        vr_json_put(status, "placement.generation",
                    json_integer(vr_json_int(status, "placement.generation") + 1));
    }
    vr_json_put_str(status, "placement.cell", home ? vr_object_name(home->cell) : NULL);
    vr_json_put_str(status, "placement.cellNamespace", home ? vr_object_namespace(home->cell) : NULL);
    bool has_page = home && home->state->engine->team_page;
    vr_json_put(status, "placement.jenkinsUrl",
                has_page ? home->state->engine->team_page(home->cell, vr_object_name(team)) : NULL);
    json_auto_t *warnings = json_array();
    for (guint i = 0; i < op->fleet->engines->len; i++) {
        const VrCellEngine *engine = op->fleet->engines->pdata[i];
        if (engine->warn_team)
            engine->warn_team(op, team, vr_json_str(status, "placement.cell"), warnings);
    }
    vr_backend_warn_team(op, team, warnings);
    vr_status_set_list(status, "warnings", warnings);
    if (has_pipelines)
        vr_status_set_ready(status, home, home ? "Placed" : "AwaitingPlacement",
                            problem ?: "the team is placed on a cell");
    else
        vr_status_set_ready(status, true, "NoPipelines",
                            "the team has no spec.pipelines, so it has no runners or builds");
    vr_registry_stage_status(op, &vr_kind_team, team, status);
}

static void describe_cell(VrOperator *op, const Candidate *candidate)
{
    const char *name = vr_object_name(candidate->cell);
    json_t *status = vr_status_copy(candidate->cell);
    vr_json_put(status, "tenants", json_integer(candidate->tenants));
    candidate->state->engine->describe(candidate->state, candidate->cell, status);
    vr_registry_stage_status(op, &vr_kind_cell, candidate->cell, status);
    vr_cell_publish(op, name, vr_registry_get(op, &vr_kind_cell, vr_object_namespace(candidate->cell), name));
}

void vr_placement_sync(VrOperator *op)
{
    g_autoptr(GPtrArray) cells = vr_registry_list(op, &vr_kind_cell);
    g_autoptr(GPtrArray) teams = vr_registry_list(op, &vr_kind_team);
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    for (guint i = 0; i < cells->len; i++) {
        VrCellState *state = vr_cell_state(op, vr_object_name(cells->pdata[i]));
        vr_cell_set_engine(state, vr_cell_engine(op, cells->pdata[i]));
        Candidate candidate = {
            .cell = cells->pdata[i], .state = state, .connected = state->engine->is_ready(state)};
        g_array_append_val(candidates, candidate);
    }
    for (guint i = 0; i < teams->len; i++) {
        Candidate *home = present_home(candidates, teams->pdata[i]);
        if (home)
            home->tenants++;
    }
    for (guint i = 0; i < teams->len; i++)
        place_team(op, candidates, teams->pdata[i]);
    for (guint i = 0; i < candidates->len; i++)
        describe_cell(op, &g_array_index(candidates, Candidate, i));
    VrTenant *tenant;
    vr_table_foreach (op->fleet->tenants, tenant)
        vr_tenant_follow_placement(op, tenant);
}

const json_t *vr_team_cell(const VrOperator *op, const json_t *team)
{
    return vr_registry_get(op, &vr_kind_cell, vr_json_text(team, "status.placement.cellNamespace"),
                           vr_json_text(team, "status.placement.cell"));
}

/* A Team's status speaks of its bundle, and what doors are told of a Jenkins cell holds its login. */
bool vr_placement_depends_on(const VrOperator *op, const VrChange *change)
{
    if (change->kind != &vr_kind_secret)
        return change->kind == &vr_kind_team || change->kind == &vr_kind_cell ||
               change->kind == &vr_kind_config_map;
    g_autoptr(GPtrArray) cells = vr_registry_list(op, &vr_kind_cell);
    for (guint i = 0; i < cells->len; i++) {
        if (vr_str_equal(vr_json_str(cells->pdata[i], "spec.credentialRef"),
                         vr_object_name(change->after ?: change->before)))
            return true;
    }
    return false;
}

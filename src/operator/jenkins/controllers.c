#include "controllers.h"

#include "operator/fleet/fleet.h"
#include "varroa/base/clock.h"
#include "varroa/base/endpoint.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/jenkins/bundle.h"
#include "varroa/jenkins/render.h"
#include "varroa/jenkins/sync.h"

#define SETTLE_MS 50 /* changes that come together make one pass */
#define FENCE_HEARTBEATS 4
#define OFFLINE_HEARTBEATS 20

struct VrControllers {
    GHashTable *by_cell; /* Controller, by name; NULL once stopped */
    VrTimer *replan;
};

typedef struct {
    VrOperator *op; /* NULL once it is given up during a pass, whose end then frees it */
    char *name;
    VrJenkinsSync *sync;
    VrTimer *next;
    json_t *plan;    /* NULL while there is no way to log in */
    bool is_deleted; /* its Cell is, and its nodes are still to be removed */
    int64_t answered_at;
    json_t *bundle_memo, *warnings;
    json_t *outcome; /* the latest report, less its builds */
    json_t *clouds;  /* the names of those that it last took */

    /* A pass that is under way. */
    json_t *pass_plan, *watched, *report;
} Controller;

static void controller_free(Controller *controller)
{
    json_t *documents[] = {controller->plan,    controller->bundle_memo, controller->warnings,
                           controller->outcome, controller->clouds,      controller->pass_plan,
                           controller->watched, controller->report};
    for (size_t i = 0; i < G_N_ELEMENTS(documents); i++)
        json_decref(documents[i]);
    vr_jenkins_sync_free(controller->sync);
    g_free(controller->name);
    g_free(controller);
}

static void give_up(void *data)
{
    Controller *controller = data;
    controller->op = NULL;
    vr_timer_free(controller->next);
    vr_jenkins_sync_stop(controller->sync);
    if (!controller->pass_plan)
        controller_free(controller);
}

static void publish_status(VrOperator *op)
{
    vr_placement_sync(op);
    vr_registry_commit(op);
}

/* Takes @outcome, and says whether it is news. */
static bool set_outcome(Controller *controller, json_t *outcome)
{
    bool is_news = !json_equal(outcome, controller->outcome);
    if (!vr_json_same(json_object_get(outcome, "message"), json_object_get(controller->outcome, "message")))
        vr_log("operator", "the Jenkins cell %s: %s", controller->name, vr_json_text(outcome, "message"));
    json_decref(controller->outcome);
    controller->outcome = outcome;
    return is_news;
}

static bool is_ready(const Controller *controller)
{
    return controller && vr_str_equal(vr_json_str(controller->outcome, "reason"), "Connected");
}

static void take_report(Controller *controller, const json_t *plan, const json_t *report)
{
    VrOperator *op = controller->op;
    vr_controller_runs_take(op, controller->name, vr_json_text(plan, "connection.url"), report);
    if (!controller->plan)
        return;
    bool is_news =
        set_outcome(controller, json_pack("{sO sO sO* sO}", "reason", json_object_get(report, "reason"),
                                          "message", json_object_get(report, "message"), "refusal",
                                          json_object_get(report, "refusal"), "folders",
                                          json_object_get(report, "folders")));
    if (is_ready(controller) && !vr_json_at(report, "refusal") &&
        !json_equal(controller->clouds, json_object_get(plan, "clouds"))) {
        json_decref(controller->clouds);
        controller->clouds = json_incref(json_object_get(plan, "clouds"));
        is_news = true;
    }
    if (is_news)
        publish_status(op);
}

static void end_pass(void *data)
{
    Controller *controller = data;
    VrOperator *op = controller->op;
    if (!op) {
        controller_free(controller);
        return;
    }
    json_auto_t *plan = g_steal_pointer(&controller->pass_plan);
    json_auto_t *report = g_steal_pointer(&controller->report);
    g_clear_pointer(&controller->watched, json_decref);
    take_report(controller, plan, report);

    bool is_current = plan == controller->plan;
    bool succeeded = vr_str_equal(vr_json_str(report, "reason"), "Connected");
    if (vr_json_bool(report, "answered") && !controller->is_deleted)
        controller->answered_at = vr_monotonic_ms();
    bool is_lost = vr_monotonic_ms() - controller->answered_at > OFFLINE_HEARTBEATS * op->limits.heartbeat_ms;
    if (is_lost)
        vr_runs_interrupt_on_cell(op, controller->name, "its cell stopped, and did not come back");
    if (controller->is_deleted && (is_lost || (is_current && succeeded)))
        g_hash_table_remove(op->jenkins->by_cell, controller->name);
    else
        vr_timer_start(controller->next,
                       !is_current || vr_json_bool(report, "again") ? 0 : vr_cells_poll_ms(op));
}

static void run_pass(void *data)
{
    Controller *controller = data;
    controller->report = vr_jenkins_sync_pass(controller->sync, controller->pass_plan, controller->watched);
}

static void on_plan_durable(void *data, const GError *stall)
{
    Controller *controller = data;
    if (controller->op)
        vr_loop_offload(controller->op->loop, run_pass, end_pass, controller);
    else
        controller_free(controller);
}

static void begin_pass(void *data)
{
    Controller *controller = data;
    if (controller->pass_plan)
        return;
    if (!controller->plan) {
        vr_runs_interrupt_on_cell(controller->op, controller->name, "Varroa has no login for its cell");
        return;
    }
    controller->pass_plan = json_incref(controller->plan);
    controller->watched = vr_controller_runs_watched(controller->op, controller->name);
    vr_store_after_commit(controller->op->store, true, on_plan_durable, controller);
}

/* Takes @plan. */
static void set_plan(Controller *controller, json_t *plan)
{
    if (vr_json_same(plan, controller->plan)) {
        json_decref(plan);
        return;
    }
    json_decref(controller->plan);
    controller->plan = plan;
    vr_timer_start(controller->next, 0);
}

static Controller *controller_for(VrOperator *op, const char *name)
{
    Controller *controller = g_hash_table_lookup(op->jenkins->by_cell, name);
    if (controller)
        return controller;
    controller = g_new(Controller, 1);
    *controller = (Controller){.op = op,
                               .name = g_strdup(name),
                               .sync = vr_jenkins_sync_new(FENCE_HEARTBEATS * op->limits.heartbeat_ms),
                               .next = vr_timer_new(op->loop, begin_pass, controller),
                               .answered_at = vr_monotonic_ms(),
                               .bundle_memo = json_object()};
    g_hash_table_insert(op->jenkins->by_cell, controller->name, controller);
    vr_timer_start(controller->next, 0);
    return controller;
}

/* Says whether the Cell's status should change. */
static bool replan(VrOperator *op, const json_t *cell)
{
    Controller *controller = controller_for(op, vr_object_name(cell));
    g_autoptr(GError) error = NULL;
    const char *reason;
    json_t *connection = vr_plan_connection(op, cell, &reason, &error), *warnings = json_array(),
           *plan = NULL;
    if (connection && !vr_json_at(connection, "doorUsername"))
        json_array_append_new(
            warnings, json_string("doors and the probe hold the admin's login; add doorUsername and "
                                  "doorToken to the Secret, for a user with Overall/Read and Agent/Connect"));
    if (connection) {
        plan = vr_plan_controller(op, cell, vr_plan_bundle(op, cell, controller->bundle_memo, warnings),
                                  false, warnings);
        vr_json_put(plan, "connection", connection);
    }
    set_plan(controller, plan);
    controller->is_deleted = false;
    bool is_news = !json_equal(warnings, controller->warnings);
    json_decref(controller->warnings);
    controller->warnings = warnings;
    if (error)
        is_news |= set_outcome(controller, json_pack("{ss ss}", "reason", reason, "message", error->message));
    return is_news;
}

/* A controller that is no longer a Cell's must not keep its runners, or their keys. */
static gboolean retire_if_deleted(void *name, void *data, void *unused)
{
    Controller *controller = data;
    if (!controller->is_deleted || !controller->plan)
        return controller->is_deleted;
    json_t *plan = json_copy(controller->plan);
    json_object_update_new(plan, json_pack("{s{} s{}}", "nodes", "folders"));
    set_plan(controller, plan);
    return FALSE;
}

static void replan_all(void *data)
{
    VrOperator *op = data;
    g_autoptr(GPtrArray) cells = vr_registry_list(op, &vr_kind_cell);
    bool is_news = false;
    Controller *controller;
    vr_table_foreach (op->jenkins->by_cell, controller)
        controller->is_deleted = true;
    for (guint i = 0; i < cells->len; i++)
        is_news |= vr_cell_engine(op, cells->pdata[i]) == &vr_jenkins_engine && replan(op, cells->pdata[i]);
    g_hash_table_foreach_remove(op->jenkins->by_cell, retire_if_deleted, NULL);
    if (is_news)
        publish_status(op);
}

/* What the probe writes in a Runner's status changes no plan. */
static bool depends_on(const VrChange *change)
{
    static const char *const fields[] = {"spec", "status.jenkinsUrl", "status.addresses", "status.paused",
                                         NULL};
    if (change->kind == &vr_kind_runner)
        return vr_change_touches(change, fields);
    return change->kind == &vr_kind_team || change->kind == &vr_kind_cell ||
           change->kind == &vr_kind_secret || change->kind == &vr_kind_config_map;
}

/* The work is done in a later turn. */
static void replan_soon(VrOperator *op)
{
    if (op->jenkins->replan && !vr_timer_pending(op->jenkins->replan))
        vr_timer_start(op->jenkins->replan, SETTLE_MS);
}

static const Controller *find(const VrOperator *op, const char *cell)
{
    const Controller *controller =
        cell && op->jenkins->by_cell ? g_hash_table_lookup(op->jenkins->by_cell, cell) : NULL;
    return controller && !controller->is_deleted ? controller : NULL;
}

bool vr_controller_is_ready(const VrCellState *state)
{
    return is_ready(find(state->op, state->name));
}

void vr_controller_describe(const VrCellState *state, const json_t *cell, json_t *status)
{
    const Controller *controller = find(state->op, state->name) ?: &(Controller){0};
    json_auto_t *warnings = json_copy(controller->warnings) ?: json_array();
    if (vr_json_at(controller->outcome, "refusal"))
        json_array_append_new(warnings,
                              json_sprintf("the bundle is not applied: the controller refused it: %s",
                                           vr_json_text(controller->outcome, "refusal")));
    vr_status_set_list(status, "warnings", warnings);
    if (controller->clouds)
        vr_status_set_list(status, "clouds", controller->clouds);
    vr_status_set_ready(status, is_ready(controller), vr_json_str(controller->outcome, "reason") ?: "Offline",
                        vr_json_str(controller->outcome, "message") ?: "the controller has not answered yet");
}

void vr_controller_warn_team(const VrOperator *op, const json_t *team, const char *cell, json_t *warnings)
{
    const Controller *controller = find(op, cell);
    const json_t *bundle = vr_team_bundle(op, team);
    const json_t *fault =
        controller ? json_object_get(json_object_get(controller->outcome, "folders"), vr_object_name(team))
                   : NULL;
    if (!bundle && vr_json_at(team, "spec.pipelines.bundleRef"))
        json_array_append_new(warnings,
                              json_sprintf("there is no ConfigMap \"%s\" in the namespace %s; create it, "
                                           "or remove spec.pipelines.bundleRef",
                                           vr_json_text(team, "spec.pipelines.bundleRef"),
                                           vr_json_text(team, "spec.pipelines.agentNamespace")));
    json_decref(vr_jenkins_tenant_jobs(bundle, warnings));
    if (fault)
        json_array_append_new(
            warnings, json_sprintf("its folder in Jenkins is not up to date: %s", json_string_value(fault)));
}

bool vr_handle_cell_render(VrCall *call, GError **error)
{
    const char *namespace = call->params->pdata[0], *name = call->params->pdata[1], *team, *job;
    const json_t *cell = vr_registry_get(call->op, &vr_kind_cell, namespace, name);
    if (!cell)
        return vr_fail(error, VR_ERROR_NOT_FOUND, "Cell \"%.253s\" not found in the namespace %.63s", name,
                       namespace);
    const Controller *controller = find(call->op, name);
    json_auto_t *memo = controller ? json_copy(controller->bundle_memo) : json_object();
    json_t *warnings = json_array(), *folders = json_object(), *folder, *script;
    json_auto_t *plan =
        vr_plan_controller(call->op, cell, vr_plan_bundle(call->op, cell, memo, warnings), true, warnings);
    json_object_foreach (json_object_get(plan, "folders"), team, folder) {
        json_object_set_new(folders, team, json_pack("{s[]}", "jobs"));
        json_object_foreach (json_object_get(folder, "jobs"), job, script)
            json_array_append_new(json_object_get(json_object_get(folders, team), "jobs"), json_string(job));
    }
    json_auto_t *document =
        vr_jenkins_render(json_object_get(plan, "bundle"), json_object_get(plan, "nodes"));
    json_auto_t *reply =
        json_pack("{sO so so so}", "engine", vr_json_at(cell, "spec.engine"), "document",
                  vr_jenkins_hide_secrets(document, NULL), "folders", folders, "warnings", warnings);
    vr_call_reply(call, 200, reply);
    return true;
}

static void open_controllers(VrOperator *op)
{
    vr_runs_add_kind(op, &vr_run_kind_jenkins);
    op->jenkins = g_new(VrControllers, 1);
    *op->jenkins = (VrControllers){.by_cell = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, give_up),
                                   .replan = vr_timer_new(op->loop, replan_all, op)};
    vr_fleet_add_engine(op, &vr_jenkins_engine);
}

void vr_controllers_start(VrOperator *op)
{
    replan_soon(op);
}

static void follow_changes(VrOperator *op, VrChange *const *changes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (depends_on(changes[i]))
            replan_soon(op);
    }
}

static void stop_controllers(VrOperator *op)
{
    g_clear_pointer(&op->jenkins->by_cell, g_hash_table_unref);
    g_clear_pointer(&op->jenkins->replan, vr_timer_free);
}

static void close_controllers(VrOperator *op)
{
    g_free(op->jenkins);
}

const VrReconciler vr_jenkins_reconciler = {
    .open = open_controllers,
    .changed = follow_changes,
    .stop = stop_controllers,
    .close = close_controllers,
};

#include <string.h>

#include "run_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/fence.h"
#include "varroa/model/quantity.h"
#include "varroa/model/run.h"

/* From asking a step to stop until its run ends regardless. */
#define ABORT_MS (25 * VR_SECOND)
#define ABSENT_HEARTBEATS 4
#define MAX_LOST_TRANSFERS 5

/* In order. A stage that loses its machine begins again when that is back. */
typedef enum {
    STAGE_ACQUIRING, /* a container */
    STAGE_FETCHING,
    STAGE_UNPACKING,
    STAGE_RUNNING,
    STAGE_DIAGNOSING,
    STAGE_COLLECTING,
    STAGE_OVER,
} Stage;

struct VrExecution {
    VrCell *cell;
    char *id;
    json_t *entry;
    Stage stage;
    VrUplink *uplink;
    VrBuildLog *log;
    bool withdrawn, has_phase;

    /* Where it runs: on a runner, or in a container of a cloud. */
    VrCellNode *node;
    VrCellCloud *cloud;
    VrContainer *container;
    VrMachine *container_machine;
    char *root;
    bool has_state_there;

    VrSource *source;
    int tree;
    VrChore *chore;
    VrStep *step;
    VrCollection *collection;
    unsigned starts; /* how many were sent */
    bool started;
    unsigned losses;
    char *loss; /* the latest one's cause */

    json_t *ending; /* so far */
    int exit_code;  /* -1 until known */
    bool faulted;   /* the machine itself could not run it */
    bool stalled;   /* a runner that was in reach never answered a start */
    char *abort_reason;
    VrChore *stopping;
    bool stop_sent;

    VrTimer *timeout, *patience, *retry;
};

static void advance(void *data);

/* NULL while it is out of reach. */
static VrMachine *machine_of(const VrExecution *execution)
{
    return execution->node && execution->node->online ? execution->node->machine
                                                      : execution->container_machine;
}

static const char *node_name(const VrExecution *execution)
{
    return vr_json_text(execution->entry, "node");
}

/* Takes @reason, which may be NULL. */
static void set_result(VrExecution *execution, const char *result, char *reason)
{
    vr_json_put_str(execution->ending, "result", result);
    vr_json_put_str(execution->ending, "reason", reason);
    g_free(reason);
}

/* What "why" says of a run that is not at its command. A NULL @code means that it is. */
static void set_phase(VrExecution *execution, const char *code, const char *doing, const char *what)
{
    if (code || execution->has_phase)
        vr_uplink_post(execution->uplink, "phase",
                       code ? json_pack("{ss ss+}", "code", code, "message", doing, what) : json_object());
    execution->has_phase = code != NULL;
}

static void let_go_of_machine(VrExecution *execution)
{
    g_clear_pointer(&execution->step, vr_step_free);
    g_clear_pointer(&execution->chore, vr_chore_cancel);
    g_clear_pointer(&execution->stopping, vr_chore_disown);
    if (execution->collection && vr_collection_needs_machine(execution->collection))
        g_clear_pointer(&execution->collection, vr_collection_free);
}

static void leave_node(VrExecution *execution)
{
    execution->stage = STAGE_OVER;
    let_go_of_machine(execution);
    g_clear_pointer(&execution->source, vr_source_cancel);
    g_clear_pointer(&execution->collection, vr_collection_free);
    g_clear_pointer(&execution->container_machine, vr_machine_free);
    g_clear_pointer(&execution->container, vr_container_release);
    vr_fd_close(g_steal_fd(&execution->tree));
    vr_timer_stop(execution->timeout);
    vr_timer_stop(execution->patience);
    vr_timer_stop(execution->retry);
    if (execution->node)
        execution->node->executions = g_list_remove(execution->node->executions, execution);
    execution->node = NULL;
    execution->cloud = NULL;
}

void vr_execution_free(void *data)
{
    VrExecution *execution = data;
    leave_node(execution);
    vr_timer_free(execution->timeout);
    vr_timer_free(execution->patience);
    vr_timer_free(execution->retry);
    vr_build_log_free(execution->log);
    vr_uplink_free(execution->uplink);
    json_decref(execution->entry);
    json_decref(execution->ending);
    g_free(execution->id);
    g_free(execution->root);
    g_free(execution->loss);
    g_free(execution->abort_reason);
    g_free(execution);
}

/* If the runner is out of reach, its next check finds the run's leftovers instead. */
static void clean_up_runner(VrExecution *execution)
{
    g_clear_pointer(&execution->chore, vr_chore_cancel);
    g_clear_pointer(&execution->collection, vr_collection_free);
    if (execution->step && !execution->stop_sent)
        vr_step_free_and_clean(g_steal_pointer(&execution->step));
    else if (execution->has_state_there)
        vr_machine_clean(execution->node->machine, execution->root, execution->id, true);
}

/* Every run ends here, with the result that was last set. May free @execution. */
static void conclude(VrExecution *execution)
{
    json_t *ending = execution->ending;
    /* Only what is certain: a start that was sent and never answered may have worked. */
    bool never_began =
        execution->starts == 0 || (execution->starts == 1 && execution->faulted && !execution->started);
    if (execution->abort_reason)
        set_result(execution, "ABORTED", g_strdup(execution->abort_reason));
    vr_build_log_end_output(execution->log, false);
    vr_json_put(ending, "exitCode", json_integer(execution->exit_code));
    vr_json_put(ending, "machineFault", json_boolean(execution->faulted || execution->stalled));
    vr_json_put(ending, "pulledNothing", json_boolean(!vr_container_may_have_pulled(execution->container)));
    vr_json_put(ending, "neverBegan",
                json_boolean(never_began && vr_str_equal(vr_json_str(ending, "result"), "INTERRUPTED")));
    vr_json_put(ending, "logOmittedBytes", json_integer(vr_build_log_omitted(execution->log)));
    vr_uplink_post(execution->uplink, "finish", json_incref(ending));

    if (execution->node && execution->node->machine)
        clean_up_runner(execution);
    leave_node(execution);
    if (execution->withdrawn)
        g_hash_table_remove(execution->cell->executions, execution->id);
}

static void conclude_as(VrExecution *execution, const char *result, const char *reason)
{
    set_result(execution, result, g_strdup(reason));
    conclude(execution);
}

static void enter(VrExecution *execution, Stage stage)
{
    execution->stage = stage;
    execution->losses = 0;
    advance(execution);
}

/* In a container, all that could go wrong came with the run's own image. */
static void note_fault(VrExecution *execution, const char *detail)
{
    execution->faulted = !execution->container;
    set_result(execution, execution->faulted ? "INTERRUPTED" : "FAILURE",
               g_strdup_printf("%s could not run the build: %s",
                               execution->faulted ? node_name(execution) : "the container", detail));
}

/* The command has ended, but its files could not all be had, so it is no plain success. */
static void note_shortfall(VrExecution *execution, const char *cause)
{
    vr_build_log_note(execution->log, "Not every result was collected: %s", cause);
    if (vr_str_equal(vr_json_str(execution->ending, "result"), "SUCCESS"))
        set_result(execution, "UNSTABLE", g_strconcat("not every result was collected: ", cause, NULL));
}

/* Its machine has gone for good. May free @execution. */
static void give_up(VrExecution *execution, const char *result, const char *cause)
{
    if (execution->stage == STAGE_COLLECTING)
        note_shortfall(execution, cause);
    else if (execution->exit_code < 0)
        set_result(execution, result, g_strdup(cause));
    conclude(execution);
}

static void on_patience_spent(void *data)
{
    VrExecution *execution = data;
    g_autofree char *span = vr_duration_format(ABSENT_HEARTBEATS * vr_cell_heartbeat_ms(execution->cell));
    const char *cause = execution->node ? execution->node->message : execution->cloud->message;
    g_autofree char *reason = g_strdup_printf("%s was out of reach for %s: %s", node_name(execution), span,
                                              cause ?: execution->loss ?: "it did not start the step");
    execution->stalled =
        execution->node && execution->node->online && !execution->started && !execution->abort_reason;
    give_up(execution, "INTERRUPTED", reason);
}

static void be_patient(VrExecution *execution)
{
    if (!vr_timer_pending(execution->patience))
        vr_timer_start(execution->patience, ABSENT_HEARTBEATS * vr_cell_heartbeat_ms(execution->cell));
}

/* A step is followed again for as long as it answers. A transfer starts from nothing, so it gets a few tries.
 */
static void lose_sight(VrExecution *execution, const char *cause)
{
    vr_str_set(&execution->loss, cause);
    if (execution->stage != STAGE_RUNNING && execution->losses >= MAX_LOST_TRANSFERS) {
        give_up(execution, "INTERRUPTED", execution->loss);
        return;
    }
    be_patient(execution);
    vr_timer_start(
        execution->retry,
        vr_backoff_ms(execution->losses++, execution->stage == STAGE_RUNNING ? 20 : 500, 5 * VR_SECOND));
}

/* --- Stopping. */

static void on_stopped(void *data, const VrChoreResult *result)
{
    VrExecution *execution = data;
    execution->stopping = NULL;
    if (execution->stage > STAGE_RUNNING)
        conclude(execution);
}

/* Not before the step has started: a stop that overtook the start would find nothing. */
static void stop_if_due(VrExecution *execution)
{
    if (!execution->abort_reason || !execution->started || execution->stop_sent)
        return;
    execution->stop_sent = true;
    execution->stopping =
        vr_machine_stop(machine_of(execution), execution->root, execution->id, on_stopped, execution);
}

/* The first reason is the one kept. May free @execution. */
static void abort_run(VrExecution *execution, const char *reason)
{
    if (execution->abort_reason)
        return;
    execution->abort_reason = g_strdup(reason);
    if (!machine_of(execution) || execution->starts == 0 || execution->stage != STAGE_RUNNING) {
        conclude(execution);
        return;
    }
    vr_timer_start(execution->patience, ABORT_MS);
    stop_if_due(execution);
}

static void on_timeout(void *data)
{
    VrExecution *execution = data;
    g_autofree char *span = vr_duration_format(vr_json_int(execution->entry, "timeoutMs"));
    g_autofree char *reason = g_strconcat("timed out after ", span, NULL);
    abort_run(execution, reason);
}

/* --- After the command. */

static void on_collected(void *data, const char *lost, VrBundle *bundle)
{
    VrExecution *execution = data;
    if (lost) {
        g_clear_pointer(&execution->collection, vr_collection_free);
        lose_sight(execution, lost);
        return;
    }
    for (guint i = 0; i < bundle->notes->len; i++)
        vr_build_log_note(execution->log, "%s", (const char *)bundle->notes->pdata[i]);
    int64_t failed = vr_json_int(bundle->report, "tests.failed");
    const char *reason = vr_json_str(execution->ending, "reason");
    if (failed > 0)
        set_result(execution, execution->exit_code == 0 ? "UNSTABLE" : "FAILURE",
                   g_strdup_printf("%s%s%" G_GINT64_FORMAT " test%s failed", reason ?: "", reason ? "; " : "",
                                   failed, failed == 1 ? "" : "s"));
    if (bundle->shortfall)
        note_shortfall(execution, bundle->shortfall);

    vr_uplink_send_bundle(execution->uplink, g_steal_fd(&bundle->file), bundle->length);
    if (json_array_size(bundle->index) > 0)
        vr_uplink_post(execution->uplink, "artifacts", json_pack("{sO}", "items", bundle->index));
    if (bundle->report)
        vr_uplink_post(execution->uplink, "report", json_incref(bundle->report));
    conclude(execution);
}

static void collect(VrExecution *execution)
{
    if (execution->exit_code < 0 ||
        (!vr_json_at(execution->entry, "results") && !vr_json_at(execution->entry, "artifacts"))) {
        conclude(execution);
        return;
    }
    set_phase(execution, "Collecting", "its results are being collected", "");
    execution->collection = vr_collection_start(execution->cell, machine_of(execution), execution->root,
                                                execution->id, execution->entry, on_collected, execution);
}

static void on_diagnosed(void *data, const VrChoreResult *result)
{
    VrExecution *execution = data;
    int64_t limit = vr_json_int(execution->entry, "container.memory");
    execution->chore = NULL;
    if (json_object_get(result->facts, "oom")) {
        g_autofree char *size = vr_bytes_format(limit);
        set_result(
            execution, "FAILURE",
            limit ? g_strdup_printf("out of memory: a process was OOM-killed at the container's limit of %s; "
                                    "%s",
                                    size,
                                    vr_json_bool(execution->entry, "container.memoryIsCapped")
                                        ? "ask an admin to raise the cloud's spec.limits.memory"
                                        : "raise --memory")
                  : g_strdup("out of memory: a process was OOM-killed, since the engine's machine ran out"));
        vr_build_log_note(execution->log, "%s", vr_json_text(execution->ending, "reason"));
    }
    enter(execution, STAGE_COLLECTING);
}

/* --- The command. */

static void on_started(void *data)
{
    VrExecution *execution = data;
    execution->started = true;
    if (!execution->abort_reason)
        vr_timer_stop(execution->patience);
    stop_if_due(execution);
}

static void apply_back_pressure(void *data)
{
    VrExecution *execution = data;
    if (execution->step && execution->stage == STAGE_RUNNING)
        vr_step_hold(execution->step, vr_uplink_is_full(execution->uplink));
}

static void on_output(void *data, const char *bytes, size_t length)
{
    VrExecution *execution = data;
    vr_build_log_output(execution->log, bytes, length);
    apply_back_pressure(execution);
}

static char *describe_exit(int code, const json_t *command)
{
    if (code == 127 && strchr(json_string_value(json_array_get(command, 0)), ' '))
        return g_strdup(
            "exit code 127; a command is a list of arguments, so for shell text write: -- sh -c '...'");
    const char *signal_name = code > 128 ? sigabbrev_np(code - 128) : NULL;
    if (signal_name)
        return g_strdup_printf("exit code %d (as from SIG%s)", code, signal_name);
    return g_strdup_printf("exit code %d%s", code, code == 127 ? " (as when a command is not found)" : "");
}

static void on_step_ended(void *data, VrStepOutcome outcome, int exit_code, const char *detail)
{
    VrExecution *execution = data;
    if (outcome == VR_STEP_DETACHED) {
        g_clear_pointer(&execution->step, vr_step_free);
        lose_sight(execution, detail);
        return;
    }
    vr_build_log_end_output(execution->log, outcome == VR_STEP_EXITED && !execution->abort_reason);
    if (outcome == VR_STEP_EXITED) {
        execution->exit_code = exit_code;
        set_result(execution, exit_code ? "FAILURE" : "SUCCESS",
                   exit_code ? describe_exit(exit_code, json_object_get(execution->entry, "command")) : NULL);
    } else if (outcome == VR_STEP_LOST) {
        set_result(execution, "INTERRUPTED",
                   g_strdup_printf(
                       "the build's processes vanished from %s without an exit code, as they do in a reboot",
                       node_name(execution)));
    } else {
        note_fault(execution, detail);
    }
    vr_timer_stop(execution->timeout);
    /* A runner's shell leads this run's process group, so it may serve no other until it has cleaned up. */
    if (execution->container)
        g_clear_pointer(&execution->step, vr_step_retire);
    execution->stage =
        execution->container && execution->exit_code != 0 ? STAGE_DIAGNOSING : STAGE_COLLECTING;
    if (!execution->abort_reason)
        enter(execution, execution->stage);
    else if (!execution->stopping)
        conclude(execution);
}

static void follow(VrExecution *execution)
{
    static const VrStepHandlers handlers = {on_started, on_output, on_step_ended};
    int64_t offset = vr_build_log_received(execution->log);
    const VrStepSpec spec = {.root = execution->root,
                             .run = execution->id,
                             .step = vr_json_text(execution->entry, "step"),
                             .command = json_object_get(execution->entry, "command"),
                             .variables = json_object_get(execution->entry, "variables"),
                             .bindings = json_object_get(execution->entry, "bindings"),
                             .offset = offset,
                             .attach_only = execution->started || offset > 0 || execution->abort_reason};
    set_phase(execution, NULL, NULL, NULL);
    execution->starts++;
    execution->has_state_there = true;
    execution->step = vr_step_follow(machine_of(execution), &spec, &handlers, execution);
    apply_back_pressure(execution);
}

/* --- Before the command. */

static void on_unpacked(void *data, const VrChoreResult *result)
{
    VrExecution *execution = data;
    execution->chore = NULL;
    if (result->outcome == VR_CHORE_DONE) {
        vr_fd_close(g_steal_fd(&execution->tree));
        enter(execution, STAGE_RUNNING);
    } else if (result->outcome == VR_CHORE_LOST) {
        lose_sight(execution, result->fault);
    } else if (result->outcome == VR_CHORE_REFUSED) {
        set_result(execution, "FAILURE",
                   g_strdup_printf("%s cannot unpack the files: %s", node_name(execution), result->fault));
        conclude(execution);
    } else {
        note_fault(execution, result->fault);
        conclude(execution);
    }
}

static void on_fetched(void *data, int tree, json_t *commits, const GError *error)
{
    VrExecution *execution = data;
    execution->source = NULL;
    execution->tree = tree;
    vr_json_put(execution->ending, "repositories", json_deep_copy(commits));
    if (error)
        conclude_as(execution, error->code == VR_ERROR_FAILED ? "INTERRUPTED" : "FAILURE", error->message);
    else
        enter(execution, STAGE_UNPACKING);
}

/* The run has its machine, and from here its time counts. */
static void take_up(VrExecution *execution)
{
    vr_timer_start(execution->timeout, vr_json_int(execution->entry, "timeoutMs"));
    if (!vr_json_at(execution->entry, "repositories") && !vr_json_at(execution->entry, "upload")) {
        enter(execution, STAGE_RUNNING);
        return;
    }
    set_phase(execution, "CheckingOut", "its files are being fetched", "");
    execution->source = vr_source_fetch(execution->cell, execution->entry, execution->uplink, execution->log,
                                        on_fetched, execution);
    enter(execution, STAGE_FETCHING);
}

static void advance(void *data)
{
    VrExecution *execution = data;
    VrMachine *machine = machine_of(execution);
    if (!machine || (execution->stage == STAGE_RUNNING && !execution->step))
        be_patient(execution);
    else if (execution->stage != STAGE_RUNNING)
        vr_timer_stop(execution->patience);
    if (!machine || execution->chore || execution->collection)
        return;

    if (execution->stage == STAGE_UNPACKING) {
        execution->has_state_there = true;
        execution->chore = vr_machine_unpack(machine, execution->root, execution->id, execution->tree,
                                             on_unpacked, execution);
    } else if (execution->stage == STAGE_RUNNING && !execution->step) {
        follow(execution);
    } else if (execution->stage == STAGE_DIAGNOSING) {
        execution->chore = vr_machine_ask_oom(machine, execution->root, on_diagnosed, execution);
    } else if (execution->stage == STAGE_COLLECTING) {
        collect(execution);
    }
}

/* --- Its machine. */

static void on_container_note(void *data, const char *line)
{
    const VrExecution *execution = data;
    vr_build_log_note(execution->log, "%s", line);
}

static void on_pulling(void *execution, const char *image)
{
    set_phase(execution, image ? "PullingImage" : NULL, "it is pulling the image ", image);
}

static void on_container_ready(void *data, VrLink *link)
{
    VrExecution *execution = data;
    execution->container_machine = vr_machine_new(execution->cell->loop, link, "container");
    take_up(execution);
}

static void on_container_failed(void *data, const char *cause, bool is_engine_fault)
{
    VrExecution *execution = data;
    /* Once it has started, the image itself could be what stopped it. */
    execution->faulted = is_engine_fault && !execution->container_machine;
    if (is_engine_fault)
        vr_cell_cloud_check(execution->cloud);
    give_up(execution, is_engine_fault ? "INTERRUPTED" : "FAILURE", cause);
}

static void start_container(VrExecution *execution)
{
    static const VrContainerHandlers handlers = {on_container_note, on_pulling, on_container_ready,
                                                 on_container_failed};
    json_t *wish = json_object_get(execution->entry, "container");
    for (size_t i = 0; i < json_array_size(json_object_get(wish, "notes")); i++)
        on_container_note(execution, json_string_value(json_array_get(json_object_get(wish, "notes"), i)));
    execution->root = g_strdup(VR_CONTAINER_ROOT);
    execution->container =
        vr_container_start(execution->cloud->engine, json_object_get(execution->cloud->entry, "docker"), wish,
                           &handlers, execution);
}

void vr_execution_node_online(VrExecution *execution)
{
    advance(execution);
}

void vr_execution_node_offline(VrExecution *execution)
{
    let_go_of_machine(execution);
    if (execution->abort_reason)
        conclude(execution);
    else if (!execution->collection)
        be_patient(execution);
}

void vr_execution_node_removed(VrExecution *execution)
{
    give_up(execution, "INTERRUPTED", "the runner left the cell");
}

void vr_executions_leave_cloud(const VrCellCloud *cloud, const char *reason)
{
    g_autoptr(GList) executions = g_hash_table_get_values(cloud->cell->executions);
    for (const GList *entry = executions; entry; entry = entry->next) {
        if (((VrExecution *)entry->data)->cloud == cloud)
            give_up(entry->data, "INTERRUPTED", reason);
    }
}

bool vr_execution_is_live(const VrCell *cell, const char *id)
{
    const VrExecution *execution = g_hash_table_lookup(cell->executions, id);
    return execution && execution->stage != STAGE_OVER;
}

/* A cloud's containers have the labels of the team that asked, and only if the cloud lists it. */
static bool passes_fence(const json_t *entry, const VrCellNode *node, const VrCellCloud *cloud)
{
    const json_t *seats = cloud && !cloud->retiring ? json_object_get(cloud->entry, "teams") : NULL;
    g_auto(GStrv) labels = vr_json_to_strv(node ? json_object_get(node->entry, "labels")
                                                : json_object_get(seats, vr_json_text(entry, "teamUid")));
    return vr_fence_allows(vr_json_text(entry, "team"), (const char *const *)labels);
}

static void begin(VrCell *cell, const char *id, const json_t *entry)
{
    VrExecution *execution = g_new(VrExecution, 1);
    *execution = (VrExecution){.cell = cell,
                               .id = g_strdup(id),
                               .entry = json_incref((json_t *)entry),
                               .uplink = vr_uplink_new(cell, id, entry, apply_back_pressure, execution),
                               .tree = -1,
                               .ending = json_object(),
                               .exit_code = -1,
                               .timeout = vr_timer_new(cell->loop, on_timeout, execution),
                               .patience = vr_timer_new(cell->loop, on_patience_spent, execution),
                               .retry = vr_timer_new(cell->loop, advance, execution)};
    execution->log = vr_build_log_new(execution->uplink, json_object_get(entry, "bindings"),
                                      vr_json_int(vr_cell_config(cell), "maxLogBytes"));
    g_hash_table_insert(cell->executions, execution->id, execution);

    const char *cloud_uid = vr_json_str(entry, "cloud");
    VrCellCloud *cloud = cloud_uid ? g_hash_table_lookup(cell->clouds, cloud_uid) : NULL;
    VrCellNode *node = cloud_uid ? NULL : g_hash_table_lookup(cell->nodes, node_name(execution));
    if ((!node && !cloud) || !passes_fence(entry, node, cloud)) {
        conclude_as(execution, "NOT_BUILT", "the cell's fence refused the node that the run was given");
    } else if (vr_json_at(entry, "cancel") || vr_json_at(entry, "refusal")) {
        conclude_as(execution, vr_json_at(entry, "cancel") ? "ABORTED" : "NOT_BUILT",
                    vr_json_str(entry, "cancel") ?: vr_json_str(entry, "refusal"));
    } else if (cloud && !cloud->about) {
        conclude_as(execution, "INTERRUPTED", cloud->message);
    } else if (cloud) {
        execution->cloud = cloud;
        start_container(execution);
    } else {
        execution->node = node;
        execution->root = g_strdup(vr_json_text(node->entry, "remoteFS"));
        node->executions = g_list_append(node->executions, execution);
        take_up(execution);
    }
}

void vr_execution_update(VrCell *cell, const char *id, const json_t *entry)
{
    VrExecution *execution = g_hash_table_lookup(cell->executions, id);
    if (!execution) {
        if (entry && vr_run_id_is_valid(id))
            begin(cell, id, entry);
        return;
    }
    if (!entry) {
        execution->withdrawn = true;
        vr_uplink_abandon(execution->uplink);
    }
    if (execution->stage != STAGE_OVER && (!entry || vr_json_at(entry, "cancel"))) {
        apply_back_pressure(execution);
        abort_run(execution, vr_json_str(entry, "cancel") ?: "withdrawn");
    } else if (!entry) {
        g_hash_table_remove(cell->executions, id);
    }
}

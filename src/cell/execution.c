#include <string.h>

#include "lease.h"
#include "run_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"

/* From asking a step to stop until its run ends regardless. */
#define ABORT_MS (25 * VR_SECOND)
#define MAX_LOST_TRANSFERS 5

/* In order. A stage that loses its machine begins again when that is back. */
typedef enum {
    STAGE_ACQUIRING, /* a container */
    STAGE_FETCHING,
    STAGE_UNPACKING,
    STAGE_RECORDING, /* that all is ready, so that no later process makes it ready again */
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

    VrLease *lease; /* kept until the operator has the result, so that the command cannot be run again */
    bool has_state_there;
    int64_t prepared; /* the checkpoint that says so, or 0 */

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
    bool stalled;   /* a runner that was in reach never answered a start */
    char *abort_reason;
    VrChore *stopping;
    bool stop_sent;

    VrTimer *timeout, *patience, *retry;
};

static void advance(void *data);

/* Takes @reason, which may be NULL. */
static void set_result(VrExecution *execution, const char *result, char *reason)
{
    vr_json_put_str(execution->ending, "result", result);
    vr_json_put_str(execution->ending, "reason", reason);
    g_free(reason);
}

/* What "why" says of a run that is not at its command. A NULL @phase means that it is. */
static void report_phase(void *data, json_t *phase)
{
    VrExecution *execution = data;
    if (phase || execution->has_phase)
        vr_uplink_post(execution->uplink, "phase", phase ?: json_object());
    execution->has_phase = phase != NULL;
}

static void set_phase(VrExecution *execution, const char *code, const char *message)
{
    report_phase(execution, json_pack("{ss ss}", "code", code, "message", message));
}

static void let_go_of_machine(VrExecution *execution)
{
    g_clear_pointer(&execution->step, vr_step_free);
    g_clear_pointer(&execution->chore, vr_chore_cancel);
    g_clear_pointer(&execution->stopping, vr_chore_disown);
    if (execution->collection && vr_collection_needs_machine(execution->collection))
        g_clear_pointer(&execution->collection, vr_collection_free);
}

static void stop_work(VrExecution *execution)
{
    execution->stage = STAGE_OVER;
    g_clear_pointer(&execution->chore, vr_chore_cancel);
    g_clear_pointer(&execution->stopping, vr_chore_disown);
    g_clear_pointer(&execution->source, vr_source_cancel);
    g_clear_pointer(&execution->collection, vr_collection_free);
    if (execution->exit_code < 0 || execution->stop_sent)
        g_clear_pointer(&execution->step, vr_step_free);
    vr_fd_close(g_steal_fd(&execution->tree));
    vr_timer_stop(execution->timeout);
    vr_timer_stop(execution->patience);
    vr_timer_stop(execution->retry);
}

/* If the runner is out of reach, its next check finds the run's leftovers instead. */
static void leave_node(VrExecution *execution, bool cleaned)
{
    const VrCellNode *runner = cleaned && execution->lease ? execution->lease->node : NULL;
    if (runner && execution->step)
        vr_step_free_and_clean(g_steal_pointer(&execution->step));
    else if (runner && runner->machine && execution->has_state_there)
        vr_machine_clean(runner->machine, execution->lease->root, execution->id, true);
    g_clear_pointer(&execution->step, vr_step_free);
    g_clear_pointer(&execution->lease, vr_lease_free);
}

void vr_execution_free(void *data)
{
    VrExecution *execution = data;
    stop_work(execution);
    leave_node(execution, execution->withdrawn);
    vr_timer_free(execution->timeout);
    vr_timer_free(execution->patience);
    vr_timer_free(execution->retry);
    vr_build_log_free(execution->log);
    vr_uplink_free(execution->uplink);
    json_decref(execution->entry);
    json_decref(execution->ending);
    g_free(execution->id);
    g_free(execution->loss);
    g_free(execution->abort_reason);
    g_free(execution);
}

/* Every run ends here, with the result that was last set. May free @execution. */
static void conclude(VrExecution *execution)
{
    json_t *ending = execution->ending;
    /* Only what is certain: a start that was sent and never answered may have worked. */
    bool never_began = !vr_json_at(execution->entry, "resume") &&
                       (execution->starts == 0 ||
                        (execution->starts == 1 && execution->lease->faulted && !execution->started));
    if (execution->abort_reason)
        set_result(execution, "ABORTED", g_strdup(execution->abort_reason));
    vr_build_log_end_output(execution->log, false);
    vr_json_put(ending, "exitCode", json_integer(execution->exit_code));
    if (execution->stalled)
        execution->lease->faulted = true;
    vr_lease_report(execution->lease, ending);
    vr_json_put(ending, "neverBegan",
                json_boolean(never_began && vr_str_equal(vr_json_str(ending, "result"), "INTERRUPTED")));
    vr_json_put(ending, "logOmittedBytes", json_integer(vr_build_log_omitted(execution->log)));
    vr_uplink_post(execution->uplink, "finish", json_incref(ending));

    stop_work(execution);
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
    VrLease *lease = execution->lease;
    lease->faulted = lease->node != NULL;
    set_result(execution, lease->faulted ? "INTERRUPTED" : "FAILURE",
               g_strdup_printf("%s could not run the build: %s",
                               lease->faulted ? vr_lease_node_name(lease) : "the container", detail));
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
    const VrCellNode *runner = execution->lease->node;
    g_autofree char *reason = vr_lease_explain_absence(execution->lease, execution->loss);
    execution->stalled = runner && runner->online && !execution->started && !execution->abort_reason;
    give_up(execution, "INTERRUPTED", reason);
}

static void be_patient(VrExecution *execution)
{
    if (!vr_timer_pending(execution->patience))
        vr_timer_start(execution->patience, vr_lease_patience_ms(execution->lease));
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
    if (!execution->abort_reason || !execution->started || !execution->step || execution->stop_sent)
        return;
    execution->stop_sent = true;
    execution->stopping = vr_machine_stop(vr_lease_machine(execution->lease), execution->lease->root,
                                          execution->id, on_stopped, execution);
}

/* The first reason is the one kept. May free @execution. */
static void abort_run(VrExecution *execution, const char *reason)
{
    if (execution->abort_reason)
        return;
    execution->abort_reason = g_strdup(reason);
    /* A resumed command may be running, and its machine is on its way. */
    bool is_resuming = vr_json_at(execution->entry, "resume") && execution->stage == STAGE_RUNNING;
    if (!is_resuming && (!vr_lease_machine(execution->lease) || execution->starts == 0 ||
                         execution->stage != STAGE_RUNNING)) {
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

    vr_uplink_send_bundle(execution->uplink, g_steal_fd(&bundle->file), 0, bundle->length);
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
    set_phase(execution, "Collecting", "its results are being collected");
    const VrCollectionSpec spec = {.place = {execution->lease->root, execution->id},
                                   .reports = json_object_get(execution->entry, "results"),
                                   .others = json_object_get(execution->entry, "artifacts"),
                                   .bindings = json_object_get(execution->entry, "bindings")};
    execution->collection = vr_collection_start(execution->cell, vr_lease_files_machine(execution->lease),
                                                &spec, on_collected, execution);
}

static void on_diagnosed(void *data, const VrChoreResult *result)
{
    VrExecution *execution = data;
    execution->chore = NULL;
    if (json_object_get(result->facts, "oom")) {
        set_result(execution, "FAILURE", vr_lease_explain_oom(execution->lease));
        vr_build_log_note(execution->log, "%s", vr_json_text(execution->ending, "reason"));
    }
    enter(execution, STAGE_COLLECTING);
}

/* --- The command. */

static void on_started(void *data)
{
    VrExecution *execution = data;
    vr_lease_time_phase(execution->lease, NULL);
    /* A runner's are not worth a request of their own. They go with the ending. */
    if (!execution->started && execution->lease->cloud)
        vr_uplink_post(execution->uplink, "phase", json_pack("{sO}", "delays", execution->lease->delays));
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
                       vr_lease_node_name(execution->lease)));
    } else {
        note_fault(execution, detail);
    }
    vr_timer_stop(execution->timeout);
    /* A runner's shell leads this run's process group, so it may serve no other until it has cleaned up. */
    if (execution->lease->cloud)
        g_clear_pointer(&execution->step, vr_step_retire);
    execution->stage =
        execution->lease->cloud && execution->exit_code != 0 ? STAGE_DIAGNOSING : STAGE_COLLECTING;
    if (!execution->abort_reason)
        enter(execution, execution->stage);
    else if (!execution->stopping)
        conclude(execution);
}

static void follow(VrExecution *execution)
{
    static const VrStepHandlers handlers = {on_started, on_output, on_step_ended};
    int64_t offset = vr_build_log_received(execution->log);
    const VrStepSpec spec = {.root = execution->lease->root,
                             .run = execution->id,
                             .step = vr_json_text(execution->entry, "step"),
                             .command = json_object_get(execution->entry, "command"),
                             .variables = json_object_get(execution->entry, "variables"),
                             .bindings = json_object_get(execution->entry, "bindings"),
                             .offset = offset,
                             .attach_only = execution->started || offset > 0 || execution->abort_reason};
    report_phase(execution, NULL);
    vr_lease_time_phase(execution->lease, "connect");
    execution->starts++;
    execution->has_state_there = true;
    execution->step = vr_step_follow(vr_lease_machine(execution->lease), &spec, &handlers, execution);
    apply_back_pressure(execution);
}

/* --- Before the command. */

static void record_readiness(VrExecution *execution)
{
    execution->prepared = vr_uplink_mark(execution->uplink, NULL);
    enter(execution, STAGE_RECORDING);
}

static void on_stored(void *data)
{
    VrExecution *execution = data;
    if (execution->stage == STAGE_RECORDING && vr_uplink_has_stored(execution->uplink, execution->prepared))
        enter(execution, STAGE_RUNNING);
    apply_back_pressure(execution);
}

static json_t *describe_state(void *data)
{
    const VrExecution *execution = data;
    return json_pack("{so sb sb sO* so*}", "log", vr_build_log_state(execution->log), "prepared",
                     execution->prepared > 0, "started", execution->started, "repositories",
                     json_object_get(execution->ending, "repositories"), "ending",
                     execution->stage == STAGE_OVER ? json_deep_copy(execution->ending) : NULL);
}

static void on_unpacked(void *data, const VrChoreResult *result)
{
    VrExecution *execution = data;
    execution->chore = NULL;
    if (result->outcome == VR_CHORE_DONE) {
        vr_fd_close(g_steal_fd(&execution->tree));
        record_readiness(execution);
    } else if (result->outcome == VR_CHORE_LOST) {
        lose_sight(execution, result->fault);
    } else if (result->outcome == VR_CHORE_REFUSED) {
        set_result(execution, "FAILURE",
                   g_strdup_printf("%s cannot unpack the files: %s", vr_lease_node_name(execution->lease),
                                   result->fault));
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
static void take_up(void *data)
{
    VrExecution *execution = data;
    bool has_source = vr_json_at(execution->entry, "repositories") || vr_json_at(execution->entry, "upload");
    if (execution->stage == STAGE_OVER)
        return;
    vr_timer_start(execution->timeout, vr_entry_time_left(execution->entry));
    if (execution->prepared || (!has_source && execution->lease->node)) {
        enter(execution, STAGE_RUNNING);
        return;
    }
    if (!has_source) {
        record_readiness(execution);
        return;
    }
    vr_lease_time_phase(execution->lease, "checkout");
    set_phase(execution, "CheckingOut", "its files are being fetched");
    execution->source = vr_source_fetch(execution->cell, execution->entry, execution->uplink, execution->log,
                                        on_fetched, execution);
    enter(execution, STAGE_FETCHING);
}

static void advance(void *data)
{
    VrExecution *execution = data;
    if (execution->stage == STAGE_OVER)
        return;
    VrMachine *machine = vr_lease_machine(execution->lease);
    if (!machine || (execution->stage == STAGE_RUNNING && !execution->step))
        be_patient(execution);
    else if (execution->stage != STAGE_RUNNING)
        vr_timer_stop(execution->patience);
    if (!machine || execution->chore || execution->collection)
        return;

    if (execution->stage == STAGE_UNPACKING) {
        execution->has_state_there = true;
        execution->chore = vr_machine_unpack(vr_lease_files_machine(execution->lease),
                                             &(VrPlace){execution->lease->root, execution->id},
                                             execution->tree, on_unpacked, execution);
    } else if (execution->stage == STAGE_RUNNING && !execution->step) {
        follow(execution);
    } else if (execution->stage == STAGE_DIAGNOSING) {
        execution->chore = vr_machine_ask_oom(machine, execution->lease->root, on_diagnosed, execution);
    } else if (execution->stage == STAGE_COLLECTING) {
        collect(execution);
    }
}

/* --- Its machine. */

static void on_note(void *data, const char *line)
{
    const VrExecution *execution = data;
    vr_build_log_note(execution->log, "%s", line);
}

static void on_offline(void *data)
{
    VrExecution *execution = data;
    let_go_of_machine(execution);
    if (execution->stage == STAGE_OVER)
        return;
    if (execution->abort_reason)
        conclude(execution);
    else if (!execution->collection)
        be_patient(execution);
}

static void on_lost(void *data, const char *result, const char *cause)
{
    VrExecution *execution = data;
    bool withdrawn = execution->withdrawn;
    if (execution->stage != STAGE_OVER)
        give_up(execution, result, cause);
    if (!withdrawn)
        leave_node(execution, false);
}

/* Goes on from where an earlier process had got to. */
static void resume(VrExecution *execution, const json_t *state)
{
    vr_build_log_resume(execution->log, json_object_get(state, "log"));
    vr_json_put(execution->ending, "repositories", json_deep_copy(json_object_get(state, "repositories")));
    execution->has_state_there = true;
    execution->started = vr_json_bool(state, "started");
    execution->prepared = vr_json_bool(state, "prepared") || execution->started;
    execution->stage = execution->prepared ? STAGE_RUNNING : STAGE_ACQUIRING;
}

static void begin(VrCell *cell, const char *id, const json_t *entry)
{
    static const VrLeaseHandlers handlers = {on_note, report_phase, take_up, advance, on_offline, on_lost};
    static const VrUplinkHandlers uplink_handlers = {on_stored, describe_state};
    VrExecution *execution = g_new(VrExecution, 1);
    *execution = (VrExecution){.cell = cell,
                               .id = g_strdup(id),
                               .entry = json_incref((json_t *)entry),
                               .uplink = vr_uplink_new(cell, id, entry, &uplink_handlers, execution),
                               .tree = -1,
                               .ending = json_object(),
                               .exit_code = -1,
                               .timeout = vr_timer_new(cell->loop, on_timeout, execution),
                               .patience = vr_timer_new(cell->loop, on_patience_spent, execution),
                               .retry = vr_timer_new(cell->loop, advance, execution)};
    execution->log = vr_build_log_new(execution->uplink, json_object_get(entry, "bindings"),
                                      vr_json_int(vr_cell_config(cell), "maxLogBytes"));
    g_hash_table_insert(cell->executions, execution->id, execution);

    json_t *ending = vr_json_at(entry, "resume.state.ending");
    if (vr_json_at(entry, "resume"))
        resume(execution, vr_json_at(entry, "resume.state"));
    execution->lease = vr_lease_take(cell, id, execution->entry, execution->prepared, &handlers, execution,
                                     execution->ending);
    if (ending) {
        stop_work(execution);
        vr_uplink_post(execution->uplink, "finish", json_deep_copy(ending));
        return;
    }
    if (!execution->lease)
        conclude(execution);
    else if (execution->lease->node)
        take_up(execution);
    if (execution->stage != STAGE_OVER && vr_json_at(entry, "cancel"))
        abort_run(execution, vr_json_str(entry, "cancel"));
}

void vr_execution_update(VrCell *cell, const char *id, const json_t *entry)
{
    VrExecution *execution = g_hash_table_lookup(cell->executions, id);
    if (!execution) {
        if (entry)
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

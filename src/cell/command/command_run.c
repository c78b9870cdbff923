/* A command's run: the order of its stages, losing its machine, and its end. */
#include "command_run.h"

#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "cell/runners/workspaces.h"

#define MAX_LOST_TRANSFERS 5

static void advance(void *data);

void vr_execution_set_result(VrExecution *execution, const char *result, char *reason)
{
    vr_json_put_str(execution->ending, "result", result);
    vr_json_put_str(execution->ending, "reason", reason);
    g_free(reason);
}

void vr_execution_report_phase(void *data, json_t *phase)
{
    VrExecution *execution = data;
    if (phase || execution->has_phase)
        vr_uplink_post(execution->uplink, "phase", phase ?: json_object());
    execution->has_phase = phase != NULL;
}

void vr_execution_set_phase(VrExecution *execution, const char *code, const char *message)
{
    vr_execution_report_phase(execution, json_pack("{ss ss}", "code", code, "message", message));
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
    json_decref(execution->fetch_notes);
    g_free(execution->id);
    g_free(execution->loss);
    g_free(execution->abort_reason);
    g_free(execution);
}

void vr_execution_conclude(VrExecution *execution)
{
    json_t *ending = execution->ending;
    /* Only what is certain: a start that was sent and never answered may have worked. */
    bool never_began = !vr_json_at(execution->entry, "resume") &&
                       (execution->starts == 0 || vr_lease_is_refused(execution->lease) ||
                        (execution->starts == 1 && execution->lease->faulted && !execution->started));
    if (execution->abort_reason)
        vr_execution_set_result(execution, "ABORTED", g_strdup(execution->abort_reason));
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

void vr_execution_conclude_as(VrExecution *execution, const char *result, const char *reason)
{
    vr_execution_set_result(execution, result, g_strdup(reason));
    vr_execution_conclude(execution);
}

void vr_execution_enter(VrExecution *execution, Stage stage)
{
    execution->stage = stage;
    execution->losses = 0;
    advance(execution);
}

void vr_execution_note_fault(VrExecution *execution, const char *detail)
{
    VrLease *lease = execution->lease;
    lease->faulted = lease->node != NULL;
    vr_execution_set_result(execution, lease->faulted ? "INTERRUPTED" : "FAILURE",
                            g_strdup_printf("%s could not run the build: %s",
                                            lease->faulted ? vr_lease_node_name(lease) : "the container",
                                            detail));
}

void vr_execution_note_shortfall(VrExecution *execution, const char *cause)
{
    vr_build_log_note(execution->log, "Not every result was collected: %s", cause);
    if (vr_str_equal(vr_json_str(execution->ending, "result"), "SUCCESS"))
        vr_execution_set_result(execution, "UNSTABLE",
                                g_strconcat("not every result was collected: ", cause, NULL));
}

/* Its machine has gone for good. May free @execution. */
static void give_up(VrExecution *execution, const char *result, const char *cause)
{
    if (execution->stage == STAGE_COLLECTING)
        vr_execution_note_shortfall(execution, cause);
    else if (execution->exit_code < 0)
        vr_execution_set_result(execution, result, g_strdup(cause));
    vr_execution_conclude(execution);
}

static void on_patience_spent(void *data)
{
    VrExecution *execution = data;
    const VrCellNode *runner = execution->lease->node;
    g_autofree char *reason = vr_lease_explain_absence(execution->lease, execution->loss);
    bool in_reach = runner ? runner->online : vr_lease_is_refused(execution->lease);
    execution->stalled = in_reach && !execution->started && !execution->abort_reason;
    give_up(execution, "INTERRUPTED", reason);
}

static void be_patient(VrExecution *execution)
{
    if (!vr_timer_pending(execution->patience))
        vr_timer_start(execution->patience, vr_lease_patience_ms(execution->lease));
}

void vr_execution_lose_sight(VrExecution *execution, const char *cause)
{
    vr_str_set(&execution->loss, cause);
    if (execution->stage != STAGE_RUNNING && execution->losses >= MAX_LOST_TRANSFERS) {
        execution->stalled = vr_lease_is_refused(execution->lease);
        give_up(execution, "INTERRUPTED", execution->loss);
        return;
    }
    be_patient(execution);
    vr_timer_start(
        execution->retry,
        vr_backoff_ms(execution->losses++, execution->stage == STAGE_RUNNING ? 20 : 500, 5 * VR_SECOND));
}

static void on_timeout(void *data)
{
    VrExecution *execution = data;
    g_autofree char *span = vr_duration_format(vr_json_int(execution->entry, "timeoutMs"));
    g_autofree char *reason = g_strconcat("timed out after ", span, NULL);
    vr_execution_abort(execution, reason);
}

/* --- Its stages. */

static void on_stored(void *data)
{
    VrExecution *execution = data;
    if (execution->stage == STAGE_RECORDING && vr_uplink_has_stored(execution->uplink, execution->prepared))
        vr_execution_enter(execution, STAGE_RUNNING);
    vr_execution_apply_back_pressure(execution);
}

static json_t *describe_state(void *data)
{
    const VrExecution *execution = data;
    return json_pack("{sO so sb sb sO* so*}", "fetchNotes", execution->fetch_notes, "log",
                     vr_build_log_state(execution->log), "prepared", execution->prepared > 0, "started",
                     execution->started, "repositories", json_object_get(execution->ending, "repositories"),
                     "ending", execution->stage == STAGE_OVER ? json_deep_copy(execution->ending) : NULL);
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
        vr_execution_enter(execution, STAGE_RUNNING);
        return;
    }
    if (!has_source) {
        vr_execution_record_readiness(execution);
        return;
    }
    vr_execution_fetch(execution);
}

static bool is_about_to_begin(const VrExecution *execution)
{
    if (execution->has_state_there || vr_json_at(execution->entry, "resume"))
        return false;
    return execution->stage == STAGE_UNPACKING || execution->stage == STAGE_RUNNING;
}

static void advance(void *data)
{
    VrExecution *execution = data;
    if (execution->stage == STAGE_OVER)
        return;
    VrMachine *machine = vr_lease_machine(execution->lease);
    if (machine && is_about_to_begin(execution) && !vr_workspaces_make_way(execution->lease->node)) {
        vr_timer_start(execution->retry, VR_WORKSPACES_POLL_MS);
        return;
    }
    if (!machine || (execution->stage == STAGE_RUNNING && !execution->step))
        be_patient(execution);
    else if (execution->stage != STAGE_RUNNING)
        vr_timer_stop(execution->patience);
    if (!machine || execution->chore || execution->collection)
        return;

    if (execution->stage == STAGE_UNPACKING) {
        vr_execution_unpack(execution);
    } else if (execution->stage == STAGE_RUNNING && !execution->step) {
        vr_execution_follow(execution);
    } else if (execution->stage == STAGE_DIAGNOSING) {
        vr_execution_diagnose(execution);
    } else if (execution->stage == STAGE_COLLECTING) {
        vr_execution_collect(execution);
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
        vr_execution_conclude(execution);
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
    static const VrLeaseHandlers handlers = {on_note, vr_execution_report_phase, take_up, advance, on_offline,
                                             on_lost};
    static const VrUplinkHandlers uplink_handlers = {on_stored, describe_state};
    VrExecution *execution = g_new(VrExecution, 1);
    *execution = (VrExecution){.cell = cell,
                               .id = g_strdup(id),
                               .entry = json_incref((json_t *)entry),
                               .uplink = vr_uplink_new(cell, id, entry, &uplink_handlers, execution),
                               .tree = -1,
                               .ending = json_object(),
                               .fetch_notes = json_deep_copy(vr_json_at(entry, "resume.state.fetchNotes"))
                                                  ?: json_object(),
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
        vr_execution_conclude(execution);
    else if (execution->lease->node)
        take_up(execution);
    if (execution->stage != STAGE_OVER && vr_json_at(entry, "cancel"))
        vr_execution_abort(execution, vr_json_str(entry, "cancel"));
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
        vr_execution_apply_back_pressure(execution);
        vr_execution_abort(execution, vr_json_str(entry, "cancel") ?: "withdrawn");
    } else if (!entry) {
        g_hash_table_remove(cell->executions, id);
    }
}

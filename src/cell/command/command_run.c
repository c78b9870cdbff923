/* A command's run: the order of its stages, losing its machine, and its end. */
#include "command_run.h"

#include "cell/runners/runners.h"
#include "cell/source/source.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define MAX_LOST_TRANSFERS 5

static void advance(void *data);

void vr_command_run_set_result(VrCommandRun *run, const char *result, char *reason)
{
    vr_json_put_str(run->ending, "result", result);
    vr_json_put_str(run->ending, "reason", reason);
    g_free(reason);
}

void vr_command_run_report_phase(void *data, json_t *phase)
{
    VrCommandRun *run = data;
    if (phase || run->has_phase)
        vr_uplink_post(run->uplink, "phase", phase ?: json_object());
    run->has_phase = phase != NULL;
}

void vr_command_run_set_phase(VrCommandRun *run, const char *code, const char *message)
{
    vr_command_run_report_phase(run, json_pack("{ss ss}", "code", code, "message", message));
}

static void let_go_of_machine(VrCommandRun *run)
{
    g_clear_pointer(&run->step, vr_step_free);
    g_clear_pointer(&run->operation, vr_operation_cancel);
    g_clear_pointer(&run->stopping, vr_operation_disown);
    if (run->collection && vr_collection_needs_machine(run->collection))
        g_clear_pointer(&run->collection, vr_collection_free);
}

static void stop_work(VrCommandRun *run)
{
    run->stage = STAGE_OVER;
    g_clear_pointer(&run->operation, vr_operation_cancel);
    g_clear_pointer(&run->stopping, vr_operation_disown);
    g_clear_pointer(&run->source, vr_source_cancel);
    g_clear_pointer(&run->collection, vr_collection_free);
    if (run->exit_code < 0 || run->stop_sent)
        g_clear_pointer(&run->step, vr_step_free);
    vr_fd_close(g_steal_fd(&run->tree));
    vr_timer_stop(run->timeout);
    vr_timer_stop(run->offline_deadline);
    vr_timer_stop(run->retry);
}

/* If the runner is out of reach, its next check finds the run's leftovers instead. */
static void leave_node(VrCommandRun *run, bool cleaned)
{
    const VrCellNode *runner = cleaned && run->node_handle ? run->node_handle->node : NULL;
    if (runner && run->step)
        vr_step_free_and_clean(g_steal_pointer(&run->step));
    else if (runner && runner->machine && run->has_state_there)
        vr_machine_clean(runner->machine, run->node_handle->root, run->id, true);
    g_clear_pointer(&run->step, vr_step_free);
    g_clear_pointer(&run->node_handle, vr_node_handle_free);
}

void vr_command_run_free(void *data)
{
    VrCommandRun *run = data;
    stop_work(run);
    leave_node(run, run->withdrawn);
    vr_timer_free(run->timeout);
    vr_timer_free(run->offline_deadline);
    vr_timer_free(run->retry);
    vr_build_log_free(run->log);
    vr_uplink_free(run->uplink);
    json_decref(run->entry);
    json_decref(run->ending);
    json_decref(run->fetch_notes);
    g_free(run->id);
    g_free(run->loss);
    g_free(run->abort_reason);
    g_free(run);
}

void vr_command_run_conclude(VrCommandRun *run)
{
    json_t *ending = run->ending;
    /* Only what is certain: a start that was sent and never answered may have worked. */
    bool never_began = !vr_json_at(run->entry, "resume") &&
                       (run->starts == 0 || vr_node_handle_is_refused(run->node_handle) ||
                        (run->starts == 1 && run->node_handle->faulted && !run->started));
    if (run->abort_reason)
        vr_command_run_set_result(run, "ABORTED", g_strdup(run->abort_reason));
    vr_build_log_end_output(run->log, false);
    vr_json_put(ending, "exitCode", json_integer(run->exit_code));
    if (run->stalled)
        run->node_handle->faulted = true;
    vr_node_handle_report(run->node_handle, ending);
    vr_json_put(ending, "neverBegan",
                json_boolean(never_began && vr_str_equal(vr_json_str(ending, "result"), "INTERRUPTED")));
    vr_json_put(ending, "logOmittedBytes", json_integer(vr_build_log_omitted(run->log)));
    vr_uplink_post(run->uplink, "finish", json_incref(ending));

    stop_work(run);
    if (run->withdrawn)
        g_hash_table_remove(run->cell->commands->runs, run->id);
}

void vr_command_run_conclude_as(VrCommandRun *run, const char *result, const char *reason)
{
    vr_command_run_set_result(run, result, g_strdup(reason));
    vr_command_run_conclude(run);
}

void vr_command_run_enter(VrCommandRun *run, Stage stage)
{
    run->stage = stage;
    run->losses = 0;
    advance(run);
}

void vr_command_run_note_fault(VrCommandRun *run, const char *detail)
{
    VrNodeHandle *node_handle = run->node_handle;
    node_handle->faulted = node_handle->node != NULL;
    vr_command_run_set_result(
        run, node_handle->faulted ? "INTERRUPTED" : "FAILURE",
        g_strdup_printf("%s could not run the build: %s",
                        node_handle->faulted ? vr_node_handle_node_name(node_handle) : "the container",
                        detail));
}

void vr_command_run_note_shortfall(VrCommandRun *run, const char *cause)
{
    vr_build_log_note(run->log, "Not every result was collected: %s", cause);
    if (vr_str_equal(vr_json_str(run->ending, "result"), "SUCCESS"))
        vr_command_run_set_result(run, "UNSTABLE",
                                  g_strconcat("not every result was collected: ", cause, NULL));
}

/* Its machine has gone for good. May free @run. */
static void give_up(VrCommandRun *run, const char *result, const char *cause)
{
    if (run->stage == STAGE_COLLECTING)
        vr_command_run_note_shortfall(run, cause);
    else if (run->exit_code < 0)
        vr_command_run_set_result(run, result, g_strdup(cause));
    vr_command_run_conclude(run);
}

static void on_offline_deadline(void *data)
{
    VrCommandRun *run = data;
    const VrCellNode *runner = run->node_handle->node;
    g_autofree char *reason = vr_node_handle_explain_absence(run->node_handle, run->loss);
    bool in_reach = runner ? runner->online : vr_node_handle_is_refused(run->node_handle);
    run->stalled = in_reach && !run->started && !run->abort_reason;
    give_up(run, "INTERRUPTED", reason);
}

static void be_patient(VrCommandRun *run)
{
    if (!vr_timer_pending(run->offline_deadline))
        vr_timer_start(run->offline_deadline, vr_node_handle_offline_deadline_ms(run->node_handle));
}

void vr_command_run_lose_sight(VrCommandRun *run, const char *cause)
{
    vr_str_set(&run->loss, cause);
    if (run->stage != STAGE_RUNNING && run->losses >= MAX_LOST_TRANSFERS) {
        run->stalled = vr_node_handle_is_refused(run->node_handle);
        give_up(run, "INTERRUPTED", run->loss);
        return;
    }
    be_patient(run);
    vr_timer_start(run->retry,
                   vr_backoff_ms(run->losses++, run->stage == STAGE_RUNNING ? 20 : 500, 5 * VR_SECOND));
}

static void on_timeout(void *data)
{
    VrCommandRun *run = data;
    g_autofree char *span = vr_duration_format(vr_json_int(run->entry, "timeoutMs"));
    g_autofree char *reason = g_strconcat("timed out after ", span, NULL);
    vr_command_run_abort(run, reason);
}

/* --- Its stages. */

static void on_stored(void *data)
{
    VrCommandRun *run = data;
    if (run->stage == STAGE_RECORDING && vr_uplink_has_stored(run->uplink, run->prepared))
        vr_command_run_enter(run, STAGE_RUNNING);
    vr_command_run_apply_back_pressure(run);
}

static json_t *describe_state(void *data)
{
    const VrCommandRun *run = data;
    return json_pack("{sO so sb sb sO* so*}", "fetchNotes", run->fetch_notes, "log",
                     vr_build_log_state(run->log), "prepared", run->prepared > 0, "started", run->started,
                     "repositories", json_object_get(run->ending, "repositories"), "ending",
                     run->stage == STAGE_OVER ? json_deep_copy(run->ending) : NULL);
}

/* The run has its machine, and from here its time counts. */
static void take_up(void *data)
{
    VrCommandRun *run = data;
    bool has_source = vr_json_at(run->entry, "repositories") || vr_json_at(run->entry, "upload");
    if (run->stage == STAGE_OVER)
        return;
    vr_timer_start(run->timeout, vr_entry_time_left(run->entry));
    if (run->prepared || (!has_source && run->node_handle->node)) {
        vr_command_run_enter(run, STAGE_RUNNING);
        return;
    }
    if (!has_source) {
        vr_command_run_record_readiness(run);
        return;
    }
    vr_command_run_fetch(run);
}

static bool is_about_to_begin(const VrCommandRun *run)
{
    if (run->has_state_there || vr_json_at(run->entry, "resume"))
        return false;
    return run->stage == STAGE_UNPACKING || run->stage == STAGE_RUNNING;
}

static void advance(void *data)
{
    VrCommandRun *run = data;
    if (run->stage == STAGE_OVER)
        return;
    VrMachine *machine = vr_node_handle_machine(run->node_handle);
    if (machine && is_about_to_begin(run) && !vr_workspaces_make_way(run->node_handle->node)) {
        vr_timer_start(run->retry, VR_WORKSPACES_POLL_MS);
        return;
    }
    if (!machine || (run->stage == STAGE_RUNNING && !run->step))
        be_patient(run);
    else if (run->stage != STAGE_RUNNING)
        vr_timer_stop(run->offline_deadline);
    if (!machine || run->operation || run->collection)
        return;

    if (run->stage == STAGE_UNPACKING) {
        vr_command_run_unpack(run);
    } else if (run->stage == STAGE_RUNNING && !run->step) {
        vr_command_run_follow(run);
    } else if (run->stage == STAGE_DIAGNOSING) {
        vr_command_run_diagnose(run);
    } else if (run->stage == STAGE_COLLECTING) {
        vr_command_run_collect(run);
    }
}

/* --- Its machine. */

static void on_note(void *data, const char *line)
{
    const VrCommandRun *run = data;
    vr_build_log_note(run->log, "%s", line);
}

static void on_offline(void *data)
{
    VrCommandRun *run = data;
    let_go_of_machine(run);
    if (run->stage == STAGE_OVER)
        return;
    if (run->abort_reason)
        vr_command_run_conclude(run);
    else if (!run->collection)
        be_patient(run);
}

static void on_lost(void *data, const char *result, const char *cause)
{
    VrCommandRun *run = data;
    bool withdrawn = run->withdrawn;
    if (run->stage != STAGE_OVER)
        give_up(run, result, cause);
    if (!withdrawn)
        leave_node(run, false);
}

/* Goes on from where an earlier process had got to. */
static void resume(VrCommandRun *run, const json_t *state)
{
    vr_build_log_resume(run->log, json_object_get(state, "log"));
    vr_json_put(run->ending, "repositories", json_deep_copy(json_object_get(state, "repositories")));
    run->has_state_there = true;
    run->started = vr_json_bool(state, "started");
    run->prepared = vr_json_bool(state, "prepared") || run->started;
    run->stage = run->prepared ? STAGE_RUNNING : STAGE_ACQUIRING;
}

static void begin(VrCell *cell, const char *id, const json_t *entry)
{
    static const VrNodeHandleHandlers handlers = {
        on_note, vr_command_run_report_phase, take_up, advance, on_offline, on_lost};
    static const VrUplinkHandlers uplink_handlers = {on_stored, describe_state};
    VrCommandRun *run = g_new(VrCommandRun, 1);
    *run = (VrCommandRun){.cell = cell,
                          .id = g_strdup(id),
                          .entry = json_incref((json_t *)entry),
                          .uplink = vr_uplink_new(cell, id, entry, &uplink_handlers, run),
                          .tree = -1,
                          .ending = json_object(),
                          .fetch_notes =
                              json_deep_copy(vr_json_at(entry, "resume.state.fetchNotes")) ?: json_object(),
                          .exit_code = -1,
                          .timeout = vr_timer_new(cell->loop, on_timeout, run),
                          .offline_deadline = vr_timer_new(cell->loop, on_offline_deadline, run),
                          .retry = vr_timer_new(cell->loop, advance, run)};
    run->log = vr_build_log_new(run->uplink, json_object_get(entry, "bindings"),
                                vr_json_int(vr_cell_config(cell), "maxLogBytes"));
    g_hash_table_insert(cell->commands->runs, run->id, run);

    json_t *ending = vr_json_at(entry, "resume.state.ending");
    if (vr_json_at(entry, "resume"))
        resume(run, vr_json_at(entry, "resume.state"));
    run->node_handle = vr_node_handle_take(cell, id, run->entry, run->prepared, &handlers, run, run->ending);
    if (ending) {
        stop_work(run);
        vr_uplink_post(run->uplink, "finish", json_deep_copy(ending));
        return;
    }
    if (!run->node_handle)
        vr_command_run_conclude(run);
    else if (run->node_handle->node)
        take_up(run);
    if (run->stage != STAGE_OVER && vr_json_at(entry, "cancel"))
        vr_command_run_abort(run, vr_json_str(entry, "cancel"));
}

void vr_command_run_update(VrCell *cell, const char *id, const json_t *entry)
{
    VrCommandRun *run = g_hash_table_lookup(cell->commands->runs, id);
    if (!run) {
        if (entry)
            begin(cell, id, entry);
        return;
    }
    if (!entry) {
        run->withdrawn = true;
        vr_uplink_abandon(run->uplink);
    }
    if (run->stage != STAGE_OVER && (!entry || vr_json_at(entry, "cancel"))) {
        vr_command_run_apply_back_pressure(run);
        vr_command_run_abort(run, vr_json_str(entry, "cancel") ?: "withdrawn");
    } else if (!entry) {
        g_hash_table_remove(cell->commands->runs, id);
    }
}

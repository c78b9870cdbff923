/* Starting a run's command, following it, and stopping it. */
#include <string.h>

#include "command_run.h"
#include "varroa/base/clock.h"

/* From asking a step to stop until its run ends regardless. */
#define ABORT_MS (25 * VR_SECOND)

static void on_stopped(void *data, const VrNodeOperationResult *result)
{
    VrCommandRun *run = data;
    run->stopping = NULL;
    if (run->stage > STAGE_RUNNING)
        vr_command_run_conclude(run);
}

/* Not before the step has started: a stop that overtook the start would find nothing. */
static void stop_if_due(VrCommandRun *run)
{
    if (!run->abort_reason || !run->started || !run->step || run->stop_sent)
        return;
    run->stop_sent = true;
    run->stopping = vr_machine_stop(vr_node_handle_machine(run->node_handle), run->node_handle->root, run->id,
                                    on_stopped, run);
}

void vr_command_run_abort(VrCommandRun *run, const char *reason)
{
    if (run->abort_reason)
        return;
    run->abort_reason = g_strdup(reason);
    /* A resumed command may be running, and its machine is on its way. */
    bool is_resuming = vr_json_at(run->entry, "resume") && run->stage == STAGE_RUNNING;
    if (!is_resuming &&
        (!vr_node_handle_machine(run->node_handle) || run->starts == 0 || run->stage != STAGE_RUNNING)) {
        vr_command_run_conclude(run);
        return;
    }
    vr_timer_start(run->offline_deadline, ABORT_MS);
    stop_if_due(run);
}

static void on_started(void *data)
{
    VrCommandRun *run = data;
    vr_node_handle_time_phase(run->node_handle, NULL);
    /* A runner's are not worth a request of their own. They go with the ending. */
    if (!run->started && run->node_handle->cloud)
        vr_uplink_post(run->uplink, "phase", json_pack("{sO}", "delays", run->node_handle->delays));
    run->started = true;
    if (!run->abort_reason)
        vr_timer_stop(run->offline_deadline);
    stop_if_due(run);
}

void vr_command_run_apply_back_pressure(void *data)
{
    VrCommandRun *run = data;
    if (run->step && run->stage == STAGE_RUNNING)
        vr_step_hold(run->step, vr_uplink_is_full(run->uplink));
}

static void on_output(void *data, const char *bytes, size_t length)
{
    VrCommandRun *run = data;
    vr_build_log_output(run->log, bytes, length);
    vr_command_run_apply_back_pressure(run);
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
    VrCommandRun *run = data;
    if (outcome == VR_STEP_DETACHED) {
        g_clear_pointer(&run->step, vr_step_free);
        vr_command_run_lose_sight(run, detail);
        return;
    }
    vr_build_log_end_output(run->log, outcome == VR_STEP_EXITED && !run->abort_reason);
    if (outcome == VR_STEP_EXITED) {
        run->exit_code = exit_code;
        vr_command_run_set_result(run, exit_code ? "FAILURE" : "SUCCESS",
                                  exit_code ? describe_exit(exit_code, json_object_get(run->entry, "command"))
                                            : NULL);
    } else if (outcome == VR_STEP_LOST) {
        vr_command_run_set_result(
            run, "INTERRUPTED",
            g_strdup_printf(
                "the build's processes vanished from %s without an exit code, as they do in a reboot",
                vr_node_handle_node_name(run->node_handle)));
    } else {
        vr_command_run_note_fault(run, detail);
    }
    vr_timer_stop(run->timeout);
    /* A runner's shell leads this run's process group, so it may serve no other until it has cleaned up. */
    if (run->node_handle->cloud)
        g_clear_pointer(&run->step, vr_step_retire);
    run->stage = run->node_handle->cloud && run->exit_code != 0 ? STAGE_DIAGNOSING : STAGE_COLLECTING;
    if (!run->abort_reason)
        vr_command_run_enter(run, run->stage);
    else if (!run->stopping)
        vr_command_run_conclude(run);
}

void vr_command_run_follow(VrCommandRun *run)
{
    static const VrStepHandlers handlers = {on_started, on_output, on_step_ended};
    int64_t offset = vr_build_log_received(run->log);
    const VrStepSpec spec = {.root = run->node_handle->root,
                             .run = run->id,
                             .step = vr_json_text(run->entry, "step"),
                             .command = json_object_get(run->entry, "command"),
                             .variables = json_object_get(run->entry, "variables"),
                             .bindings = json_object_get(run->entry, "bindings"),
                             .offset = offset,
                             .attach_only = run->started || offset > 0 || run->abort_reason};
    vr_command_run_report_phase(run, NULL);
    vr_node_handle_time_phase(run->node_handle, "connect");
    run->starts++;
    run->has_state_there = true;
    run->step = vr_step_follow(vr_node_handle_machine(run->node_handle), &spec, &handlers, run);
    vr_command_run_apply_back_pressure(run);
}

static void on_diagnosed(void *data, const VrNodeOperationResult *result)
{
    VrCommandRun *run = data;
    run->operation = NULL;
    if (json_object_get(result->facts, "oom")) {
        vr_command_run_set_result(run, "FAILURE", vr_node_handle_explain_oom(run->node_handle));
        vr_build_log_note(run->log, "%s", vr_json_text(run->ending, "reason"));
    }
    vr_command_run_enter(run, STAGE_COLLECTING);
}

void vr_command_run_diagnose(VrCommandRun *run)
{
    run->operation = vr_machine_ask_oom(vr_node_handle_machine(run->node_handle), run->node_handle->root,
                                        on_diagnosed, run);
}

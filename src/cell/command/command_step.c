/* Starting a run's command, following it, and stopping it. */
#include <string.h>

#include "command_run.h"
#include "varroa/base/clock.h"

/* From asking a step to stop until its run ends regardless. */
#define ABORT_MS (25 * VR_SECOND)

static void on_stopped(void *data, const VrChoreResult *result)
{
    VrExecution *execution = data;
    execution->stopping = NULL;
    if (execution->stage > STAGE_RUNNING)
        vr_execution_conclude(execution);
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

void vr_execution_abort(VrExecution *execution, const char *reason)
{
    if (execution->abort_reason)
        return;
    execution->abort_reason = g_strdup(reason);
    /* A resumed command may be running, and its machine is on its way. */
    bool is_resuming = vr_json_at(execution->entry, "resume") && execution->stage == STAGE_RUNNING;
    if (!is_resuming && (!vr_lease_machine(execution->lease) || execution->starts == 0 ||
                         execution->stage != STAGE_RUNNING)) {
        vr_execution_conclude(execution);
        return;
    }
    vr_timer_start(execution->patience, ABORT_MS);
    stop_if_due(execution);
}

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

void vr_execution_apply_back_pressure(void *data)
{
    VrExecution *execution = data;
    if (execution->step && execution->stage == STAGE_RUNNING)
        vr_step_hold(execution->step, vr_uplink_is_full(execution->uplink));
}

static void on_output(void *data, const char *bytes, size_t length)
{
    VrExecution *execution = data;
    vr_build_log_output(execution->log, bytes, length);
    vr_execution_apply_back_pressure(execution);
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
        vr_execution_lose_sight(execution, detail);
        return;
    }
    vr_build_log_end_output(execution->log, outcome == VR_STEP_EXITED && !execution->abort_reason);
    if (outcome == VR_STEP_EXITED) {
        execution->exit_code = exit_code;
        vr_execution_set_result(
            execution, exit_code ? "FAILURE" : "SUCCESS",
            exit_code ? describe_exit(exit_code, json_object_get(execution->entry, "command")) : NULL);
    } else if (outcome == VR_STEP_LOST) {
        vr_execution_set_result(
            execution, "INTERRUPTED",
            g_strdup_printf(
                "the build's processes vanished from %s without an exit code, as they do in a reboot",
                vr_lease_node_name(execution->lease)));
    } else {
        vr_execution_note_fault(execution, detail);
    }
    vr_timer_stop(execution->timeout);
    /* A runner's shell leads this run's process group, so it may serve no other until it has cleaned up. */
    if (execution->lease->cloud)
        g_clear_pointer(&execution->step, vr_step_retire);
    execution->stage =
        execution->lease->cloud && execution->exit_code != 0 ? STAGE_DIAGNOSING : STAGE_COLLECTING;
    if (!execution->abort_reason)
        vr_execution_enter(execution, execution->stage);
    else if (!execution->stopping)
        vr_execution_conclude(execution);
}

void vr_execution_follow(VrExecution *execution)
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
    vr_execution_report_phase(execution, NULL);
    vr_lease_time_phase(execution->lease, "connect");
    execution->starts++;
    execution->has_state_there = true;
    execution->step = vr_step_follow(vr_lease_machine(execution->lease), &spec, &handlers, execution);
    vr_execution_apply_back_pressure(execution);
}

static void on_diagnosed(void *data, const VrChoreResult *result)
{
    VrExecution *execution = data;
    execution->chore = NULL;
    if (json_object_get(result->facts, "oom")) {
        vr_execution_set_result(execution, "FAILURE", vr_lease_explain_oom(execution->lease));
        vr_build_log_note(execution->log, "%s", vr_json_text(execution->ending, "reason"));
    }
    vr_execution_enter(execution, STAGE_COLLECTING);
}

void vr_execution_diagnose(VrExecution *execution)
{
    execution->chore = vr_machine_ask_oom(vr_lease_machine(execution->lease), execution->lease->root,
                                          on_diagnosed, execution);
}

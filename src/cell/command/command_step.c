/* A run's command: what it is started with, and what its end makes of the run. */
#include <string.h>

#include "command_run.h"

static bool may_be_running(const VrCommandRun *run)
{
    if (run->stage != STAGE_RUNNING)
        return false;
    /* A resumed run's machine is on its way. */
    if (run->assignment->is_resumed)
        return true;
    return vr_node_handle_machine(run->node_handle) && vr_step_runner_tries(run->runner) > 0;
}

void vr_command_run_abort(VrCommandRun *run, const char *reason)
{
    if (run->abort_reason)
        return;
    run->abort_reason = g_strdup(reason);
    if (may_be_running(run))
        vr_step_runner_stop(run->runner);
    else
        vr_command_run_conclude(run);
}

static void on_stopped(void *run)
{
    vr_command_run_conclude(run);
}

static void on_started(void *data, bool is_first)
{
    VrCommandRun *run = data;
    vr_node_handle_time_phase(run->node_handle, NULL);
    /* A runner's are not worth a request of their own. They go with the ending. */
    if (is_first && run->node_handle->cloud)
        vr_uplink_post(run->uplink, "phase", json_pack("{sO}", "delays", run->node_handle->delays));
}

void vr_command_run_apply_back_pressure(VrCommandRun *run)
{
    vr_step_runner_hold(run->runner, vr_uplink_is_full(run->uplink));
}

static void on_output(void *data, const char *bytes, size_t length)
{
    VrCommandRun *run = data;
    vr_log_stream_write(run->output, bytes, length);
    vr_command_run_apply_back_pressure(run);
}

void vr_command_run_end_output(VrCommandRun *run, bool whole)
{
    vr_log_stream_close(g_steal_pointer(&run->output), whole);
    vr_build_log_end_output(run->log);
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

static void judge(VrCommandRun *run, const VrStepEnd *end)
{
    const char *node = vr_node_handle_node_name(run->node_handle);
    run->ending.exit_code = end->exit_code;
    if (end->outcome == VR_STEP_FAULT)
        vr_command_run_note_fault(run, end->fault);
    else if (end->outcome == VR_STEP_LOST)
        vr_command_run_set_result(run, VR_RESULT_INTERRUPTED,
                                  vr_policy_explain_vanishing(&vr_command_policy, node));
    else if (end->exit_code != 0)
        vr_command_run_set_result(run, VR_RESULT_FAILURE,
                                  describe_exit(end->exit_code, run->assignment->command.words));
    else
        vr_command_run_set_result(run, VR_RESULT_SUCCESS, NULL);
}

/* A runner's shell leads this run's process group, so it may serve no other until it has cleaned up. */
static void put_step_away(VrCommandRun *run, const VrStepEnd *end)
{
    if (run->node_handle->cloud)
        vr_step_retire(end->step);
    else if (end->outcome == VR_STEP_EXITED && !end->was_signalled)
        run->exited_step = end->step;
    else
        vr_step_free(end->step);
}

static void on_ended(void *data, const VrStepEnd *end)
{
    VrCommandRun *run = data;
    vr_command_run_end_output(run, end->outcome == VR_STEP_EXITED && !run->abort_reason);
    judge(run, end);
    vr_timer_stop(run->timeout);
    put_step_away(run, end);
    run->stage = end->needs_diagnosis ? STAGE_DIAGNOSING : STAGE_COLLECTING;
    if (!run->abort_reason)
        vr_command_run_enter(run, run->stage);
}

static void on_diagnosed(void *data, int64_t oom_kills)
{
    VrCommandRun *run = data;
    if (oom_kills > 0) {
        vr_command_run_set_result(run, VR_RESULT_FAILURE, vr_node_handle_explain_oom(run->node_handle));
        vr_build_log_note(run->log, "%s", run->ending.reason);
    }
    vr_command_run_enter(run, STAGE_COLLECTING);
}

const VrStepRunnerHandlers vr_command_step_handlers = {
    .started = on_started,
    .output = on_output,
    .ended = on_ended,
    .stopped = on_stopped,
    .diagnosed = on_diagnosed,
};

void vr_command_run_follow(VrCommandRun *run, VrMachine *machine)
{
    const VrAssignment *assignment = run->assignment;
    const VrStepPlace place = {machine, run->id, .is_container = run->node_handle->cloud != NULL};
    const VrStepSpec spec = {.root = run->node_handle->root,
                             .run = run->id,
                             .step = assignment->step,
                             .command = assignment->command.words,
                             .variables = assignment->command.variables,
                             .bindings = assignment->bindings,
                             .offset = vr_build_log_received(run->log)};
    vr_command_run_report_phase(run, NULL);
    vr_node_handle_time_phase(run->node_handle, "connect");
    run->has_state_there = true;
    vr_step_runner_follow(run->runner, &place, &spec);
    vr_command_run_apply_back_pressure(run);
}

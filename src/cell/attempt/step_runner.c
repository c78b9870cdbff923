#include "step_runner.h"

#include "varroa/base/text.h"

struct VrStepRunner {
    VrRetry *retry;
    const VrAttemptPolicy *policy;
    const VrStepRunnerHandlers *handlers;
    void *data;

    /* Where it was last followed. The machine is there for as long as "step" is. */
    VrMachine *machine;
    char *root, *stop_scope;
    bool is_container;

    VrStep *step;
    VrNodeOperation *stop, *diagnosis;
    unsigned tries;
    bool has_started, has_ended, was_signalled;
};

VrStepRunner *vr_step_runner_new(VrRetry *retry, bool has_started, const VrStepRunnerHandlers *handlers,
                                 void *data)
{
    VrStepRunner *runner = g_new(VrStepRunner, 1);
    *runner = (VrStepRunner){.retry = retry,
                             .policy = vr_retry_policy(retry),
                             .handlers = handlers,
                             .data = data,
                             .has_started = has_started};
    return runner;
}

void vr_step_runner_let_go(VrStepRunner *runner)
{
    g_clear_pointer(&runner->step, vr_step_free);
    g_clear_pointer(&runner->diagnosis, vr_operation_cancel);
    if (runner->policy->repeats_stop)
        g_clear_pointer(&runner->stop, vr_operation_cancel);
    else
        g_clear_pointer(&runner->stop, vr_operation_disown);
}

void vr_step_runner_free(VrStepRunner *runner)
{
    if (!runner)
        return;
    vr_step_runner_let_go(runner);
    g_free(runner->root);
    g_free(runner->stop_scope);
    g_free(runner);
}

/* --- Stopping. */

static void on_stop_answered(void *data, const VrNodeOperationResult *result)
{
    VrStepRunner *runner = data;
    runner->stop = NULL;
    if (runner->has_ended)
        runner->handlers->stopped(runner->data);
}

static void send_stop_if_due(VrStepRunner *runner)
{
    if (!vr_retry_is_stopping(runner->retry) || runner->stop)
        return;
    /* A stop that overtook the start would find nothing. */
    if (!runner->step || !runner->has_started)
        return;
    if (runner->was_signalled && !runner->policy->repeats_stop)
        return;
    runner->was_signalled = true;
    runner->stop =
        vr_machine_stop(runner->machine, runner->root, runner->stop_scope, on_stop_answered, runner);
}

void vr_step_runner_stop(VrStepRunner *runner)
{
    if (vr_retry_is_stopping(runner->retry))
        return;
    vr_retry_begin_stop(runner->retry);
    send_stop_if_due(runner);
}

/* --- Following. */

static void on_started(void *data)
{
    VrStepRunner *runner = data;
    bool is_first = !runner->has_started;
    runner->has_started = true;
    if (runner->handlers->started)
        runner->handlers->started(runner->data, is_first);
    if (runner->policy->attaching_resets_backoff)
        vr_retry_reset_losses(runner->retry);
    vr_retry_reach_machine(runner->retry);
    send_stop_if_due(runner);
}

static void on_output(void *data, const char *bytes, size_t length)
{
    const VrStepRunner *runner = data;
    runner->handlers->output(runner->data, bytes, length);
}

static int64_t watch_ms(void *data)
{
    const VrStepRunner *runner = data;
    return runner->handlers->watch_ms(runner->data);
}

static void detach(VrStepRunner *runner, const char *cause)
{
    vr_retry_lose_step(runner->retry, cause);
    g_clear_pointer(&runner->step, vr_step_free);
    if (runner->policy->repeats_stop)
        g_clear_pointer(&runner->stop, vr_operation_cancel);
}

static bool needs_diagnosis(const VrStepRunner *runner, VrStepOutcome outcome, int exit_code)
{
    if (!runner->is_container)
        return false;
    return outcome == VR_STEP_EXITED ? exit_code != 0 : runner->policy->diagnoses_missing_exit_code;
}

static void on_ended(void *data, VrStepOutcome outcome, int exit_code, const char *detail)
{
    VrStepRunner *runner = data;
    if (outcome == VR_STEP_DETACHED) {
        detach(runner, detail);
        return;
    }
    g_autofree char *fault = outcome == VR_STEP_FAULT ? g_strdup(detail ?: "") : NULL;
    const VrStepEnd end = {.outcome = outcome,
                           .exit_code = outcome == VR_STEP_EXITED ? exit_code : -1,
                           .fault = fault,
                           .was_signalled = runner->was_signalled,
                           .needs_diagnosis = needs_diagnosis(runner, outcome, exit_code),
                           .step = g_steal_pointer(&runner->step)};
    bool completes_stop = vr_retry_is_stopping(runner->retry) && !runner->stop;
    runner->has_ended = true;
    runner->handlers->ended(runner->data, &end);
    if (completes_stop)
        runner->handlers->stopped(runner->data);
}

void vr_step_runner_follow(VrStepRunner *runner, const VrStepPlace *place, const VrStepSpec *spec)
{
    static const VrStepHandlers handlers = {on_started, on_output, on_ended, watch_ms};
    VrStepSpec settled = *spec;
    settled.attach_only = runner->has_started || spec->offset > 0 || vr_retry_is_stopping(runner->retry);
    runner->machine = place->machine;
    runner->is_container = place->is_container;
    vr_str_set(&runner->stop_scope, place->stop_scope);
    vr_str_set(&runner->root, spec->root);
    runner->tries++;
    runner->has_ended = false;
    runner->step = vr_step_follow(place->machine, &settled, &handlers, runner);
}

void vr_step_runner_hold(VrStepRunner *runner, bool held)
{
    if (runner->step)
        vr_step_hold(runner->step, held);
}

/* --- Running out of memory. */

static void on_diagnosed(void *data, const VrNodeOperationResult *result)
{
    VrStepRunner *runner = data;
    const char *count = json_string_value(json_array_get(json_object_get(result->facts, "oom"), 0));
    int64_t kills;
    runner->diagnosis = NULL;
    runner->handlers->diagnosed(runner->data, vr_text_to_int(count, 1, INT32_MAX, &kills) ? kills : 0);
}

void vr_step_runner_diagnose(VrStepRunner *runner, VrMachine *machine)
{
    runner->diagnosis = vr_machine_ask_oom(machine, runner->root, on_diagnosed, runner);
}

/* --- Where it stands. */

bool vr_step_runner_is_busy(const VrStepRunner *runner)
{
    return runner->step || runner->diagnosis || (runner->has_ended && runner->stop);
}

bool vr_step_runner_has_started(const VrStepRunner *runner)
{
    return runner->has_started;
}

bool vr_step_runner_has_ended(const VrStepRunner *runner)
{
    return runner->has_ended;
}

unsigned vr_step_runner_tries(const VrStepRunner *runner)
{
    return runner->tries;
}

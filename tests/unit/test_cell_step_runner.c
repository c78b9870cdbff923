#include "cell/attempt/step_runner.h"
#include "fakes/fake_clock.h"
#include "fakes/fake_link.h"
#include "support.h"
#include "varroa/base/clock.h"

#define DEADLINE_MS VR_MINUTE

/* The test is the runner's owner, which follows the step again whenever the retry is due. */
static VrLoop *loop;
static FakeLink *fake;
static VrMachine *machine;
static VrRetry *retry;
static VrStepRunner *runner;
static bool is_container;
static GString *events, *output;

static void follow(void *data)
{
    json_auto_t *command = json_pack("[s]", "make");
    const VrStepSpec spec = {
        .root = "/root", .run = "run-1", .step = "1", .command = command, .offset = (int64_t)output->len};
    vr_retry_await_machine(retry);
    vr_step_runner_follow(runner, &(VrStepPlace){machine, "run-1/part", is_container}, &spec);
}

static void on_expired(void *data)
{
    g_string_append(events, "expired;");
}

static int64_t offline_deadline_ms(void *data)
{
    return DEADLINE_MS;
}

static void on_started(void *data, bool is_first)
{
    g_string_append(events, is_first ? "started;" : "attached;");
}

static void on_output(void *data, const char *bytes, size_t length)
{
    g_string_append_len(output, bytes, (gssize)length);
}

static void on_ended(void *data, const VrStepEnd *end)
{
    vr_step_free(end->step);
    if (end->outcome == VR_STEP_EXITED)
        g_string_append_printf(events, "exited %d;", end->exit_code);
    else
        g_string_append_printf(events, "%s;", end->fault ?: "vanished");
    if (end->needs_diagnosis)
        g_string_append(events, "suspect;");
}

static void on_stopped(void *data)
{
    g_string_append(events, "stopped;");
}

static void on_diagnosed(void *data, int64_t oom_kills)
{
    g_string_append_printf(events, "%d killed;", (int)oom_kills);
}

static void set_up(const VrAttemptPolicy *policy, bool has_started)
{
    static const VrRetryHandlers retry_handlers = {follow, on_expired, offline_deadline_ms};
    static const VrStepRunnerHandlers handlers = {on_started, on_output,  NULL,
                                                  on_ended,   on_stopped, on_diagnosed};
    fake_clock_start();
    loop = vr_loop_new("test");
    fake = fake_link_new();
    machine = vr_machine_new(loop, &fake->base, "node");
    retry = vr_retry_new(loop, policy, &retry_handlers, NULL);
    runner = vr_step_runner_new(retry, has_started, &handlers, NULL);
    events = g_string_new(NULL);
    output = g_string_new(NULL);
}

static void tear_down(void)
{
    vr_step_runner_free(runner);
    vr_retry_free(retry);
    vr_machine_free(machine);
    fake->base.driver->free(&fake->base);
    vr_loop_free(loop);
    g_string_free(events, TRUE);
    g_string_free(output, TRUE);
}

TestSuite(step_runner, .fini = tear_down, .timeout = 60);

static FakeProcess *take_call(const char *words)
{
    FakeProcess *shell = fake_link_take_call(fake, words);
    cr_assert_not_null(shell, "no call \"%s\"", words);
    return shell;
}

static FakeProcess *say_started(const char *call)
{
    FakeProcess *shell = take_call(call);
    fake_shell_mark(shell, "begin");
    fake_shell_mark(shell, "started");
    return shell;
}

static FakeProcess *start(const VrAttemptPolicy *policy)
{
    set_up(policy, false);
    follow(NULL);
    return say_started("step run-1 1 0 start");
}

static void drop(FakeProcess *shell, int64_t then_ms)
{
    fake_process_end(shell, -1, "the line dropped");
    fake_clock_advance(loop, then_ms);
}

Test(step_runner, a_step_that_has_started_may_take_any_time)
{
    FakeProcess *shell = start(&vr_command_policy);
    fake_process_write(shell, "hello\n");
    fake_clock_advance(loop, VR_HOUR);
    cr_assert(vr_step_runner_is_busy(runner));
    fake_shell_mark(shell, "end 3");
    cr_assert_str_eq(events->str, "started;exited 3;");
    cr_assert_str_eq(output->str, "hello\n");
    cr_assert_not(vr_step_runner_is_busy(runner));
}

Test(step_runner, a_start_that_was_never_answered_is_sent_again_until_the_deadline)
{
    set_up(&vr_command_policy, false);
    follow(NULL);
    drop(take_call("step run-1 1 0 start"), 20);
    take_call("step run-1 1 0 start");
    cr_assert_eq(vr_step_runner_tries(runner), 2);
    fake_clock_advance(loop, DEADLINE_MS - 20);
    cr_assert(g_str_has_suffix(events->str, "expired;"));
}

Test(step_runner, after_a_loss_it_only_attaches_and_goes_on_where_the_output_ended)
{
    drop(start(&vr_command_policy), 20);
    FakeProcess *shell = say_started("step run-1 1 0 attach");
    fake_process_write(shell, "hello\n");
    drop(shell, 40);
    fake_shell_mark(say_started("step run-1 1 6 attach"), "end 0");
    cr_assert_str_eq(events->str, "started;attached;attached;exited 0;");
}

Test(step_runner, a_step_of_an_earlier_process_is_never_started_again)
{
    set_up(&vr_command_policy, true);
    follow(NULL);
    fake_shell_mark(take_call("step run-1 1 0 attach"), "end");
    cr_assert_str_eq(events->str, "vanished;");
}

/* Whether the third loss of a step that answers in between is followed by the shortest pause. */
static bool backoff_stays_short(const VrAttemptPolicy *policy)
{
    drop(start(policy), VR_SECOND);
    drop(say_started("step run-1 1 0 attach"), VR_SECOND);
    drop(say_started("step run-1 1 0 attach"), 20);
    return vr_step_runner_is_busy(runner);
}

Test(step_runner, a_commands_backoff_grows_although_it_attaches)
{
    cr_assert_not(backoff_stays_short(&vr_command_policy));
}

Test(step_runner, attaching_resets_the_backoff_of_a_pipelines_step)
{
    cr_assert(backoff_stays_short(&vr_pipeline_policy));
}

Test(step_runner, a_stop_waits_for_the_start_and_ends_once_both_have_answered)
{
    set_up(&vr_command_policy, false);
    follow(NULL);
    vr_step_runner_stop(runner);
    cr_assert_null(fake_link_take_call(fake, "stop"));
    FakeProcess *shell = say_started("step run-1 1 0 start"), *stop = take_call("stop run-1/part");
    fake_shell_mark(shell, "end 143");
    cr_assert_str_eq(events->str, "started;exited 143;");
    cr_assert(vr_step_runner_is_busy(runner));
    fake_shell_mark(stop, "finished");
    cr_assert_str_eq(events->str, "started;exited 143;stopped;");
}

Test(step_runner, a_stop_that_is_answered_first_waits_for_the_step)
{
    FakeProcess *shell = start(&vr_pipeline_policy);
    vr_step_runner_stop(runner);
    fake_shell_mark(take_call("stop run-1/part"), "finished");
    cr_assert_str_eq(events->str, "started;");
    fake_shell_mark(shell, "end 143");
    cr_assert_str_eq(events->str, "started;exited 143;stopped;");
}

Test(step_runner, a_step_that_is_being_stopped_is_not_started_and_has_25_seconds)
{
    set_up(&vr_pipeline_policy, false);
    vr_step_runner_stop(runner);
    follow(NULL);
    say_started("step run-1 1 0 attach");
    fake_clock_advance(loop, 20 * VR_SECOND);
    vr_step_runner_stop(runner);
    fake_clock_advance(loop, 5 * VR_SECOND);
    cr_assert_str_eq(events->str, "started;expired;");
}

Test(step_runner, a_commands_stop_is_sent_once_and_outlives_a_loss)
{
    FakeProcess *shell = start(&vr_command_policy);
    vr_step_runner_stop(runner);
    FakeProcess *stop = take_call("stop run-1/part");
    drop(shell, 20);
    cr_assert_not(stop->closed);
    fake_shell_mark(stop, "finished");
    say_started("step run-1 1 0 attach");
    cr_assert_null(fake_link_take_call(fake, "stop"));
}

Test(step_runner, the_stop_of_a_pipelines_step_is_sent_again_after_a_loss)
{
    FakeProcess *shell = start(&vr_pipeline_policy);
    vr_step_runner_stop(runner);
    const FakeProcess *stop = take_call("stop run-1/part");
    drop(shell, 20);
    cr_assert(stop->closed);
    say_started("step run-1 1 0 attach");
    take_call("stop run-1/part");
}

Test(step_runner, a_failure_in_a_container_is_diagnosed_and_again_after_a_loss)
{
    is_container = true;
    fake_shell_mark(start(&vr_pipeline_policy), "end 137");
    vr_step_runner_diagnose(runner, machine);
    const FakeProcess *first = take_call("ask_oom");
    vr_step_runner_let_go(runner);
    cr_assert(first->closed);
    cr_assert_not(vr_step_runner_is_busy(runner));
    vr_step_runner_diagnose(runner, machine);
    FakeProcess *shell = take_call("ask_oom");
    fake_shell_mark(shell, "oom 2");
    fake_shell_mark(shell, "finished");
    cr_assert_str_eq(events->str, "started;exited 137;suspect;2 killed;");
}

Test(step_runner, a_success_in_a_container_is_not_diagnosed)
{
    is_container = true;
    fake_shell_mark(start(&vr_command_policy), "end 0");
    cr_assert_str_eq(events->str, "started;exited 0;");
}

Test(step_runner, a_command_is_diagnosed_without_an_exit_code)
{
    is_container = true;
    fake_shell_mark(start(&vr_command_policy), "fault cannot fork");
    cr_assert_str_eq(events->str, "started;cannot fork;suspect;");
}

Test(step_runner, a_pipelines_step_is_not_diagnosed_without_an_exit_code)
{
    is_container = true;
    fake_shell_mark(start(&vr_pipeline_policy), "fault cannot fork");
    cr_assert_str_eq(events->str, "started;cannot fork;");
}

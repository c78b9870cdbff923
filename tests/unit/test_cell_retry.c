#include "cell/attempt/retry.h"
#include "fakes/fake_clock.h"
#include "support.h"
#include "varroa/base/clock.h"

#define DEADLINE_MS VR_MINUTE

static VrLoop *loop;
static VrRetry *retry;
static unsigned due, expired;

static void on_due(void *data)
{
    due++;
}

static void on_expired(void *data)
{
    expired++;
}

static int64_t offline_deadline_ms(void *data)
{
    return DEADLINE_MS;
}

static void set_up(const VrAttemptPolicy *policy)
{
    static const VrRetryHandlers handlers = {on_due, on_expired, offline_deadline_ms};
    fake_clock_start();
    loop = vr_loop_new("test");
    retry = vr_retry_new(loop, policy, &handlers, NULL);
}

static void tear_down(void)
{
    vr_retry_free(retry);
    vr_loop_free(loop);
}

TestSuite(retry, .fini = tear_down, .timeout = 60);

/* A back-off is shortened at random, to no less than three fifths. */
static void assert_due_within(int64_t ms)
{
    unsigned before = due;
    int64_t least = ms * 3 / 5 - 2;
    fake_clock_advance(loop, least);
    cr_assert_eq(due, before, "a pause of %d ms ended early", (int)ms);
    fake_clock_advance(loop, ms - least);
    cr_assert_eq(due, before + 1, "a pause of %d ms ended late", (int)ms);
}

Test(retry, the_offline_deadline_counts_from_the_first_absence)
{
    set_up(&vr_command_policy);
    vr_retry_await_machine(retry);
    fake_clock_advance(loop, DEADLINE_MS - 1);
    vr_retry_await_machine(retry);
    cr_assert_eq(expired, 0);
    fake_clock_advance(loop, 1);
    cr_assert_eq(expired, 1);
    cr_assert_eq(due, 0);
}

Test(retry, reaching_the_machine_ends_the_deadline)
{
    set_up(&vr_command_policy);
    vr_retry_await_machine(retry);
    fake_clock_advance(loop, DEADLINE_MS - 1);
    vr_retry_reach_machine(retry);
    fake_clock_advance(loop, VR_DAY);
    cr_assert_eq(expired, 0);
}

Test(retry, a_step_is_tried_again_until_the_deadline_however_often_it_is_lost)
{
    static const int64_t pauses[] = {20, 40, 80, 160, 320, 640, 1280, 2560, 5000, 5000};
    set_up(&vr_pipeline_policy);
    int64_t began = vr_monotonic_ms();
    for (size_t i = 0; i < G_N_ELEMENTS(pauses); i++) {
        vr_retry_lose_step(retry, "the line dropped");
        assert_due_within(pauses[i]);
    }
    cr_assert_eq(expired, 0);
    fake_clock_advance(loop, began + DEADLINE_MS - vr_monotonic_ms());
    cr_assert_eq(expired, 1);
    cr_assert_str_eq(vr_retry_last_loss(retry), "the line dropped");
}

static void assert_five_more_tries(int64_t first_ms)
{
    for (int i = 0; i < 5; i++) {
        cr_assert(vr_retry_lose_transfer(retry, "cut off"));
        assert_due_within(MIN(first_ms << i, 5 * VR_SECOND));
    }
    unsigned before = due;
    cr_assert_not(vr_retry_lose_transfer(retry, "cut off again"));
    cr_assert_str_eq(vr_retry_last_loss(retry), "cut off again");
    fake_clock_advance(loop, 10 * VR_SECOND);
    cr_assert_eq(due, before);
}

Test(retry, a_commands_transfer_gets_five_more_tries)
{
    set_up(&vr_command_policy);
    assert_five_more_tries(500);
}

Test(retry, each_stage_of_a_pipelines_step_gets_its_own_tries_and_sooner)
{
    set_up(&vr_pipeline_policy);
    assert_five_more_tries(200);
    vr_retry_reset_losses(retry);
    assert_five_more_tries(200);
}

Test(retry, a_stop_has_its_own_time_whatever_the_machine_does)
{
    set_up(&vr_command_policy);
    vr_retry_await_machine(retry);
    vr_retry_begin_stop(retry);
    vr_retry_reach_machine(retry);
    vr_retry_lose_step(retry, "the line dropped");
    fake_clock_advance(loop, 25 * VR_SECOND - 1);
    cr_assert_eq(expired, 0);
    fake_clock_advance(loop, 1);
    cr_assert_eq(expired, 1);
}

Test(retry, nothing_fires_after_a_cancel)
{
    set_up(&vr_command_policy);
    vr_retry_lose_step(retry, "the line dropped");
    vr_retry_cancel(retry);
    fake_clock_advance(loop, VR_DAY);
    cr_assert_eq(due + expired, 0);
}

Test(policy, a_pipeline_blames_a_runner_only_for_its_disk)
{
    cr_assert(vr_policy_blames_runner(&vr_command_policy, "mkdir: Read-only file system"));
    cr_assert_not(vr_policy_blames_runner(&vr_pipeline_policy, "mkdir: Read-only file system"));
    cr_assert(vr_policy_blames_runner(&vr_pipeline_policy, "tar: No space left on device"));
}

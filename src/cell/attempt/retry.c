#include "retry.h"

#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define MAX_LOST_TRANSFERS 5
#define STEP_BACKOFF_MS 20
#define MAX_BACKOFF_MS (5 * VR_SECOND)
/* From asking a step to stop until it counts as ended regardless. */
#define STOP_MS (25 * VR_SECOND)

struct VrRetry {
    const VrAttemptPolicy *policy;
    const VrRetryHandlers *handlers;
    void *data;
    VrTimer *pause, *deadline;
    unsigned losses;
    char *last_loss;
    bool is_stopping;
};

VrRetry *vr_retry_new(VrLoop *loop, const VrAttemptPolicy *policy, const VrRetryHandlers *handlers,
                      void *data)
{
    VrRetry *retry = g_new(VrRetry, 1);
    *retry = (VrRetry){.policy = policy,
                       .handlers = handlers,
                       .data = data,
                       .pause = vr_timer_new(loop, handlers->due, data),
                       .deadline = vr_timer_new(loop, handlers->expired, data)};
    return retry;
}

void vr_retry_free(VrRetry *retry)
{
    vr_timer_free(retry->pause);
    vr_timer_free(retry->deadline);
    g_free(retry->last_loss);
    g_free(retry);
}

const VrAttemptPolicy *vr_retry_policy(const VrRetry *retry)
{
    return retry->policy;
}

void vr_retry_after(VrRetry *retry, int64_t ms)
{
    vr_timer_start(retry->pause, ms);
}

void vr_retry_cancel(VrRetry *retry)
{
    vr_timer_stop(retry->pause);
    vr_timer_stop(retry->deadline);
}

void vr_retry_await_machine(VrRetry *retry)
{
    if (!vr_timer_pending(retry->deadline))
        vr_timer_start(retry->deadline, retry->handlers->offline_deadline_ms(retry->data));
}

void vr_retry_reach_machine(VrRetry *retry)
{
    if (!retry->is_stopping)
        vr_timer_stop(retry->deadline);
}

static void back_off(VrRetry *retry, int64_t first_ms)
{
    vr_retry_await_machine(retry);
    vr_retry_after(retry, vr_backoff_ms(retry->losses++, first_ms, MAX_BACKOFF_MS));
}

void vr_retry_lose_step(VrRetry *retry, const char *cause)
{
    vr_str_set(&retry->last_loss, cause);
    back_off(retry, STEP_BACKOFF_MS);
}

bool vr_retry_lose_transfer(VrRetry *retry, const char *cause)
{
    vr_str_set(&retry->last_loss, cause);
    if (retry->losses >= MAX_LOST_TRANSFERS)
        return false;
    back_off(retry, retry->policy->transfer_backoff_ms);
    return true;
}

void vr_retry_reset_losses(VrRetry *retry)
{
    retry->losses = 0;
}

const char *vr_retry_last_loss(const VrRetry *retry)
{
    return retry->last_loss;
}

void vr_retry_begin_stop(VrRetry *retry)
{
    retry->is_stopping = true;
    vr_timer_start(retry->deadline, STOP_MS);
}

bool vr_retry_is_stopping(const VrRetry *retry)
{
    return retry->is_stopping;
}

/* retry.h: when work that has lost its machine is tried again, and when it is given up. Handlers fire from
 * the loop, never from inside a call below, and may free the retry. */
#pragma once

#include "policy.h"
#include "varroa/base/loop.h"

typedef struct VrRetry VrRetry;

typedef struct {
    /* It is time to try again. */
    void (*due)(void *data);
    /* The machine was out of reach until the offline deadline, or a stop has had its time. */
    void (*expired)(void *data);
    /* How long the machine may stay out of reach. Unlike the others, this is asked from inside a call. */
    int64_t (*offline_deadline_ms)(void *data);
} VrRetryHandlers;

/* Borrows @policy and @handlers. */
VrRetry *vr_retry_new(VrLoop *loop, const VrAttemptPolicy *policy, const VrRetryHandlers *handlers,
                      void *data);
void vr_retry_free(VrRetry *retry);
const VrAttemptPolicy *vr_retry_policy(const VrRetry *retry);

/* Has "due" fire after @ms, and counts no loss. */
void vr_retry_after(VrRetry *retry, int64_t ms);
/* Neither "due" nor "expired" fires, until something below asks for it again. */
void vr_retry_cancel(VrRetry *retry);

/* The first starts the offline deadline, unless that runs already. The second ends it. */
void vr_retry_await_machine(VrRetry *retry);
void vr_retry_reach_machine(VrRetry *retry);

/* Each counts a loss, awaits the machine, and has "due" fire after a back-off. A step is followed again for
 * as long as it answers. A transfer starts from nothing, so it gets a few tries: false says that they are
 * used up, and then only the @cause is kept. */
void vr_retry_lose_step(VrRetry *retry, const char *cause);
bool vr_retry_lose_transfer(VrRetry *retry, const char *cause);
/* For work that has got further. */
void vr_retry_reset_losses(VrRetry *retry);
/* The cause of the latest loss, or NULL. It lasts until the next. */
const char *vr_retry_last_loss(const VrRetry *retry);

/* In place of the offline deadline, starts the time that a step gets to stop. Reaching the machine does not
 * end that. */
void vr_retry_begin_stop(VrRetry *retry);
bool vr_retry_is_stopping(const VrRetry *retry);

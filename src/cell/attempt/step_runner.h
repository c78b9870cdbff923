/* step_runner.h: one step on a machine, from its start to its end: attaching to it again after a loss,
 * stopping it, and asking whether it ran out of memory. When it loses sight of the step it tells its retry,
 * whose owner follows the step again. Handlers fire from the loop, never from inside a call below. */
#pragma once

#include "retry.h"
#include "varroa/node/machine.h"

typedef struct VrStepRunner VrStepRunner;

typedef struct {
    VrMachine *machine;
    const char *stop_scope; /* what vr_machine_stop() takes as the run */
    bool is_container;
} VrStepPlace;

typedef struct {
    VrStepOutcome outcome; /* never VR_STEP_DETACHED */
    int exit_code;         /* -1 unless it exited */
    const char *fault;     /* only of VR_STEP_FAULT */
    bool was_signalled;    /* a stop was sent to it */
    bool needs_diagnosis;  /* see vr_step_runner_diagnose() */
    VrStep *step;          /* which the handler takes; machine.h has the ways to let it go */
} VrStepEnd;

/* Only "ended", "stopped" and "diagnosed" may free the runner. */
typedef struct {
    /* The step exists on the machine. It may fire more than once, and may be NULL. */
    void (*started)(void *data, bool is_first);
    /* These two are those of VrStepHandlers. */
    void (*output)(void *data, const char *bytes, size_t length);
    int64_t (*watch_ms)(void *data);
    /* If the step is being stopped, "stopped" follows, and this must not free the runner. */
    void (*ended)(void *data, const VrStepEnd *end);
    /* The step has ended, and the machine has answered any stop that was sent. */
    void (*stopped)(void *data);
    /* How many processes the container's memory limit has killed so far, in this step or an earlier one. */
    void (*diagnosed)(void *data, int64_t oom_kills);
} VrStepRunnerHandlers;

/* Borrows @retry, whose policy it follows, and @handlers. A step that @has_started in an earlier process is
 * never started again. */
VrStepRunner *vr_step_runner_new(VrRetry *retry, bool has_started, const VrStepRunnerHandlers *handlers,
                                 void *data);
void vr_step_runner_free(VrStepRunner *runner); /* the step goes on; accepts NULL */

/* Starts the step, or only attaches if it is known to have started or is being stopped. So it sets the
 * "attach_only" of @spec itself. The runner must not be busy. */
void vr_step_runner_follow(VrStepRunner *runner, const VrStepPlace *place, const VrStepSpec *spec);
/* As vr_step_hold(), while the step is followed. */
void vr_step_runner_hold(VrStepRunner *runner, bool held);
/* Stops the step as soon as it is followed and has started. Then "stopped" fires, or else the retry expires.
 * A second call does nothing. */
void vr_step_runner_stop(VrStepRunner *runner);
/* After an end that needs it. "diagnosed" answers. */
void vr_step_runner_diagnose(VrStepRunner *runner, VrMachine *machine);
/* Drops its work on a machine that is about to go. No handler fires for that work. */
void vr_step_runner_let_go(VrStepRunner *runner);

/* It waits for the machine to say something, so a handler or a loss is to come. */
bool vr_step_runner_is_busy(const VrStepRunner *runner);
bool vr_step_runner_has_started(const VrStepRunner *runner);
bool vr_step_runner_has_ended(const VrStepRunner *runner);
/* How often this process has followed it. A start that was never answered may have worked all the same. */
unsigned vr_step_runner_tries(const VrStepRunner *runner);

/* machine.h: running steps on a node, over any link, with nothing there but a POSIX shell.
 *
 * A step runs detached and writes its output and exit code to files on the node, so it outlives its
 * link and can be followed again from an offset. Starting a step twice attaches to it.
 * Handlers fire from the loop, never from inside a call below, and may make any of those calls. */
#pragma once

#include "varroa/base/json.h"
#include "varroa/node/link.h"

typedef struct VrMachine VrMachine;

/* Borrows @link. @node keeps apart the state of several runners that share a directory. */
VrMachine *vr_machine_new(VrLoop *loop, VrLink *link, const char *node);
/* Drops its chores without calling back. Its steps must have been freed. Accepts NULL. */
void vr_machine_free(VrMachine *machine);

/* A chore is a short job that frees itself. @fault is NULL if it went well. */
typedef struct VrChore VrChore;
typedef void (*VrChoreCallback)(void *data, const char *fault, const char *const *runs);

/* Makes sure that builds can run under @root, and lists the runs that have state there. */
VrChore *vr_machine_check(VrMachine *machine, const char *root, VrChoreCallback callback, void *data);
/* Sends SIGTERM to the run's whole process tree, and SIGKILL to what is left after ten seconds. */
VrChore *vr_machine_stop(VrMachine *machine, const char *root, const char *run, VrChoreCallback callback,
                         void *data);
/* Stops the run and removes its workspace and state. A run that is not @recent may date from before
 * a reboot, so its recorded process ids are believed only with proof. */
void vr_machine_clean(VrMachine *machine, const char *root, const char *run, bool recent);
/* The chore goes on, but its callback does not fire. Accepts NULL. */
void vr_chore_disown(VrChore *chore);

typedef struct VrStep VrStep;

typedef struct {
    const char *root, *run, *step;
    const json_t *command;   /* an array of words */
    const json_t *variables; /* an object of strings */
    const json_t *bindings;  /* from vr_secret_bind() */
    int64_t offset;          /* of the first output byte wanted */
    bool attach_only;        /* the step is known to have started, so it must never start again */
} VrStepSpec;

typedef enum {
    VR_STEP_EXITED,   /* all of its output has been delivered */
    VR_STEP_LOST,     /* likewise, but it vanished without an exit code */
    VR_STEP_FAULT,    /* the node could not run it */
    VR_STEP_DETACHED, /* we lost sight of it; follow it again */
} VrStepOutcome;

typedef struct {
    /* The step exists on the node, so that stopping it works. May fire more than once. */
    void (*started)(void *data);
    void (*output)(void *data, const char *bytes, size_t length);
    /* The last call. The step must still be freed. */
    void (*ended)(void *data, VrStepOutcome outcome, int exit_code, const char *detail);
} VrStepHandlers;

/* Copies what it needs of @spec. */
VrStep *vr_step_follow(VrMachine *machine, const VrStepSpec *spec, const VrStepHandlers *handlers,
                       void *data);
/* Holds output back on the node; the step itself never waits. */
void vr_step_hold(VrStep *step, bool held);
/* Stops following. Accepts NULL. */
void vr_step_free(VrStep *step);
/* vr_step_free() and vr_machine_clean(), but quicker, for a step that was left to end by itself. */
void vr_step_free_and_clean(VrStep *step);

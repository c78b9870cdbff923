/* machine.h: running steps on a node, over any link, with nothing there but a POSIX shell or PowerShell.
 *
 * A step runs detached and writes its output and exit code to files on the node, so it outlives its
 * link and can be followed again from an offset. Starting a step twice attaches to it.
 * Handlers fire from the loop, never from inside a call below, and may make any of those calls. */
#pragma once

#include "varroa/base/json.h"
#include "varroa/model/glob.h"
#include "varroa/node/link.h"

typedef struct VrMachine VrMachine;

/* Borrows @link. @node keeps apart the state of several runners that share a directory. */
VrMachine *vr_machine_new(VrLoop *loop, VrLink *link, const char *node);
/* A machine uses sh. After this, its first check finds a shell: one of the dialect @name, or with NULL any.
 */
void vr_machine_find_shell(VrMachine *machine, const char *name);
/* "sh" or "powershell". It is settled once a check has passed. */
const char *vr_machine_shell(const VrMachine *machine);
/* Drops its chores without calling back. Its steps must have been freed. Accepts NULL. */
void vr_machine_free(VrMachine *machine);

/* A chore is a job that frees itself. */
typedef struct VrChore VrChore;

typedef enum {
    VR_CHORE_DONE,
    VR_CHORE_REFUSED, /* what was asked is at fault, not the machine */
    VR_CHORE_FAULT,
    VR_CHORE_LOST, /* we lost sight of it; it may be tried again */
} VrChoreOutcome;

typedef struct {
    VrChoreOutcome outcome;
    const char *fault;   /* NULL if it is done */
    const json_t *facts; /* a list of texts under each word that the chore reported */
} VrChoreResult;

typedef void (*VrChoreCallback)(void *data, const VrChoreResult *result);
/* Gets a chore's output, and returns false to end it as refused. It must call nothing here. */
typedef bool (*VrChoreSink)(void *data, const char *bytes, size_t length);

/* Makes sure that builds can run under @root. Facts: the "platform", and each "run" with state there. */
VrChore *vr_machine_check(VrMachine *machine, const char *root, VrChoreCallback callback, void *data);
/* Makes the run's workspace from the tar in the file @tree, which it borrows. */
VrChore *vr_machine_unpack(VrMachine *machine, const char *root, const char *run, int tree,
                           VrChoreCallback callback, void *data);
/* Outputs a NUL-terminated "./PATH" for each regular file in the workspace that one of the VrGlobs in @globs
 * could match. Facts: each start that is "outside" the workspace, through a link. */
VrChore *vr_machine_find(VrMachine *machine, const char *root, const char *run, const GPtrArray *globs,
                         VrChoreSink sink, VrChoreCallback callback, void *data);
/* Outputs one or more tars, end to end, of the workspace's NULL-terminated @paths. They are not to be
 * trusted, and lack what could not be read. Facts: the "workspace" itself. */
VrChore *vr_machine_pack(VrMachine *machine, const char *root, const char *run, const char *const *paths,
                         VrChoreSink sink, VrChoreCallback callback, void *data);
/* For a container. Facts: "oom", if its memory limit has killed a process. */
VrChore *vr_machine_ask_oom(VrMachine *machine, const char *root, VrChoreCallback callback, void *data);
/* Sends SIGTERM to the run's whole process tree, and SIGKILL to what is left after ten seconds.
 * Windows has no such request, so there the tree is ended at once. */
VrChore *vr_machine_stop(VrMachine *machine, const char *root, const char *run, VrChoreCallback callback,
                         void *data);
/* Stops the run and removes its workspace and state. A run that is not @recent may date from before
 * a reboot, so its recorded process ids are believed only with proof. */
void vr_machine_clean(VrMachine *machine, const char *root, const char *run, bool recent);
/* The chore goes on, but its callback does not fire. Accepts NULL. */
void vr_chore_disown(VrChore *chore);
/* Hangs up on it instead. Accepts NULL. */
void vr_chore_cancel(VrChore *chore);

/* Takes the non-blocking @socket, and joins it to the machine's own Docker or Podman. If there is none, the
 * socket closes after @failed has said why. */
void vr_machine_dial_engine(VrMachine *machine, int socket, void (*failed)(void *data, const char *cause),
                            void *data);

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
/* The same for a step that has ended, keeping its shell for the next chore. Accepts NULL. */
void vr_step_retire(VrStep *step);
/* vr_step_free() and vr_machine_clean(), but quicker, for a step that was left to end by itself. */
void vr_step_free_and_clean(VrStep *step);

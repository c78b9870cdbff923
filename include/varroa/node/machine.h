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
/* How long moving files may take, in place of half an hour. */
void vr_machine_limit_transfers(VrMachine *machine, int64_t ms);
VrLink *vr_machine_link(const VrMachine *machine);
/* Drops its node operations without calling back. Its steps must have been freed. Accepts NULL. */
void vr_machine_free(VrMachine *machine);

/* Where files are moved to or from. */
typedef struct {
    const char *root, *run;
    const char *directory; /* an absolute path; NULL for the run's own workspace */
    bool ignores_umask;    /* what is unpacked there gets exactly its tree's modes */
} VrPlace;

/* A node operation is a job that frees itself. */
typedef struct VrNodeOperation VrNodeOperation;

typedef enum {
    VR_OPERATION_DONE,
    VR_OPERATION_REFUSED, /* what was asked is at fault, not the machine */
    VR_OPERATION_FAULT,
    VR_OPERATION_LOST, /* we lost sight of it; it may be tried again */
} VrNodeOperationOutcome;

typedef struct {
    VrNodeOperationOutcome outcome;
    const char *fault;   /* NULL if it is done */
    const json_t *facts; /* a list of texts under each word that the node operation reported */
} VrNodeOperationResult;

typedef void (*VrNodeOperationCallback)(void *data, const VrNodeOperationResult *result);
/* Gets a node operation's output, and returns false to end it as refused. It must call nothing here. */
typedef bool (*VrNodeOperationSink)(void *data, const char *bytes, size_t length);

/* Makes sure that builds can run under @root. Facts: the "platform", and each "run" with state there. */
VrNodeOperation *vr_machine_check(VrMachine *machine, const char *root, VrNodeOperationCallback callback,
                                  void *data);
/* Makes the run's workspace from the tar in the file @tree, which it borrows. Another directory keeps what it
 * has, and there the files are dated now, so that no older build's output seems newer than its source. */
VrNodeOperation *vr_machine_unpack(VrMachine *machine, const VrPlace *place, int tree,
                                   VrNodeOperationCallback callback, void *data);
/* Makes the run's workspace, for its user alone if @is_private. Outputs @root as an absolute path, a NUL, and
 * the environment that a step starts with, as lines of NAME=VALUE. Facts: "windows"; and "stranger", if
 * another user has made the workspace. */
VrNodeOperation *vr_machine_inspect(VrMachine *machine, const char *root, const char *run, bool is_private,
                                    VrNodeOperationSink sink, VrNodeOperationCallback callback, void *data);
/* Outputs the file at the absolute @path. It is refused if there is none to read. */
VrNodeOperation *vr_machine_read(VrMachine *machine, const char *root, const char *path,
                                 VrNodeOperationSink sink, VrNodeOperationCallback callback, void *data);
/* Facts: "found". */
VrNodeOperation *vr_machine_look(VrMachine *machine, const char *root, const char *path,
                                 VrNodeOperationCallback callback, void *data);
/* Removes the files and trees at the absolute @paths, and then those of the @directories that are empty.
 * Both lists end with NULL. */
VrNodeOperation *vr_machine_remove(VrMachine *machine, const char *root, const char *const *paths,
                                   const char *const *directories, VrNodeOperationCallback callback,
                                   void *data);
/* Removes only what is in a @directory, which may be a container's mount. */
VrNodeOperation *vr_machine_empty(VrMachine *machine, const char *root, const char *directory,
                                  VrNodeOperationCallback callback, void *data);
/* For a container. Facts: "oom", the number of processes that its memory limit has killed, if any. */
VrNodeOperation *vr_machine_ask_oom(VrMachine *machine, const char *root, VrNodeOperationCallback callback,
                                    void *data);
/* Sends SIGTERM to the run's whole process tree, and SIGKILL to what is left after ten seconds.
 * Windows has no such request, so there the tree is ended at once. A @run of RUN/PART stops only the steps
 * that are named PART/STEP. */
VrNodeOperation *vr_machine_stop(VrMachine *machine, const char *root, const char *run,
                                 VrNodeOperationCallback callback, void *data);
/* Stops the run, but for the daemons that its finished steps have asked to keep, and removes its workspace
 * and state. A run that is not @recent may date from before a reboot, so its recorded process ids are
 * believed only with proof. */
void vr_machine_clean(VrMachine *machine, const char *root, const char *run, bool recent);
/* The node operation goes on, but its callback does not fire. Accepts NULL. */
void vr_operation_disown(VrNodeOperation *operation);
/* Hangs up on it instead. Accepts NULL. */
void vr_operation_cancel(VrNodeOperation *operation);

/* Takes the non-blocking @socket, and joins it to the machine's own Docker or Podman. If there is none, the
 * socket closes after @failed has said why. */
void vr_machine_dial_engine(VrMachine *machine, int socket, void (*failed)(void *data, const char *cause),
                            void *data);

typedef struct VrStep VrStep;

typedef struct {
    const char *root, *run, *step;
    const json_t *command;   /* an array of words */
    const json_t *variables; /* an object of strings; null unsets one */
    const json_t *bindings;  /* from vr_secret_bind() */
    int64_t offset;          /* of the first output byte wanted */
    bool attach_only;        /* the step is known to have started, so it must never start again */

    /* These may be NULL. */
    const char *directory; /* to run in, in place of the run's workspace */
    const char *capture;   /* the file that gets standard output; see vr_capture_length() */
    GBytes *script;        /* goes in a private file, whose path becomes the command's last word */
    const char *extension; /* of that file, with its dot */
    bool is_for_sh; /* the command is the node's sh, for which bash may stand in to keep every variable */
    /* Tells whether a variable's value must be kept out of every process's arguments. */
    bool (*holds_secret)(void *secrets, const char *value);
    void *secrets;
} VrStepSpec;

/* A node may add a trailer to a capture file, which is at most this long. */
#define VR_CAPTURE_TRAILER_BYTES 128
/* How many of the @length @bytes of its capture file the step wrote before it exited. */
size_t vr_capture_length(const char *run, const char *step, const char *bytes, size_t length);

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
    /* With a capture file: how often to look at its size just now, or 0 for never. Output of no length says
     * that it has grown. */
    int64_t (*watch_ms)(void *data);
} VrStepHandlers;

/* Copies what it needs of @spec. */
VrStep *vr_step_follow(VrMachine *machine, const VrStepSpec *spec, const VrStepHandlers *handlers,
                       void *data);
/* Holds output back on the node; the step itself never waits. */
void vr_step_hold(VrStep *step, bool held);
/* Stops following. Accepts NULL. */
void vr_step_free(VrStep *step);
/* The same for a step that has ended, keeping its shell for the next node operation. Accepts NULL. */
void vr_step_retire(VrStep *step);
/* vr_step_free() and vr_machine_clean(), but quicker, for a step that was left to end by itself. */
void vr_step_free_and_clean(VrStep *step);
/* For a step that has exited by itself, of a run that goes on. Frees it, and unless it has left processes
 * running, lets its shell go on to other work. The run must not be cleaned before the node operation, if
 * there is one, has ended.
 */
VrNodeOperation *vr_step_forget(VrStep *step, VrNodeOperationCallback callback, void *data);

/* node_handle.h: the machine that one attempt was granted: a place on a runner, or a container of a cloud.
 * Only the last four handlers may free the node handle, and those never fire from inside a call below. */
#pragma once

#include "cell/clouds/clouds.h"
#include "cell/core/core.h"
#include "cell/runners/runners.h"
#include "varroa/protocol/attempt_result.h"

typedef struct {
    /* One line for the build's log. */
    void (*note)(void *data, const char *line);
    /* Steals {"phase", "code", "message", "nextStep"?, "delays"}, which says what the machine is waiting for;
     * NULL once that is over. */
    void (*phase)(void *data, json_t *phase);
    /* Its container is up. A runner needs no such wait. */
    void (*ready)(void *data);
    void (*online)(void *data);
    /* Whatever uses its machine must be dropped now. */
    void (*offline)(void *data);
    /* Its machine has gone for good, and the node handle must be freed. @result is what that makes of a
     * build. */
    void (*failed)(void *data, VrResult result, const char *cause);
} VrNodeHandleHandlers;

typedef struct {
    VrCell *cell;
    char *id;
    VrAssignment *assignment; /* as it was when the machine was taken */
    VrCellNode *node;         /* it has this or a cloud */
    VrCellCloud *cloud;
    char *root;     /* of the machine's workspaces and state */
    json_t *delays; /* the milliseconds spent in each phase before the command */

    /* Its holder may set these. */
    bool faulted; /* the machine itself could not run the build */
    char *fault;  /* and why, if the attempt went on all the same */

    /* The rest is its own. */
    VrContainerSpec *container_spec;
    VrNodeOrigin origin;
    VrTimer *await_cloud;
    VrLink *container;
    VrMachine *container_machine, *files_machine;
    GHashTable *pod_machines;         /* in a pod's other containers, by name */
    GHashTable *stores;               /* the paths that it has given out, which no sweep may take */
    struct VrStoreSweep *store_sweep; /* of a container's store */
    struct VrReadiness *readiness;
    const char *phase;
    int64_t phase_began;
    const VrNodeHandleHandlers *handlers;
    void *data;
} VrNodeHandle;

/* Puts the grant in @assignment, which it references, to the fence, and takes the machine. Otherwise @refusal
 * gets the result and the reason that the attempt ends with. An earlier process may have made its container,
 * and if the attempt @has_begun there, no other will do. */
VrNodeHandle *vr_node_handle_new(VrCell *cell, const char *id, VrAssignment *assignment, bool has_begun,
                                 const VrNodeHandleHandlers *handlers, void *data, VrAttemptResult *refusal);
/* A container goes with it; a runner is left as it is. Its steps must have been freed. Accepts NULL. */
void vr_node_handle_free(VrNodeHandle *node_handle);

/* Where commands run, and where files are moved. NULL while it is out of reach. */
VrMachine *vr_node_handle_machine(const VrNodeHandle *node_handle);
VrMachine *vr_node_handle_files_machine(const VrNodeHandle *node_handle);
/* Whether it has containers with names, which all have the same root, and processes of their own. */
bool vr_node_handle_is_pod(const VrNodeHandle *node_handle);
/* In the container of this @name. Borrowed. */
VrMachine *vr_node_handle_container_machine(VrNodeHandle *node_handle, const char *name, GError **error);
/* Whether it is a protected run's, on a runner that takes other runs too. Those could alter or read whatever
 * it kept there, so it has no store, and no workspace that lasts. */
bool vr_node_handle_is_exposed(const VrNodeHandle *node_handle);

/* The absolute path, as the node spells it, of a directory that outlives workspaces; NULL if the node has
 * none to give just now. Make it, with mode 700 on a runner. Only the team's trusted builds share it, or only
 * those of one fork's pull request, and several may be using it at once. It stays while the node handle
 * lives, and may be removed whole after that. @kind is a short word of letters, and @key any text. Caller
 * frees. */
char *vr_node_handle_store(VrNodeHandle *node_handle, const char *kind, const char *key);
/* Likewise, for what is known about the absolute @directory. It goes when the workspace that holds that does.
 */
char *vr_node_handle_records(VrNodeHandle *node_handle, const char *directory);
/* From now, time counts towards the static @phase; or with NULL, towards none ever again. */
void vr_node_handle_time_phase(VrNodeHandle *node_handle, const char *phase);
const char *vr_node_handle_node_name(const VrNodeHandle *node_handle);
/* How long a machine may stay out of reach, and the reason that a build ends with after that. @last_loss,
 * which may be NULL, is why its latest work was cut off. */
int64_t vr_node_handle_offline_deadline_ms(const VrNodeHandle *node_handle);
char *vr_node_handle_explain_absence(const VrNodeHandle *node_handle, const char *last_loss);
/* Why a command was killed, in a container that has run out of memory. */
char *vr_node_handle_explain_oom(const VrNodeHandle *node_handle);
/* Its container runs, but the engine has refused to start every process there. */
bool vr_node_handle_refuses_processes(const VrNodeHandle *node_handle);
/* Adds what the operator wants to know of the machine to @result. Accepts a NULL @node_handle. */
void vr_node_handle_fill_result(VrNodeHandle *node_handle, VrAttemptResult *result);

/* node_handle.h: the machine that one attempt was granted: a place on a runner, or a container of a cloud.
 * Handlers fire from the loop, never from inside a call below. Only the last four may free the node handle.
 */
#pragma once

#include "cell/clouds/clouds.h"
#include "cell/core/core.h"
#include "cell/runners/runners.h"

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
    void (*lost)(void *data, const char *result, const char *cause);
} VrNodeHandleHandlers;

typedef struct {
    VrCell *cell;
    char *id;
    json_t *entry; /* from the feed */
    char *root;    /* of the machine's workspaces and state */
    bool faulted;  /* the machine itself could not run the build */
    char *fault;   /* and why, if the attempt went on all the same */

    VrCellNode *node;
    VrCellCloud *cloud;
    VrLink *container;
    bool is_pod, has_begun;
    VrTimer *await_cloud;
    VrMachine *container_machine, *files_machine;
    GHashTable *pod_machines; /* in a pod's other containers, by name */

    json_t *delays; /* the milliseconds spent in each phase before the command */
    const char *phase;
    int64_t phase_began;

    const VrNodeHandleHandlers *handlers;
    void *data;
} VrNodeHandle;

/* Puts the grant in @entry to the fence, and takes the machine. Otherwise @ending gets the "result" and
 * "reason" that the attempt ends with. An earlier process may have made its container, and if the attempt
 * @has_begun there, no other will do. */
VrNodeHandle *vr_node_handle_take(VrCell *cell, const char *id, json_t *entry, bool has_begun,
                                  const VrNodeHandleHandlers *handlers, void *data, json_t *ending);
/* A container goes with it; a runner is left as it is. Its steps must have been freed. Accepts NULL. */
void vr_node_handle_free(VrNodeHandle *node_handle);

/* Where commands run, and where files are moved. NULL while it is out of reach. */
VrMachine *vr_node_handle_machine(const VrNodeHandle *node_handle);
VrMachine *vr_node_handle_files_machine(const VrNodeHandle *node_handle);
/* In the container of this @name, in its pod. Borrowed. All have the same root, and processes of their own.
 */
VrMachine *vr_node_handle_container_machine(VrNodeHandle *node_handle, const char *name, GError **error);
/* From now, time counts towards the static @phase; or with NULL, towards none ever again. */
void vr_node_handle_time_phase(VrNodeHandle *node_handle, const char *phase);
const char *vr_node_handle_node_name(const VrNodeHandle *node_handle);
/* How long a machine may stay out of reach, and the reason that a build ends with after that. @last_loss,
 * which may be NULL, is why its latest work was cut off. */
int64_t vr_node_handle_offline_deadline_ms(const VrNodeHandle *node_handle);
char *vr_node_handle_explain_absence(const VrNodeHandle *node_handle, const char *last_loss);
/* What is left of its "timeoutMs". */
int64_t vr_entry_time_left(const json_t *entry);
/* Why a command was killed, in a container that has run out of memory. */
char *vr_node_handle_explain_oom(const VrNodeHandle *node_handle);
/* Its container runs, but the engine has refused to start every process there. */
bool vr_node_handle_is_refused(const VrNodeHandle *node_handle);
/* Adds what the operator wants to know of the machine to an attempt's @ending. Accepts a NULL @node_handle.
 */
void vr_node_handle_report(VrNodeHandle *node_handle, json_t *ending);

typedef enum {
    VR_NODE_ONLINE,
    VR_NODE_OFFLINE,
    VR_NODE_REMOVED
} VrNodeNews;
/* Whether the attempt @id still needs its files on the node. */
bool vr_node_handle_is_live(const VrCell *cell, const char *id);
void vr_node_handles_tell(VrCellNode *node, VrNodeNews news);
void vr_node_handles_leave_cloud(const VrCellCloud *cloud, const char *reason);

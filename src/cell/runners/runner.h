/* runner.h: one runner, as the later folders see it. */
#pragma once

#include "cell/core/core.h"
#include "varroa/node/machine.h"
#include "varroa/protocol/runner_config.h"

typedef struct VrLauncher VrLauncher;
typedef struct VrWorkspaces VrWorkspaces;

typedef struct {
    int64_t time; /* on the wall clock; 0 if it has never lost a link */
    char *address, *cause;
} VrDisconnect;

/* Other folders only read it, but for its node handles. */
typedef struct {
    VrCell *cell;
    char *name;
    VrRunnerConfig *config; /* replaced whenever the feed's entry changes */
    VrLink *link;
    VrMachine *machine; /* once the link is up */
    bool online;        /* the machine passed its check */
    char *message;      /* why it is offline */
    char *platform;
    char *root; /* its remoteFS as the machine spells it: absolute, and ending with the separator */
    VrDisconnect last_disconnect;
    GList *node_handles; /* of the builds there, which add and remove their own */

    /* This folder's own. */
    const VrLauncher *launcher;
    void *launcher_state;
    VrWorkspaces *workspaces; /* while it is online */
    VrTimer *timer;           /* the next dial or check, or the end of retiring */
    unsigned failures;
    int64_t online_at;
} VrCellNode;

/* NULL if the feed has none of this name. */
VrCellNode *vr_cell_node_find(const VrCell *cell, const char *name);
/* All that the feed has. The caller frees the list. */
GList *vr_cell_nodes(const VrCell *cell);

/* What its launcher has to say of a runner, borrowed until that changes. All but the kind may be NULL. */
typedef struct {
    const char *kind;
    const char *host_key, *offered_host_key;
    const char *warning; /* of something that is wrong, though builds can run */
} VrRunnerDescription;

VrRunnerDescription vr_cell_node_describe(const VrCellNode *node);

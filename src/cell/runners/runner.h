/* runner.h: one runner: getting a link to it, and losing it. */
#pragma once

#include "cell/core/core.h"
#include "varroa/node/machine.h"

typedef struct VrTakeover VrTakeover;
typedef struct VrLoginTest VrLoginTest;
typedef struct VrWorkspaces VrWorkspaces;

typedef struct {
    VrCell *cell;
    char *name;
    json_t *entry; /* from the feed */
    VrLink *link;
    VrMachine *machine;
    bool online;   /* the machine passed its check */
    char *message; /* why it is offline */
    char *platform;
    VrWorkspaces *workspaces; /* while it is online */
    GList *node_handles;
    VrTimer *timer; /* the next dial or check, or the end of retiring */
    unsigned failures;
    int64_t online_at;

    json_t *last_disconnect;
    int64_t old_token_expires; /* wall time; outlasts its entry, which may go before the link does */

    char *host_key, *offered_host_key; /* ssh */
    VrLoginTest *login_test;
    char *login_test_fault;

    char *cookie, *peer; /* inbound: the agent that holds the link */
    VrTakeover *takeover;
    char *rival; /* the address of another agent with this identity */
    VrTimer *forget_rival;
} VrCellNode;

/* NULL if the feed has none of this name. */
VrCellNode *vr_cell_node_find(const VrCell *cell, const char *name);
/* All that the feed has. The caller frees the list. */
GList *vr_cell_nodes(const VrCell *cell);
VrCellNode *vr_cell_node_new(VrCell *cell, const char *name);
void vr_cell_node_configure(VrCellNode *node, const json_t *entry);
/* Frees a node that has left cell->runners->nodes, once it has had the chance to stop its builds. */
void vr_cell_node_retire(VrCellNode *node);
void vr_cell_node_free(void *node);
bool vr_cell_node_is_inbound(const VrCellNode *node);
/* It is an ssh runner, and the operator has looked its host up. */
bool vr_cell_node_can_dial(const VrCellNode *node);
/* Answers an agent's upgrade, in place of any link that the node has. */
void vr_cell_node_accept(VrCellNode *node, VrRequest *request);

/* A new link to an ssh runner, beside any that it has. */
VrLink *vr_cell_node_dial(const VrCellNode *node, const VrLinkHandlers *handlers, void *data);
/* The @cause of such a link's failure, with the fix if that is to trust a new key. Caller frees. */
char *vr_cell_node_explain(VrCellNode *node, const VrLink *link, const char *cause);
/* Gives up its link, if it has one, and starts afresh. */
void vr_cell_node_reconnect(VrCellNode *node, const char *message);

/* login_test.c */
void vr_login_test_start(VrCellNode *node, bool same_user);
void vr_login_test_end(VrCellNode *node);

/* check.c */
void vr_check_update(VrCell *cell, const char *id, const json_t *entry);
void vr_check_free(void *check);
/* Call before a node's machine is freed. */
void vr_checks_lose_machine(const VrCellNode *node);
/* Begins the checks of an ssh @node that wait for its addresses, if it has them. */
void vr_checks_dial(const VrCellNode *node);

/* takeover.c: finishes @request, now or within a few seconds. */
void vr_takeover_admit(VrCellNode *node, VrRequest *request);
void vr_takeover_abandon(VrCellNode *node);
/* Refuses with a reason that the door passes on to the agent. */
void vr_cell_refuse(VrRequest *request, unsigned status, const char *reason);
/* The address that the door saw. */
const char *vr_takeover_peer_address(const VrRequest *request);

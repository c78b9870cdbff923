/* cell_private.h: the embedded cell. It keeps nothing durable: its nodes and runs come from its feed.
 *
 *   cell.c       the role, and what it tells the operator about its nodes
 *   node.c       one runner: getting a link to it, and losing it
 *   admission.c  which of two agents with one identity is let in
 *   execution.c  one run on one node
 *   uplink.c     one run's log and result, on their way to the operator
 *   routes.c     the few routes of a Jenkins controller that the door and the probe use */
#pragma once

#include "varroa/base/crypto.h"
#include "varroa/base/request.h"
#include "varroa/client/feed.h"
#include "varroa/node/machine.h"

typedef struct {
    VrLoop *loop;
    VrApi *api;
    VrFeed *feed;
    char *instance;         /* names this process in every report */
    VrKey agent_key;        /* agent secrets die with the process, as a rolled controller's do */
    GHashTable *nodes;      /* VrCellNode, by name */
    GHashTable *retiring;   /* VrCellNode that are gone from the feed, but still stopping builds */
    GHashTable *executions; /* VrExecution, by run id */

    GHashTable *unreported; /* node names */
    VrFetch *report;
    VrTimer *next_report;
    bool reports_fail;

    uint64_t version; /* of what /computer/api/json says */
    GList *probes;    /* requests that wait for it to change */
    VrTimer *answer_probes;
} VrCell;

typedef struct VrAdmission VrAdmission;

typedef struct {
    VrCell *cell;
    char *name;
    json_t *entry; /* from the feed */
    VrLink *link;
    VrMachine *machine;
    bool online;   /* the machine passed its check */
    char *message; /* why it is offline */
    GList *executions;
    VrTimer *timer; /* the next dial or check, or the end of retiring */
    unsigned failures;
    int64_t online_at;

    char *host_key, *offered_host_key; /* ssh */

    char *cookie, *peer; /* inbound: the agent that holds the link */
    VrAdmission *admission;
    char *rival; /* the address of another agent with this identity */
    VrTimer *forget_rival;
} VrCellNode;

/* cell.c */
const json_t *vr_cell_config(const VrCell *cell);
int64_t vr_cell_heartbeat_ms(const VrCell *cell);
void vr_cell_node_changed(VrCellNode *node);

/* node.c */
VrCellNode *vr_cell_node_new(VrCell *cell, const char *name);
void vr_cell_node_configure(VrCellNode *node, const json_t *entry);
/* Frees a node that has left cell->nodes, once it has had the chance to stop its builds. */
void vr_cell_node_retire(VrCellNode *node);
void vr_cell_node_free(void *node);
bool vr_cell_node_is_inbound(const VrCellNode *node);
/* Answers an agent's upgrade, in place of any link that the node has. */
void vr_cell_node_accept(VrCellNode *node, VrRequest *request);

/* admission.c: finishes @request, now or within a few seconds. */
void vr_admit_agent(VrCellNode *node, VrRequest *request);
void vr_admission_abandon(VrCellNode *node);
/* The address that the door saw. */
const char *vr_agent_address(const VrRequest *request);

/* execution.c */
typedef struct VrExecution VrExecution;
/* Follows the feed's entry for a run; NULL means that the operator has withdrawn it. */
void vr_execution_update(VrCell *cell, const char *id, const json_t *entry);
void vr_execution_free(void *execution);
/* Whether the run still needs its files on the node. */
bool vr_execution_is_live(const VrCell *cell, const char *id);
void vr_execution_node_online(VrExecution *execution);
void vr_execution_node_offline(VrExecution *execution);
void vr_execution_node_removed(VrExecution *execution);

/* uplink.c */
typedef struct VrUplink VrUplink;
/* @relieved fires when the uplink may have room again. */
VrUplink *vr_uplink_new(VrCell *cell, const char *run, int64_t generation, VrCallback relieved, void *data);
void vr_uplink_free(VrUplink *uplink); /* drops what is unsent; accepts NULL */
/* @node_offset is how much raw output is accounted for once these masked bytes are stored. */
void vr_uplink_write(VrUplink *uplink, const GByteArray *bytes, int64_t node_offset);
bool vr_uplink_is_full(const VrUplink *uplink);
/* Steals @ending, and sends it after the whole log. */
void vr_uplink_finish(VrUplink *uplink, json_t *ending);

/* routes.c */
void vr_cell_handle(void *cell, VrRequest *request);
void vr_cell_answer_probes(void *cell);
/* Refuses with a reason that the door passes on to the agent. */
void vr_cell_refuse(VrRequest *request, unsigned status, const char *reason);

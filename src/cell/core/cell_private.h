/* cell_private.h: the embedded cell. It keeps nothing durable: its nodes and runs come from its feed.
 *
 *   cell.c       the role, and what it tells the operator about its nodes
 *   node.c       one runner: getting a link to it, and losing it
 *   admission.c  which of two agents with one identity is let in
 *   trial.c      trying a changed SSH login, beside the connection that works
 *   check.c      "runner check": each step of reaching a runner, in turn
 *   workspaces.c removing what jobs have left on a runner
 *   cloud.c      one cloud: reaching its engine, and cleaning up there
 *   lease.c      the runner or container that one attempt holds
 *   managers.c   keeping GitLab runners' managers running on their clouds
 *   survey.c     "capacity": asking a cluster what it has room for
 *   listing.c    a repository's refs, for a poll
 *   execution.c  one command, from its node to its result; see execution.h and run_private.h
 *   pipeline.c   one pipeline; pipeline_private.h has its parts
 *   routes.c     the few routes of a Jenkins controller that the door and the probe use */
#pragma once

#include "varroa/base/crypto.h"
#include "varroa/base/request.h"
#include "varroa/client/feed.h"
#include "varroa/node/machine.h"
#include "varroa/node/service.h"

typedef struct {
    VrLoop *loop;
    VrApi *api;
    VrFeed *feed;
    char *name;
    char *directory, *scratch; /* its caches, and its files that last for one run */
    char *kubeconfig;          /* the path that it was started with, or NULL */
    json_t *disk_shares;       /* the bytes that each team's pipelines keep there, by its uid */
    VrTimer *prune;
    char *instance;         /* names this process in every report */
    VrKey agent_key;        /* agent secrets die with the process, as a rolled controller's do */
    GHashTable *nodes;      /* VrCellNode, by name */
    GHashTable *retiring;   /* VrCellNode that are gone from the feed, but still stopping builds */
    GHashTable *clouds;     /* VrCellCloud, by uid; those that are gone from the feed stay a while */
    GHashTable *command_runs; /* VrCommandRun, by run id */
    GHashTable *node_handles;     /* VrNodeHandle, by attempt id; their holders own them */
    GHashTable *checks, *capacity_queries, *listings; /* by id */
    GHashTable *pipelines;                   /* VrPipeline, by run id */
    GHashTable *slots;                       /* VrSlots, by team uid */
    GHashTable *allocated_nodes;                    /* VrAllocatedNode, by attempt id */
    GHashTable *in_use;                      /* the workspaces and executor numbers that allocated nodes hold */
    GHashTable *managers;                    /* by the uid of their objects */

    GHashTable *unreported; /* node names */
    VrFetch *report;
    VrTimer *next_report;
    bool clouds_changed, reports_fail;

    uint64_t version; /* of what /computer/api/json says */
    GList *probes;    /* requests that wait for it to change */
    VrTimer *answer_probes;
} VrCell;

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

typedef struct {
    VrCell *cell;
    char *uid;     /* with a suffix, once the cloud has moved and this is the place that it left */
    json_t *entry; /* from the feed */
    bool retiring;
    int64_t retire_by; /* however long its managers take */
    VrNodeOwner owner;
    char *image_record;
    VrEngine *engine; /* its entry says which of these two serves */
    VrCluster *cluster;
    json_t *about;       /* NULL unless it is online */
    char *message;       /* why it is offline */
    int tunnel_listener; /* for a runner's engine */
    VrWatch *tunnel_watch;
    char *tunnel_fault;
    unsigned failures;
    VrTimer *check, *sweep, *sweep_images;

    VrTimer *sweep_managers;
    VrServiceSweep service_sweep;
    unsigned manager_sweeps;    /* in a row that found something */
    json_t *manager_namespaces; /* all that it has had, as keys */
} VrCellCloud;

/* cell.c */
const json_t *vr_cell_config(const VrCell *cell);
int64_t vr_cell_heartbeat_ms(const VrCell *cell);
void vr_cell_node_changed(VrCellNode *node);
void vr_cell_cloud_changed(VrCellCloud *cloud);

/* node.c */
VrCellNode *vr_cell_node_new(VrCell *cell, const char *name);
void vr_cell_node_configure(VrCellNode *node, const json_t *entry);
/* Frees a node that has left cell->nodes, once it has had the chance to stop its builds. */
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

/* trial.c */
void vr_login_test_start(VrCellNode *node, bool same_user);
void vr_login_test_end(VrCellNode *node);

/* check.c */
void vr_check_update(VrCell *cell, const char *id, const json_t *entry);
void vr_check_free(void *check);
/* Call before a node's machine is freed. */
void vr_checks_lose_machine(const VrCellNode *node);
/* Begins the checks of an ssh @node that wait for its addresses, if it has them. */
void vr_checks_dial(const VrCellNode *node);

/* managers.c */
void vr_manager_update(VrCell *cell, const char *uid, const json_t *entry);
void vr_manager_free(void *manager);
/* Call once a cloud has changed, come online or begun to retire. */
void vr_managers_follow(VrCellCloud *cloud);
void vr_managers_sweep(void *cloud);
json_t *vr_managers_describe(const VrCell *cell);

/* survey.c */
void vr_capacity_query_update(VrCell *cell, const char *id, const json_t *entry);
void vr_capacity_query_free(void *query);
/* Call before a cloud is freed. */
void vr_capacity_queries_leave_cloud(const VrCellCloud *cloud);

/* listing.c */
void vr_cell_listing_update(VrCell *cell, const char *id, const json_t *entry);
void vr_cell_listing_free(void *listing);

/* admission.c: finishes @request, now or within a few seconds. */
void vr_takeover_admit(VrCellNode *node, VrRequest *request);
void vr_takeover_abandon(VrCellNode *node);
/* The address that the door saw. */
const char *vr_takeover_peer_address(const VrRequest *request);

/* cloud.c */
/* Follows the feed's entry for a cloud; NULL means that it has gone. */
void vr_cell_cloud_update(VrCell *cell, const char *uid, const json_t *entry);
void vr_cell_cloud_free(void *cloud);
/* Keeps a retiring cloud for a while longer, since it has something left to remove. */
void vr_cell_cloud_linger(VrCellCloud *cloud);
void vr_cell_cloud_check(void *cloud);
/* The clouds that use this runner's engine follow it as it comes and goes. */
void vr_cell_clouds_follow(const VrCellNode *node);

/* execution.c */
typedef struct VrCommandRun VrCommandRun;
/* Follows the feed's entry for a run; NULL means that the operator has withdrawn it. */
void vr_command_run_update(VrCell *cell, const char *id, const json_t *entry);
void vr_command_run_free(void *run);

/* pipeline.c, station.c and task.c: these follow the feed in the same way. */
void vr_pipeline_update(VrCell *cell, const char *id, const json_t *entry);
void vr_pipeline_free(void *pipeline);
/* The stashes and sources of pipelines that have gone. */
void vr_pipelines_remove_saved_files(VrCell *cell);
void vr_allocated_node_update(VrCell *cell, const char *id, const json_t *entry);
void vr_allocated_node_free(void *allocated);
/* @key is RUN/ASK. */
void vr_task_take_answer(VrCell *cell, const char *key, const json_t *answer);

/* lease.c; lease.h has the rest */
typedef enum {
    VR_NODE_ONLINE,
    VR_NODE_OFFLINE,
    VR_NODE_REMOVED
} VrNodeNews;
/* Whether the attempt @id still needs its files on the node. */
bool vr_node_handle_is_live(const VrCell *cell, const char *id);
void vr_node_handles_tell(VrCellNode *node, VrNodeNews news);
void vr_node_handles_leave_cloud(const VrCellCloud *cloud, const char *reason);

/* routes.c */
void vr_cell_handle(void *cell, VrRequest *request);
void vr_cell_answer_probes(void *cell);
/* Refuses with a reason that the door passes on to the agent. */
void vr_cell_refuse(VrRequest *request, unsigned status, const char *reason);

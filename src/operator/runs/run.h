/* run.h: the runs that have not finished, and every change of a run's state. */
#pragma once

#include "operator/core/core.h"
#include "operator/fleet/fleet.h"

typedef struct VrStepRequest VrStepRequest;
typedef struct VrJob VrJob;

/* A command, a pipeline, or a node allocation: one node of a pipeline. A node allocation is queued, granted
 * and reported on as a command is, but it is not in the ledger, and the API knows it only by its pipeline. */
typedef struct VrRun {
    VrDemand demand; /* first, so that the scheduler's demands are these */
    VrOperator *op;
    const char *id;
    char *team_uid;
    char *key; /* in keyed_runs, or NULL */
    int64_t number;
    int64_t priority, sequence; /* the queue's order */
    json_t *document;           /* what the API shows */
    json_t *request;            /* as it was submitted */
    VrTenant *tenant;           /* NULL once finished */
    GList place;                /* in its tenant's queue, or among the running */

    VrFleetNode *node; /* while it is running */
    char *cell_instance;
    char *guard; /* the counter that this attempt has added its private pull to */
    int64_t generation;
    json_t *checkpoint; /* {"serial", "pages", "state"}: see checkpoints.c */
    GByteArray *arriving;
    json_t *bindings;                   /* a command's, as they were when it began */
    bool resumed;                       /* by another process than the one that began it */
    int64_t log_received, log_durable;  /* all its attempts share the log */
    int64_t pack_received;              /* from this process of its cell */
    int64_t pack_length, pack_promised; /* on disk, and with what its team's budget has room for */
    int64_t counted_bytes;              /* in its team's account */
    int64_t recorded_bytes;             /* of its journal and its report */
    int64_t refused_since;              /* by a full disk; monotonic, or 0 */
    json_t *phase;                      /* {"code", "message"}, while it is not at its command */

    GList *waiters, *readers; /* see run_calls.h */

    VrJob *job; /* of a Pipeline, until the run has finished */
    bool superseded;
    GHashTable *step_requests;   /* a running pipeline's, by id */
    json_t *notes;               /* what its step requests keep for as long as it runs */
    VrStepRequest *step_request; /* that a node allocation answers */
} VrRun;

/* The run in memory with this @id, or NULL. */
VrRun *vr_run_find(const VrOperator *op, const char *id);
/* The running one that its cell knows by this @id, or NULL. */
VrRun *vr_run_with_attempt(const VrOperator *op, const char *id);
const GQueue *vr_runs_running(const VrOperator *op);
/* The pipelines whose end is not on disk yet. */
const GQueue *vr_runs_ending(const VrOperator *op);

/* recovery.c: after the fleet is reconciled. */
bool vr_runs_load(VrOperator *op, GError **error);
/* Hands the runs of the cell's other processes to the process @instance. */
void vr_runs_hand_over(VrOperator *op, const char *cell, const char *instance);

/* For recovery.c: a queued run in memory, and its place on a node. */
VrRun *vr_run_new(VrOperator *op, const char *team_uid, json_t *document, json_t *request,
                  VrStepRequest *step_request);
void vr_run_occupy(VrRun *run, VrFleetNode *node, const char *cell_instance, int64_t generation);
/* Stores who runs it and how far it has got. */
void vr_run_record(const VrRun *run);
void vr_run_free(void *run);

/* Queues a checked request, and starts it if a node is free. */
VrRun *vr_run_submit(VrOperator *op, const json_t *team, json_t *request, const char *submitter,
                     const char *retry_of, GError **error);
/* Gives a queued run @node, as a grant of the scheduler's does. */
void vr_run_start(VrRun *run, VrFleetNode *node);
/* Queues a node allocation, which @step_request owns until vr_allocation_ended() is called. */
VrRun *vr_run_add_allocation(VrStepRequest *step_request, json_t *request);
/* A node allocation's pipeline, or else the run itself. */
VrRun *vr_run_whole(const VrRun *run);
/* The run that a cell's @call is about, and the log's @offset that it gave. Only the process that was given a
 * run, under the same placement, may report on it. */
VrRun *vr_reported_run(const VrCall *call, int64_t *offset, GError **error);
/* What tells its job from the team's others. */
const char *vr_run_job_key(const VrRun *run);
/* Stores the run's document. */
void vr_run_save(const VrRun *run);
/* A kept run outlasts every retention. */
void vr_run_keep(VrRun *run, bool kept);
/* The run in memory that was submitted with this idempotency key, or NULL. */
VrRun *vr_run_with_key(const VrOperator *op, const char *team_uid, const char *key);
void vr_run_cancel(VrRun *run, const char *by_whom);
/* The same, for the sake of a @newer run of its job. It ends NOT_BUILT. */
void vr_run_supersede(VrRun *run, const VrRun *newer);
/* Puts a run whose command never began back in the queue, in its old place. False if it may not. */
bool vr_run_requeue(VrRun *run, const char *cause);
/* Each attempt has an id of its own, so that nothing left of one can be taken for the next. */
const char *vr_run_attempt_id(const VrRun *run);
/* Records the run, with @bytes more of its log received, which are on disk unless that is cut. */
void vr_run_advance_log(VrRun *run, int64_t bytes);
/* @exit_code is -1 if there is none. A node allocation that has served has a NULL @result. */
void vr_run_finish(VrRun *run, const char *result, const char *reason, int exit_code);

/* How many of its builds may run at once. */
unsigned vr_tenant_cap(const VrOperator *op, const VrTenant *tenant);
/* Grants what can be granted to the tenants marked as changed. */
void vr_runs_schedule_changed(VrOperator *op);
/* why.c: what an unfinished run is waiting for, or where it runs. See vr_wait_reason() for @advise. */
VrWaitReason vr_run_explain(const VrRun *run, bool advise);
/* A new reference to the document, with a queued run's reason filled in. */
json_t *vr_run_view(const VrRun *run);

/* Its runner's node name, or its container's. */
const char *vr_run_node_name(const VrRun *run);

void vr_runs_interrupt_on_node(VrOperator *op, const VrFleetNode *node, const char *reason);
void vr_runs_interrupt_on_cell(VrOperator *op, const char *cell, const char *reason);
void vr_runs_end_for_tenant(VrOperator *op, VrTenant *tenant, const char *reason);

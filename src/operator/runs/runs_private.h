#pragma once

#include "runs.h"

struct VrRuns {
    GHashTable *by_id;      /* until their end is on disk */
    GHashTable *by_key;     /* those of them with an idempotency key, by team uid and key */
    GHashTable *by_attempt; /* the running ones, by the id that their cell knows them by */
    int64_t last_sequence;
    GQueue running;
    GQueue ending;       /* the pipelines whose end is not on disk yet */
    GHashTable *uploads; /* by id */
    VrStorage *storage;
    GPtrArray *kinds, *observers;
};

struct VrTenantRuns {
    GQueue waiting; /* VrRun */
    GTree *order;   /* of the same */
    unsigned waiting_of_kind[VR_DEMAND_KINDS];
    unsigned waiting_nested;
    unsigned running; /* node allocations are not counted, nor are idle pipelines */
    unsigned idle;
};

#define vr_runs_notify(op, member, ...)                                                                      \
    for (guint i_ = 0; i_ < (op)->runs->observers->len; i_++) {                                              \
        const VrRunObserver *observer_ = (op)->runs->observers->pdata[i_];                                   \
        if (observer_->member)                                                                               \
            observer_->member(__VA_ARGS__);                                                                  \
    }

extern const VrRunKind vr_run_kind_command;

/* runs.c. Queues a stored run, and takes over @spec and @status. */
VrRun *vr_run_add(VrOperator *op, const char *team_uid, VrRunSpec spec, VrRunStatus status);
void vr_runs_interrupt_on_node(VrOperator *op, const VrFleetNode *node, const char *reason);
void vr_runs_end_for_tenant(VrOperator *op, VrTenant *tenant, const char *reason);

/* queue.c. These move a run, and leave its status as it is. */
void vr_run_enqueue(VrRun *run);
void vr_run_dequeue(VrRun *run);
void vr_run_occupy(VrRun *run, VrFleetNode *node, const char *cell_instance, int64_t generation);
void vr_run_vacate(VrRun *run);

/* recovery.c. Hands the runs of the cell's other processes to the process @instance. */
void vr_runs_hand_over(VrOperator *op, const char *cell, const char *instance);

/* observer.h: what the runs tell the folders after them. Observers hear in the order of their folders. */
#pragma once

#include "run.h"

/* Any member may be NULL. */
typedef struct {
    /* Completes the @status of a run that is about to be stored. One that is left with no number gets its
     * team's next. */
    void (*submitting)(VrOperator *op, const VrTenant *tenant, const VrRunSpec *spec, VrRunStatus *status);
    /* It is in the queue: new, or read from the ledger. */
    void (*added)(VrRun *run);
    void (*started)(const VrRun *run);
    /* Its view has changed. */
    void (*changed)(const VrRun *run);
    /* More of its log can be read. */
    void (*log_grew)(const VrRun *run);

    /* In this order, while it has its result and still its tenant. Only at the first does it have its node.
     */
    void (*finishing)(const VrRun *run);
    void (*finished)(const VrRun *run);
    void (*leaving)(VrRun *run);

    /* A new operator process has every stored run in memory. */
    void (*loaded)(VrOperator *op);
    /* Around a round of the scheduler: before it for each tenant that takes part, and after it once. */
    void (*scheduling)(VrTenant *tenant);
    void (*scheduled)(VrOperator *op);
    /* Adds an owned VrDiscarder for each owned job key, before a sweep of finished runs. */
    void (*list_discarders)(const VrTenant *tenant, GHashTable *discarders);
} VrRunObserver;

/* From a reconciler's open. Borrows @observer. */
void vr_runs_observe(VrOperator *op, const VrRunObserver *observer);
/* Tells them of a change to its view that is not stored. */
void vr_run_touch(const VrRun *run);

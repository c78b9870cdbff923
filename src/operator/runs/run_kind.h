/* run_kind.h: what sets commands, pipelines, node allocations and Jenkins' builds apart. A run's kind is set
 * once. Any function may be NULL. */
#pragma once

#include "run.h"
#include "varroa/protocol/assignment.h"

struct VrRunKind {
    VrDemandKind demand;
    /* Whether a submitted or stored run is of this kind. One that no kind takes is a command. */
    bool (*takes)(const VrRunSpec *spec);

    /* It has been given its node, which is not stored yet; and then, its cell has been told. */
    void (*begin)(VrRun *run);
    void (*granted)(VrRun *run);
    /* In a new operator process it has its node back. @records are all that were stored for it, by key. */
    void (*restore)(VrRun *run, json_t *records);
    /* Stores what vr_run_record() gives, in place of a record of the run's own. */
    void (*record)(const VrRun *run, json_t *record);

    /* Sets the kind and its own fields. Without this, no cell of Varroa's runs it. */
    void (*describe)(const VrRun *run, VrAssignment *assignment);
    /* Whether it may have a @pod that the Cloud's @spec allows its team. */
    bool (*check_pod)(const VrRun *run, const json_t *spec, json_t *pod, GError **error);

    /* In place of the scheduler's reason. @reached_cap is its team's limit on builds if that holds it, or 0.
     */
    VrWaitReason (*explain_queued)(const VrRun *run, unsigned reached_cap);
    /* While it is running and in reach: what it waits for, or where it runs. */
    VrWaitReason (*explain)(const VrRun *run, bool advise);
    void (*add_to_view)(const VrRun *run, json_t *view);

    /* It is about to be given @result; and then, it has left its node or the queue. */
    void (*end)(VrRun *run, VrResult result);
    void (*ended)(VrRun *run);
    /* Frees what is left of its own, and touches nothing else. */
    void (*clear)(VrRun *run);
};

/* From a reconciler's open. Borrows @kind, which must have its "takes". */
void vr_runs_add_kind(VrOperator *op, const VrRunKind *kind);

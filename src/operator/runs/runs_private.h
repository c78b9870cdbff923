#pragma once

#include "runs.h"

struct VrRuns {
    GHashTable *by_id;      /* until their end is on disk */
    GHashTable *by_key;     /* those of them with an idempotency key, by team uid and key */
    GHashTable *by_attempt; /* the running ones, by the id that their cell knows them by */
    int64_t last_sequence;
    GQueue running;
    GQueue ending;   /* the pipelines whose end is not on disk yet */
    json_t *uploads; /* by id */
    VrStorage *storage;
};

struct VrTenantRuns {
    GQueue waiting; /* VrRun */
    GTree *order;   /* of the same */
    unsigned waiting_of_kind[VR_DEMAND_KINDS];
    unsigned waiting_nested;
    unsigned running; /* node allocations are not counted, nor are idle pipelines */
    unsigned idle;    /* see places.h */
};

/* fleet.h: tenants and their nodes. From each Runner come its status, its entry in its cell's feed,
 * its route in the door's feed, and what the scheduler sees of it. */
#pragma once

#include "operator/core/state.h"
#include "varroa/queue/schedule.h"

typedef struct VrTenant VrTenant;

/* The Runner or Cloud that a node belongs to. */
typedef struct {
    const VrKind *kind;
    char *name, *uid;
    unsigned faults; /* in a row */
} VrOwner;

typedef struct VrFleetCloud VrFleetCloud;

/* A runner, or one tenant's seat on a cloud. */
typedef struct {
    VrNode view;    /* first, so that the scheduler's nodes are these. Its liveness is the cell's word. */
    VrOwner *owner; /* a seat's is its cloud's */
    VrFleetCloud *cloud; /* NULL for a runner */
    VrTenant *tenant;    /* NULL while its team does not exist */
    char *cell;          /* NULL unless a cell has been given it */
    int64_t generation;

    /* The rest is for runners. */
    char *revision; /* changes when the cell must connect afresh */
    char *route;    /* the hash of its token */
    char *previous_route;
    bool is_on_jenkins; /* then the scheduler never sees it online */

    bool probed_online; /* the probe's word, which is what the status shows */
    char *probe_message;
    int64_t last_seen; /* as written in the status */
} VrFleetNode;

struct VrTenant {
    char *name, *uid;
    GPtrArray *nodes; /* VrFleetNode */
    VrFleetNode home; /* on its cell, where its pipelines are interpreted; it is none of its nodes */
    VrOwner home_owner;
    GQueue waiting; /* VrRun */
    GTree *order;   /* of the same */
    unsigned waiting_of_kind[VR_DEMAND_KINDS];
    unsigned running;   /* node allocations of pipelines are not counted, nor are idle pipelines */
    unsigned idle;      /* see places.h */
    GQueue returning;   /* VrStepRequest, of idle pipelines that need a place again */
    GList *pipelines;   /* those that are running */
    GList *lockers;     /* VrStepRequest, for locks: held or wanted */
    json_t *deliveries; /* its latest, oldest first */
    unsigned waiting_nested;
    GHashTable *jobs;     /* VrJob, by key */
    int64_t history_from; /* earlier changes under its name or namespaces were another team's */
    bool changed;         /* something may have become grantable */
};

void vr_fleet_open(VrOperator *op);
void vr_fleet_close(VrOperator *op);

void vr_fleet_node_free(void *node);
/* For statistics: by its cell's word, or on a Jenkins cell by the probe's. */
bool vr_fleet_node_is_up(const VrFleetNode *node);
void vr_owner_clear(VrOwner *owner);
/* Sets the labels, and whether it is paused, from its Runner or Cloud. */
void vr_fleet_node_describe(VrFleetNode *node, const char *team, const json_t *object);
/* Puts in @status whether @object is paused, and what a cell's report says @about it, if there is one. */
void vr_status_set_paused(json_t *status, const json_t *object);
void vr_status_set_about(json_t *status, const json_t *about);

VrTenant *vr_fleet_add_tenant(VrOperator *op, const json_t *team);
VrTenant *vr_fleet_tenant_with_uid(const VrOperator *op, const char *uid); /* or NULL */
/* Ends the tenant's runs. */
void vr_fleet_remove_tenant(VrOperator *op, const char *name);

/* These stage changes to Runners, which the caller commits. */
void vr_fleet_sync_runner(VrOperator *op, const char *name);
/* Forgets the tokens whose grace is over, which the doors have already cut off. */
void vr_fleet_tick(VrOperator *op);
void vr_fleet_take_cell_report(VrOperator *op, const char *cell, const json_t *nodes);
/* @trouble is why the probe could not ask, or NULL. A NULL @cell means every one. */
void vr_fleet_take_probe_report(VrOperator *op, const char *cell, const json_t *nodes, const char *trouble);

void vr_fleet_remove_runner(VrOperator *op, const json_t *runner);
void vr_fleet_lose_cell(VrOperator *op, const char *cell);
/* Puts a new token in a Runner's @status. The one that it had, if any, goes on working for @grace_ms. */
void vr_fleet_mint_token(json_t *status, int64_t grace_ms);

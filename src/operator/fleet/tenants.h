/* tenants.h: tenants and their nodes. */
#pragma once

#include "operator/core/core.h"
#include "varroa/queue/schedule.h"

typedef struct VrTenant VrTenant;

/* The Runner or Cloud that a node belongs to. */
typedef struct {
    const VrKind *kind;
    char *name, *uid;
    unsigned faults; /* in a row */
} VrOwner;

typedef struct VrFleetCloud VrFleetCloud;

/* A runner, or a cloud as one tenant sees it. */
typedef struct {
    VrNode view;    /* first, so that the scheduler's nodes are these. Its liveness is the cell's word. */
    VrOwner *owner; /* all of a cloud's nodes share one */
    VrFleetCloud *cloud; /* NULL for a runner */
    VrTenant *tenant;    /* NULL while its team does not exist */
    char *cell;          /* NULL unless a cell has been given it */
    int64_t generation;

    /* The rest is for runners. */
    char *revision; /* changes when the cell must connect afresh */
    char *route;    /* the hash of its token */
    char *previous_route;
    bool is_external; /* no process of Varroa's serves its cell, so the scheduler never sees it online */

    bool probed_online; /* the probe's word, which is what the status shows */
    char *probe_message;
    int64_t last_seen; /* as written in the status */
} VrFleetNode;

typedef struct VrTenantRuns VrTenantRuns;
typedef struct VrTenantJobs VrTenantJobs;
typedef struct VrTenantPipelines VrTenantPipelines;

struct VrTenant {
    char *name, *uid;
    GPtrArray *nodes; /* VrFleetNode */
    VrFleetNode home; /* on its cell, where its pipelines are interpreted; it is none of its nodes */
    VrOwner home_owner;
    bool changed; /* something may have become grantable */

    /* Each is its folder's own: see listener.h. */
    VrTenantRuns *runs;
    VrTenantJobs *jobs;
    VrTenantPipelines *pipelines;
};

/* Each gives NULL if there is none. */
VrTenant *vr_fleet_tenant(const VrOperator *op, const char *name);
VrTenant *vr_fleet_tenant_with_uid(const VrOperator *op, const char *uid);
VrFleetNode *vr_fleet_node(const VrOperator *op, const char *name); /* a runner's */
/* The same, by name, to go through and not to change. */
GHashTable *vr_fleet_tenants(const VrOperator *op);
GHashTable *vr_fleet_nodes(const VrOperator *op);

/* For statistics: by its cell's word, or by the probe's if no process of Varroa's serves that cell. */
bool vr_fleet_node_is_up(const VrFleetNode *node);

/* These stage changes to Runners, which the caller commits. */
void vr_fleet_take_cell_report(VrOperator *op, const char *cell, const json_t *nodes);
/* @trouble is why the probe could not ask, or NULL. A NULL @cell means every one. */
void vr_fleet_take_probe_report(VrOperator *op, const char *cell, const json_t *nodes, const char *trouble);

/* Puts a new token in a Runner's @status. The one that it had, if any, goes on working for @grace_ms. */
void vr_fleet_mint_token(json_t *status, int64_t grace_ms);

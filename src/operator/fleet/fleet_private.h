#pragma once

#include "fleet.h"
#include "operator/core/core.h"
#include "resolver.h"

struct VrFleet {
    GHashTable *tenants; /* by team name */
    GHashTable *nodes;   /* runners', by node name */
    GHashTable *clouds;  /* by cloud name */
    GHashTable *cells;   /* by cell name */
    GHashTable *queries; /* VrCellQuery, by id */
    GPtrArray *listeners, *engines;
    VrFeedSource *door_feed, *probe_feed;
    VrTimer *probe_absence;
    VrHostResolver *resolver;
    int64_t login_epoch;
};

/* listener.c */
void vr_fleet_tell_tenant_added(VrOperator *op, VrTenant *tenant);
void vr_fleet_tell_tenant_leaving(VrOperator *op, VrTenant *tenant);
void vr_fleet_tell_tenant_freed(VrOperator *op, VrTenant *tenant);
void vr_fleet_tell_node_lost(VrOperator *op, const VrFleetNode *node, const char *reason);
void vr_fleet_tell_cell_lost(VrOperator *op, const char *cell, const char *reason);
void vr_fleet_tell_cell_connecting(VrOperator *op, const char *cell, const char *instance);

/* tenants.c */
void vr_fleet_add_tenant(VrOperator *op, const json_t *team);
/* Ends the tenant's runs. */
void vr_fleet_remove_tenant(VrOperator *op, const char *name);
void vr_tenant_free(VrOperator *op, VrTenant *tenant);
/* Brings its home in line with its placement and its cell. A move interrupts its pipelines. */
void vr_tenant_follow_placement(VrOperator *op, VrTenant *tenant);

/* nodes.c */
void vr_fleet_node_free(void *node);
void vr_owner_clear(VrOwner *owner);
/* Sets the labels, and whether it is paused, from its Runner or Cloud. */
void vr_fleet_node_describe(VrFleetNode *node, const char *team, const json_t *object);
void vr_fleet_node_protect(VrFleetNode *node); /* until it is described again */
/* Puts in @status whether @object is paused, and what a cell's report says @about it, if there is one. */
void vr_status_set_paused(json_t *status, const json_t *object);
void vr_status_set_about(json_t *status, const json_t *about);

/* runners.c. These stage changes to Runners, which the caller commits. */
void vr_fleet_sync_runner(VrOperator *op, const char *name);
void vr_fleet_remove_runner(VrOperator *op, const json_t *runner);
/* Forgets the tokens whose grace is over, which the doors have already cut off. */
void vr_fleet_expire_runner_tokens(VrOperator *op);

/* liveness.c */
void vr_fleet_lose_cell(VrOperator *op, const char *cell);

/* clouds.c. These stage changes to Clouds, which the caller commits. */
void vr_cloud_free(void *cloud);
/* Brings every cloud in line with the objects. */
void vr_clouds_sync(VrOperator *op);
/* Whether a change to this object could matter to one. */
bool vr_clouds_depend_on(const VrOperator *op, const VrKind *kind, const json_t *object);
void vr_clouds_lose_cell(VrOperator *op, const char *cell);

/* cell_engine.c */
extern const VrCellEngine vr_embedded_engine;

/* cells.c */
void vr_cell_state_free(void *state);
void vr_cell_set_engine(VrCellState *state, const VrCellEngine *engine);
/* Brings the door's and the probe's entries for a cell in line with its @object, or NULL. */
void vr_cell_publish(VrOperator *op, const char *name, const json_t *object);
/* After a change to the destination policy. */
void vr_cells_publish_config(const VrOperator *op);
/* After a door's or a probe's token is revoked: the logins that it knew stop working. */
void vr_cells_change_logins(VrOperator *op);
/* "role:password", for HTTP Basic, as a Jenkins controller would take it. Caller frees. */
char *vr_cell_login(const VrOperator *op, const char *cell, const char *role);

/* placement.c */
bool vr_placement_depends_on(const VrOperator *op, const VrChange *change);

/* changes.c */
void vr_fleet_follow_changes(VrOperator *op, VrChange *const *changes, size_t count);
/* Those of the @teams in that set of names, or with NULL every one. */
void vr_fleet_sync_runners(VrOperator *op, GHashTable *teams);

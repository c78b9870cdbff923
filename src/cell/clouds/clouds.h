/* clouds.h: the cell's clouds: reaching their engines, cleaning up there, keeping GitLab runners' managers
 * running on them, and asking what they have room for. */
#pragma once

#include "cell/core/core.h"
#include "cell/runners/runners.h"
#include "varroa/node/service.h"

extern const VrCellModule vr_cell_clouds_module;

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

/* cloud.c */
/* Follows the feed's entry for a cloud; NULL means that it has gone. */
void vr_cell_cloud_update(VrCell *cell, const char *uid, const json_t *entry);
void vr_cell_cloud_free(void *cloud);
/* Keeps a retiring cloud for a while longer, since it has something left to remove. */
void vr_cell_cloud_linger(VrCellCloud *cloud);
void vr_cell_cloud_check(void *cloud);
/* The clouds that use this runner's engine follow it as it comes and goes. */
void vr_cell_clouds_follow(const VrCellNode *node);

/* managers.c */
void vr_manager_update(VrCell *cell, const char *uid, const json_t *entry);
void vr_manager_free(void *manager);
/* Call once a cloud has changed, come online or begun to retire. */
void vr_managers_follow(VrCellCloud *cloud);
void vr_managers_sweep(void *cloud);
json_t *vr_managers_describe(const VrCell *cell);

/* capacity_query.c */
void vr_capacity_query_update(VrCell *cell, const char *id, const json_t *entry);
void vr_capacity_query_free(void *query);
/* Call before a cloud is freed. */
void vr_capacity_queries_leave_cloud(const VrCellCloud *cloud);

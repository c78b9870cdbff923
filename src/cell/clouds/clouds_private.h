#pragma once

#include "cell/runners/runners.h"
#include "clouds.h"

struct VrCellClouds {
    GHashTable *by_uid;           /* VrCellCloud; those that are gone from the feed stay a while */
    GHashTable *managers;         /* by the uid of their objects */
    GHashTable *capacity_queries; /* by id */
    GSList *listeners;            /* VrCloudListener */
};

struct VrCellCloud {
    VrCell *cell;
    VrCloudOwner
        owner; /* its uid has a suffix once the cloud has moved, and this is the place that it left */
    VrCloud *backend;

    json_t *about; /* NULL unless it is online */
    char *fault;   /* NULL if it is online */
    unsigned failures;
    VrTimer *check; /* or the end of retiring */
    VrTimer *sweep, *sweep_images;

    bool retiring;
    int64_t retire_by; /* however long its managers take */

    int tunnel_listener; /* -1 unless it is reached through a runner */
    VrWatch *tunnel_watch;
    char *tunnel_fault; /* since the last check began */

    VrTimer *sweep_managers;
    unsigned manager_sweeps; /* in a row that found something */
};

/* cloud.c */
/* Takes @config, for the cloud @uid, which it adds if need be. */
void vr_cell_cloud_configure(VrCell *cell, const char *uid, const VrCloudDriver *driver,
                             VrCloudConfig *config);
/* Any cloud of this @uid removes what it has made, and is then freed. */
void vr_cell_cloud_retire(VrCell *cell, const char *uid);
/* Keeps a retiring cloud for a while longer, since it has something left to remove. */
void vr_cell_cloud_linger(VrCellCloud *cloud);
void vr_cell_cloud_free(void *cloud);

/* tunnel.c */
/* The caller owns the endpoint, which leads through the cloud's runner until the tunnel is closed. */
VrEndpoint *vr_cloud_tunnel_open(VrCellCloud *cloud);
void vr_cloud_tunnel_close(VrCellCloud *cloud);
/* The clouds that are reached through @runner follow it as it comes and goes. */
void vr_cloud_tunnels_follow(VrCellNode *runner);

/* managers.c */
void vr_manager_update(VrCell *cell, const char *uid, const json_t *entry);
void vr_manager_free(void *manager);
/* Call once a cloud has changed, come online or begun to retire. */
void vr_managers_follow(VrCellCloud *cloud);
/* For a cloud's timer, and for its driver's "find_service" and "services_remain". */
void vr_managers_sweep(void *cloud);
const json_t *vr_managers_find_spec(void *cloud, const char *uid);
void vr_managers_sweep_again(void *cloud);

/* capacity_query.c */
void vr_capacity_query_update(VrCell *cell, const char *id, const json_t *entry);
void vr_capacity_query_free(void *query);
/* Call before a cloud is freed. */
void vr_capacity_queries_leave_cloud(const VrCellCloud *cloud);

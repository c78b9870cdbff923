/* clouds.h: from each Cloud come its status, its entry in the feeds of its teams' cells, and a node for each
 * of those teams, which is what the scheduler sees of it. These stage changes, which the caller commits. */
#pragma once

#include "operator/core/core.h"
#include "tenants.h"

struct VrFleetCloud {
    VrOwner owner;
    VrPool pool;
    GPtrArray *nodes; /* VrFleetNode */
    char *revision;   /* changes when a cell must connect afresh */
    char *location;   /* changes when it is another engine or cluster, though not with a new login */
    json_t *reports;  /* by each cell that has been given the cloud: what it last said */
};

unsigned vr_fleet_cloud_count(const VrOperator *op);

/* Where the pods of a team go, on a Kubernetes cloud. Borrowed. */
const char *vr_cloud_node_namespace(const VrOperator *op, const VrFleetNode *cloud_node);

void vr_clouds_take_cell_report(VrOperator *op, const char *cell, const json_t *reports);

/* So that a team made again under this name is on none of the old one's. */
void vr_clouds_drop_team(VrOperator *op, const char *team);

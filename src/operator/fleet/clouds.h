/* clouds.h: from each Cloud come its status, its entry in the feeds of its teams' cells, and a seat for each
 * of those teams, which is what the scheduler sees of it. These stage changes, which the caller commits. */
#pragma once

#include "fleet.h"

struct VrFleetCloud {
    VrOwner owner;
    VrPool pool;
    GPtrArray *seats; /* VrFleetNode */
    char *revision;   /* changes when a cell must connect afresh */
    char *location;   /* changes when it is another engine or cluster, though not with a new login */
    json_t *reports;  /* by each cell that has been given the cloud: what it last said */
};

void vr_cloud_free(void *cloud);
/* Brings every cloud in line with the objects. */
void vr_clouds_sync(VrOperator *op);
/* Whether a change to this object could matter to one. */
bool vr_clouds_depend_on(const VrOperator *op, const VrKind *kind, const json_t *object);
/* So that a team made again under this name is on none of the old one's. */
void vr_clouds_drop_team(VrOperator *op, const char *team);

/* Where the pods of a seat on a Kubernetes cloud go. Borrowed. */
const char *vr_seat_namespace(const VrOperator *op, const VrFleetNode *seat);

void vr_clouds_take_cell_report(VrOperator *op, const char *cell, const json_t *reports);
void vr_clouds_lose_cell(VrOperator *op, const char *cell);

/* What a team is told of an automatic pause of a cloud that it shares, whose real reason may be about
 * another team's build. */
#define VR_SHARED_PAUSE_REASON                                                                               \
    "several builds in a row met a fault of the engine; a server admin can see which"

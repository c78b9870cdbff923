/* module.h: the folder's state. */
#pragma once

#include "pipeline.h"

struct VrCellPipelines {
    GHashTable *by_id;           /* VrPipeline, by run id */
    GHashTable *slots;           /* VrSlots, by team uid */
    GHashTable *grants;          /* the latest VrAssignment of each node allocation, by attempt id */
    GHashTable *allocated_nodes; /* VrAllocatedNode, for those of them that a pipeline has claimed */
    GHashTable *in_use;          /* the workspaces and executor numbers that allocated nodes hold */
    GHashTable *disk_shares;     /* the int64_t bytes that a team's pipelines keep on disk, by its uid */
};

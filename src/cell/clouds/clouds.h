/* clouds.h: the cell's clouds: reaching them, cleaning up there, keeping GitLab runners' managers running on
 * them, and asking what they have room for. What differs between types of cloud is in their drivers. */
#pragma once

#include "cell/core/core.h"
#include "varroa/node/cloud.h"

extern const VrCellModule vr_cell_clouds_module;

typedef struct VrCellCloud VrCellCloud;

/* One that has left the feed is still found while it cleans up. */
VrCellCloud *vr_cell_cloud_find(const VrCell *cell, const char *uid);
/* Its driver's state, which lasts as long as it does. */
VrCloud *vr_cell_cloud_backend(const VrCellCloud *cloud);
/* Why it is offline, or NULL if it is online. */
const char *vr_cell_cloud_fault(const VrCellCloud *cloud);
/* Those of a team's nodes there, borrowed. NULL if the team may have none. */
const char *const *vr_cell_cloud_labels(const VrCellCloud *cloud, const char *team_uid);
/* Asks whether it is well now, and not at the next heartbeat. */
void vr_cell_cloud_check(VrCellCloud *cloud);

/* These are called at once, from inside whatever changed. */
typedef struct {
    void (*online)(VrCell *cell, const VrCellCloud *cloud);
    /* It has moved, or is about to be freed. Its nodes must be freed now. */
    void (*left)(VrCell *cell, const VrCellCloud *cloud, const char *reason);
} VrCloudListener;

/* For a module's open. Borrows @listener for the cell's life. */
void vr_cell_clouds_listen(VrCell *cell, const VrCloudListener *listener);

/* For the cell's status report. The caller owns these. */
json_t *vr_cell_clouds_describe(const VrCell *cell);
json_t *vr_managers_describe(const VrCell *cell);

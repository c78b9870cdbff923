/* workspaces_private.h: workspaces.c decides when a runner is swept, and workspaces_sweep.c does one sweep.
 */
#pragma once

#include "varroa/base/clock.h"
#include "workspaces.h"

#define VR_WORKSPACES_SWEEP_MS VR_HOUR
#define VR_WORKSPACES_FILL_KIB_PER_MS                                                                        \
    1024 /* builds write no faster, so a roomy disk need seldom be measured */

typedef struct VrWorkspacesSweep VrWorkspacesSweep;

struct VrWorkspaces {
    VrCellNode *node;
    VrWorkspacesSweep *sweep; /* NULL between sweeps */
    VrTimer *timer;
    GHashTable *used; /* since the runner was last told */
    bool has_any, is_abandoned;
    bool was_swept;   /* until then, what the runner has may be an earlier team's */
    bool is_measured; /* since a build last ended */
    int64_t began_at, ended_at, sweep_due;
    int64_t spare_kib; /* beyond the reserve, when it was last measured */
};

/* --- workspaces.c */

/* For a runner that has come online. It sweeps within a minute, or before a build, and from time to time.
 * May be NULL. */
VrWorkspaces *vr_workspaces_new(VrCellNode *node);
/* Call before the node's machine is freed. */
void vr_workspaces_free(VrWorkspaces *workspaces);
/* Follows the feed's word that a job or a team has gone. */
void vr_workspaces_take_retirement(VrCell *cell, const json_t *retirement);
/* Whether its team has gone, so that its link is wanted for one last sweep. */
bool vr_workspaces_are_abandoned(const VrCellNode *node);

bool vr_workspaces_are_short_of_room(const VrWorkspaces *workspaces);
void vr_workspaces_sweep_within(VrWorkspaces *workspaces, int64_t ms);
/* A sweep's last call, which frees it. */
void vr_workspaces_end_sweep(VrWorkspaces *workspaces);

/* --- workspaces_sweep.c */

typedef enum {
    VR_SWEEP_LOOKING,
    VR_SWEEP_ASKING, /* the operator */
    VR_SWEEP_MOVING, /* to the trash */
    VR_SWEEP_REMOVING,
} VrWorkspacesSweepPhase;

/* Unless it is @full, it only measures the disk, and goes further if that is short. It ends from the loop. */
VrWorkspacesSweep *vr_workspaces_sweep_new(VrWorkspaces *workspaces, bool full);
void vr_workspaces_sweep_free(VrWorkspacesSweep *sweep); /* accepts NULL */
VrWorkspacesSweepPhase vr_workspaces_sweep_phase(const VrWorkspacesSweep *sweep);
/* Whether it is moving the runner's workspace @name to the trash. */
bool vr_workspaces_sweep_takes(const VrWorkspacesSweep *sweep, const char *name);

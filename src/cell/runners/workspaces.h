/* workspaces.h: giving up the workspaces that jobs keep on a runner.
 *
 * A sweep looks at what the runner has, so nothing need be remembered while that is away. It removes what has
 * lost its job or team, what has long been unused, and, while the disk is short, what has been idle longest.
 * A workspace is first renamed, while no build may start, so that none ever finds half of one. */
#pragma once

#include "cell/core/core.h"
#include "runner.h"

#define VR_WORKSPACES_UNUSED_DAYS 30
#define VR_WORKSPACES_MAX_LIST_BYTES ((size_t)1 << 20)
/* From the @facts of vr_machine_list_workspaces(): the room beyond the reserve. Below 0, the disk is short.
 */
int64_t vr_workspaces_spare_kib(const json_t *facts);

/* These accept a NULL @node, as the node handle of a container has. */
#define VR_WORKSPACES_POLL_MS 10
/* Whether a build may start there, or take a workspace. If not, ask again in VR_WORKSPACES_POLL_MS. */
bool vr_workspaces_make_way(VrCellNode *node);
/* Whether a pipeline that had a workspace there could still be coming back for it. */
bool vr_workspaces_await_replay(const VrCellNode *node);
/* A build has taken the workspace at the absolute @path. */
void vr_workspaces_note_use(VrCellNode *node, const char *path);
/* A build has ended there, and may have filled the disk. */
void vr_workspaces_note_end(VrCellNode *node);

/* The name of the workspace that the absolute @path is or is in, or NULL. Caller frees. */
char *vr_workspaces_name_at(const VrCellNode *node, const char *path);
/* The absolute path of the workspace or store @name, and of what is @below it unless that is NULL. It is
 * noted as used. NULL if the runner has never been online, or a sweep is removing that just now. Caller
 * frees. */
char *vr_workspaces_use(VrCellNode *node, const char *name, const char *below);

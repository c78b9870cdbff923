/* listener.h: how the later folders hear of runners, and say what they still need there. */
#pragma once

#include "runner.h"

/* Any entry may be NULL. They are called at once, from inside whatever changed, and must not free the node.
 */
typedef struct {
    /* Something that is reported of it has changed, or it has left the feed. */
    void (*changed)(VrCellNode *node);
    /* Its "online" or its "message" has changed. */
    void (*state_changed)(VrCellNode *node);
    /* Its machine has passed a check, and builds may use it. */
    void (*online)(VrCellNode *node);
    /* Whatever uses its machine must be dropped now. It may have had none. */
    void (*offline)(VrCellNode *node);
    /* It is about to be freed, and "offline" has been told. */
    void (*removed)(VrCellNode *node);

    /* Whether the attempt @id still needs its files. What no listener needs is removed. */
    bool (*needs_attempt)(const VrCell *cell, const char *id);
    /* Whether a build that had a workspace on @node could still be coming back for it. */
    bool (*awaits_replay)(const VrCellNode *node);
    /* Adds the paths that builds hold, borrowed. Those that are not workspaces of @node are ignored. */
    void (*list_held_paths)(const VrCellNode *node, GPtrArray *paths);
    /* Adds the names of the workspaces that the unfinished builds of a team may come back for, borrowed. */
    void (*list_wanted_workspaces)(const VrCell *cell, const char *team_uid, GPtrArray *names);
} VrRunnerListener;

/* For a module's open. Borrows @listener for the cell's life. Listeners are told in the order that they came,
 * for the last time while the modules stop. */
void vr_runners_listen(VrCell *cell, const VrRunnerListener *listener);
/* Whether any listener "needs_attempt". */
bool vr_listeners_need_attempt(const VrCell *cell, const char *id);

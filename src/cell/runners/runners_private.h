#pragma once

#include "runners.h"

struct VrCellRunners {
    GHashTable *nodes;    /* VrCellNode, by name */
    GHashTable *retiring; /* VrCellNode that are gone from the feed, but still stopping builds */
    GHashTable *checks;   /* by id */
    GSList *listeners;    /* VrRunnerListener */
};

/* runner.c */
/* Takes @config, for the node of this @name, which it adds if need be. */
void vr_cell_node_configure(VrCell *cell, const char *name, const VrLauncher *launcher,
                            VrRunnerConfig *config);
/* Any node of this @name is no longer found, and is freed once it has had the chance to stop its builds. */
void vr_cell_node_retire(VrCell *cell, const char *name);
void vr_cell_node_free(void *node);

/* listener.c: each of these goes to every listener. The caller frees the arrays. */
typedef enum {
    VR_RUNNER_CHANGED,
    VR_RUNNER_STATE_CHANGED,
    VR_RUNNER_ONLINE,
    VR_RUNNER_OFFLINE,
    VR_RUNNER_REMOVED,
} VrRunnerEvent;
void vr_listeners_tell(VrCellNode *node, VrRunnerEvent event);
bool vr_listeners_await_replay(const VrCellNode *node);
GPtrArray *vr_listeners_held_paths(const VrCellNode *node);
GPtrArray *vr_listeners_wanted_workspaces(const VrCell *cell, const char *team_uid);

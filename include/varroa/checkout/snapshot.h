/* snapshot.h: a run's source as it is on the cell, ready to be sent to a node: its repositories at their
 * commits, or an upload. Nothing changes it, so several threads may use it at once. */
#pragma once

#include "varroa/base/json.h"

typedef struct VrSnapshot VrSnapshot;

VrSnapshot *vr_snapshot_ref(VrSnapshot *snapshot);
/* The last one removes files, so it blocks. Accepts NULL. */
void vr_snapshot_unref(VrSnapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrSnapshot, vr_snapshot_unref)

/* The same for snapshots that have much in common, and so should share a node's store. */
const char *vr_snapshot_family(const VrSnapshot *snapshot);
/* The paths of its files and links, made valid UTF-8; or null if they pass either limit. */
json_t *vr_snapshot_names(const VrSnapshot *snapshot, size_t most, size_t most_bytes);

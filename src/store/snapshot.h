/* snapshot.h: copies of the database at @path from before its upgrades. There is one for each format version,
 * so an upgrade that fails again and again pushes none out. */
#pragma once

#include "database.h"

#define VR_SNAPSHOTS_KEPT 3

char *vr_snapshot_path(const char *path, int version); /* caller frees */
/* The copy is whole and on disk on return. A failure leaves no file, and spoils no earlier copy. */
bool vr_snapshot_take(VrDatabase *database, const char *path, int version, GError **error);
/* Keeps the copy of version @taken, and the newest of the others below @latest. */
void vr_snapshots_prune(const char *path, int taken, int latest);

/* Copies @database, as it is at one moment, into the empty file @draft. */
bool vr_snapshot_copy(VrDatabase *database, const char *draft, GError **error);
/* Removes those of every version. */
bool vr_snapshots_remove(const char *directory, GError **error);
/* Whoever starts on the copy at @path then knows that it is as things were at the wall time @copied_at. */
bool vr_snapshot_mark_restored(const char *path, int64_t copied_at, GError **error);

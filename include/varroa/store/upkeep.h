/* upkeep.h: what an administrator does to a whole data directory. Each call blocks, and belongs to a process
 * that is no server. But for a restore, the server may be running.
 *
 * A backup is a gzipped tar that ends with a digest of the rest. "-" is standard output or input. */
#pragma once

#include "varroa/base/error.h"

/* A counter that is 1 in an upgrade's snapshot, and from a restore, until the operator has ended the runs
 * that were unfinished. The second is the wall time of that copy. */
#define VR_RESTORED_COUNTER "restored"
#define VR_COPIED_AT_COUNTER "copied-at"

/* @archive appears whole or not at all, and replaces nothing. */
bool vr_data_back_up(const char *directory, const char *archive, GError **error);
/* @directory must be absent or empty. No server starts on a part of the archive. */
bool vr_data_restore(const char *directory, const char *archive, GError **error);

/* Seals everything with a new key. If a server is running, that is left to its next start. */
bool vr_data_rotate_key(const char *directory, bool *is_done, GError **error);
bool vr_data_is_rotating_key(const char *directory);

/* Reads every page and opens every seal. Changes nothing. */
bool vr_data_verify_database(const char *directory, GError **error);
/* Every log, artifact and upload is as long as the database says. */
bool vr_data_verify_files(const char *directory, GError **error);

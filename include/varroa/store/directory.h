/* directory.h: who may use a data directory. A lock lasts until its descriptor is closed; -1 is failure. */
#pragma once

#include "varroa/base/error.h"

/* Makes @directory if need be, so that a power cut keeps it. */
bool vr_data_create(const char *directory, GError **error);

/* For the one process that may change the database. VR_ERROR_CONFLICT if another has it. */
int vr_data_claim(const char *directory, GError **error);
/* While this is held, the key stays and no log, artifact or upload is removed. Waits for a removal in hand.
 */
int vr_data_hold(const char *directory, GError **error);
/* The other side of that, which does not wait: VR_ERROR_CONFLICT during a backup. */
int vr_data_exclude_backups(const char *directory, GError **error);

/* Fails unless @directory has a database that this user can read. */
bool vr_data_check_present(const char *directory, GError **error);
/* Fails if @path is another user's, since new files beside it or in it would not be the server's. */
bool vr_data_check_owner(const char *path, GError **error);

/* migrate.h: lets a test play a later Varroa, with more migrations than this one has. */
#pragma once

#include "database.h"

extern const char *const vr_migrations[]; /* NULL-terminated */

VrDatabase *vr_database_prepare_with(const char *directory, const char *const *migrations, VrKey *key,
                                     GError **error);

/* keys.h: storage.key, and what is sealed with it.
 *
 * A rotation is pending while storage.key.next exists. One transaction seals everything with that key and
 * stores its mark, so after a crash the mark says which of the two files is the database's. */
#pragma once

#include "database.h"

#define VR_KEY_FILE "storage.key"
#define VR_NEXT_KEY_FILE "storage.key.next"
/* A sealed document, {"secret"}, from which comes whatever has to outlast a rotation. */
#define VR_INSTALLATION_KIND "installation"

/* For a first start: reads storage.key, or makes it. */
bool vr_keys_create(const char *directory, VrKey *key, GError **error);
/* Gives a new @database the mark of @key, and the installation's secret. */
bool vr_keys_install(VrDatabase *database, const VrKey *key, GError **error);
/* Reads whichever key is @database's. */
bool vr_keys_load(const char *directory, VrDatabase *database, VrKey *key, GError **error);
/* Fails if anything that is sealed does not open with @key. */
bool vr_keys_check_seals(VrDatabase *database, const VrKey *key, GError **error);

/* Carries out a pending rotation, if there is one. @database must be the process's only connection.
 * Afterwards @key is the database's, even on failure, and then the rotation is still pending. */
bool vr_keys_rotate(const char *directory, VrDatabase *database, VrKey *key, GError **error);

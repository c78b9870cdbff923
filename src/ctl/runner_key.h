/* runner_key.h: a new SSH key for a runner. Its private half goes into a Secret, and nowhere else. */
#pragma once

#include "session.h"

typedef struct VrRunnerKey VrRunnerKey;

/* Creates the Secret that @runner's credentialRef names. It never replaces one. */
VrRunnerKey *vr_runner_key_create(VrSession *session, const json_t *runner, const char *user, GError **error);
void vr_runner_key_free(VrRunnerKey *key); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrRunnerKey, vr_runner_key_free)

/* Prints the authorized_keys line, and where it goes. */
void vr_runner_key_print(const VrRunnerKey *key);
/* Deletes the Secret again, or says that it could not. */
void vr_runner_key_withdraw(const VrRunnerKey *key, VrSession *session);

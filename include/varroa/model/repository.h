/* repository.h: the git repositories and refs that a tenant may name. */
#pragma once

#include "varroa/base/error.h"

/* Accepts https://, http://, ssh://, git:// and user@host:path. Refuses whatever could name a file of this
 * machine, run a command or carry a password. Errors never quote @url. */
bool vr_check_repository_url(const char *url, GError **error);
/* A branch, a tag, a full ref name or a commit's id. */
bool vr_check_git_ref(const char *ref, GError **error);

/* status.h: the requests that show a build's state on a commit. No I/O. */
#pragma once

#include "varroa/base/json.h"

/* "github", "gitlab" or "gitea" for the hosts that everyone knows, else NULL. */
const char *vr_forge_guess(const char *repository_url);

/* @status is {"commit", "context", "state", "description", "url"?, "branch"?}, and its state is a run's
 * state, or its result. @forge_url may be NULL.
 *
 * Returns {"site", "api", "path", "body"}. The token must be one for the site, and goes to the API's URL. */
json_t *vr_forge_status_request(const char *forge, const char *forge_url, const char *repository_url,
                                const json_t *status, GError **error);
/* The Authorization header for a @login with a "password". Free it with vr_secret_free(). */
char *vr_forge_authorization(const char *forge, const json_t *login);

/* False unless the forge has the status now. Trying again is of no use after VR_ERROR_INVALID. */
bool vr_forge_check_answer(const char *forge, unsigned http_status, const char *body, GError **error);

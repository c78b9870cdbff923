/* libraries.h: getting shared libraries' Groovy, for lint. */
#pragma once

#include "session.h"

/* {"vars", "src"}, as model/library.h describes them. The caller owns it. */
json_t *vr_library_read(const char *directory, GError **error);

/* Adds to @libraries, by name, those of the session's team that a Jenkinsfile gets: first those that are
 * @asked for, as vr_jenkinsfile_libraries() gives them, and then the implicit ones. One that is there already
 * stays. */
bool vr_libraries_fetch(VrSession *session, const json_t *asked, json_t *libraries, GError **error);

/* Those that the session's team has or is offered, as {name: whether it is implicit}. Caller owns. */
json_t *vr_libraries_list(VrSession *session, GError **error);
/* All that it is offered, as the API lists it. Caller owns. */
json_t *vr_offered_fetch(VrSession *session, GError **error);

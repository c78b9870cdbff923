/* libraries.h: getting shared libraries' Groovy, for lint. */
#pragma once

#include "session.h"

/* {"vars", "src"}, as model/library.h describes them. The caller owns it. */
json_t *vr_library_read(const char *directory, GError **error);

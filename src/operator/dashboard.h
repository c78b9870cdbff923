/* dashboard.h: the files of web/, which are built in. They hold no data, so they need no sign-in. */
#pragma once

#include "varroa/base/request.h"

/* False, and @request is left alone, if it is not for the dashboard. */
bool vr_dashboard_serve(VrRequest *request);

/* By the end of its name, or "application/octet-stream". */
const char *vr_media_type_of(const char *path);

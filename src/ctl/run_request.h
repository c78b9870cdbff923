/* run_request.h: from the flags of "varroactl run" to its request. */
#pragma once

#include "session.h"

/* Asks no server. */
json_t *vr_run_request_from_flags(const VrArgs *args, GError **error);
/* Sends the working tree that --dir names, if it is given, and adds it to @request, which has its tenant. */
bool vr_run_request_add_tree(VrSession *session, json_t *request, GError **error);

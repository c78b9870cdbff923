/* nested.h: a link into a container that a build has started on its node, through the docker command there.
 */
#pragma once

#include "varroa/base/json.h"
#include "varroa/node/link.h"

/* Borrows @outer. The link is up for as long as that is, and its driver frees it. Of @environment, only
 * what tells where the command and its engine are is used, since that goes in argv. */
VrLink *vr_nested_link_new(VrLink *outer, const char *container_id, const json_t *environment);

/* readiness.h: waiting, before a build begins, until the containers beside it can answer. */
#pragma once

#include "varroa/node/cloud.h"

typedef struct VrReadiness VrReadiness;

/* Waits for each entry of the @grant's readiness in turn. Ports are looked for through @files, or else
 * through @node. It borrows all of these. It ends with the handlers' "ready", which gets @files, or with
 * their "failed". */
VrReadiness *vr_readiness_new(VrLoop *loop, const VrCloudDriver *driver, const VrContainerGrant *grant,
                              VrLink *node, VrLink *files, const VrContainerHandlers *handlers, void *data);
void vr_readiness_free(VrReadiness *readiness); /* accepts NULL */

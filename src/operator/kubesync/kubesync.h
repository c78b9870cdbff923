/* kubesync.h: objects that live in Kubernetes, of which the registry is then a cache.
 *
 * The cluster has the last word on what an object says, and the operator on its status. So a user's write
 * goes to the cluster first, and reaches the registry as any other change there does; what the operator
 * writes is committed here first, and sent until it lands. Nothing else in the operator waits for the
 * cluster.
 *
 * With objects in SQLite, op->kubesync is NULL, and all of these but vr_kubesync_write() do nothing. */
#pragma once

#include "operator/core/call.h"
#include "operator/core/registry.h"

/* Decides where objects live. For a cluster, it runs the loop until it has the Lease and has read them all,
 * or finds that it must make do with the cache. Call it with the registry loaded, and nothing else on the
 * loop. */
bool vr_kubesync_open(VrOperator *op, const VrOperatorSetup *setup, GError **error);
/* Brings the registry up to what was read, once the rest of the operator is loaded. */
void vr_kubesync_catch_up(VrOperator *op);
void vr_kubesync_close(VrOperator *op);
void vr_kubesync_tick(VrOperator *op);
/* For each committed change. */
void vr_kubesync_follow(VrOperator *op, const VrChange *change);

/* Takes the staged changes out of the registry and to the cluster, then finishes @call as vr_finish_write()
 * does. */
void vr_kubesync_write(VrCall *call, unsigned status, const VrKind *kind, const json_t *reply);

/* Whether it is a Secret or ConfigMap that only shares a namespace with Varroa, and is not for it to remove.
 */
bool vr_kubesync_is_foreign(const VrOperator *op, const VrKind *kind, const json_t *object);
/* Appends what keeps the operator out of @team's namespaces. */
void vr_kubesync_warn_team(const VrOperator *op, const json_t *team, json_t *warnings);
/* A name for the installation that outlasts the cache, or NULL. */
const char *vr_kubesync_installation(const VrOperator *op);

#pragma once

#include "core.h"
#include "shares.h"

struct VrOperatorCore {
    /* reconciler.c, backend.c */
    const VrReconciler *const *reconcilers;
    VrTimer *tick;
    const VrObjectBackend *backend; /* NULL for the store */

    /* call.c, shares.c, audit.c */
    GHashTable *parked_calls;
    VrShares *shares;
    VrCallerCheck caller_is_valid;
    VrAuditListener on_audit;

    /* registry.c */
    GHashTable *objects; /* a GTree for each kind */
    VrClaims *claims;
    GPtrArray *staged;
    int64_t revision;
    GQueue history;

    /* watch.c */
    GList *watchers;
    GHashTable *history_from; /* by team name: the revision before which its namespaces were another team's */
};

/* reconciler.c */
void vr_reconcilers_tell_changed(VrOperator *op, VrChange *const *changes, size_t count);
void vr_reconcilers_tell_committed(VrOperator *op, const VrChange *change);
bool vr_reconcilers_hold_reply(VrCall *call, unsigned status, const VrKind *kind, const json_t *reply);

/* registry.c */
void vr_registry_close(VrOperator *op);

/* watch.c */
void vr_watchers_notify(VrOperator *op, const VrChange *change);
/* Sends a bookmark to the watchers that asked for them, which also keeps proxies from hanging up. */
void vr_watchers_tick(VrOperator *op);

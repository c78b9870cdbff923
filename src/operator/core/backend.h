/* backend.h: where objects live: in the store, or in Kubernetes, of which the registry is then a cache. */
#pragma once

#include "call.h"

/* Only write is required. */
typedef struct {
    /* Makes what @call has staged last, and then answers it with vr_reply_written(). Otherwise it rolls back,
     * and fails the call or has its handler run again. */
    void (*write)(VrCall *call, unsigned status, const VrKind *kind, const json_t *reply);
    bool (*is_foreign)(const VrOperator *op, const VrKind *kind, const json_t *object);
    void (*warn_team)(const VrOperator *op, const json_t *team, json_t *warnings);
    const char *(*installation)(const VrOperator *op);
} VrObjectBackend;

/* In place of the store, or with NULL the store again. */
void vr_backend_use(VrOperator *op, const VrObjectBackend *backend);

void vr_backend_write(VrCall *call, unsigned status, const VrKind *kind, const json_t *reply);
/* Whether it is a Secret or ConfigMap that only shares a namespace with Varroa, and is not for it to remove.
 */
bool vr_backend_is_foreign(const VrOperator *op, const VrKind *kind, const json_t *object);
/* Appends what keeps the operator out of @team's namespaces. */
void vr_backend_warn_team(const VrOperator *op, const json_t *team, json_t *warnings);
/* A name for the installation that outlasts restarts. Caller frees. */
char *vr_backend_installation(const VrOperator *op);

#include "backend.h"

#include "audit.h"
#include "core_private.h"

static void write_to_store(VrCall *call, unsigned status, const VrKind *kind, const json_t *reply)
{
    vr_audit_staged(call);
    vr_registry_commit(call->op);
    vr_reply_written(call, status, kind, reply);
}

static const VrObjectBackend *backend_of(const VrOperator *op)
{
    static const VrObjectBackend store = {.write = write_to_store};
    return op->core->backend ?: &store;
}

void vr_backend_use(VrOperator *op, const VrObjectBackend *backend)
{
    op->core->backend = backend;
}

void vr_backend_write(VrCall *call, unsigned status, const VrKind *kind, const json_t *reply)
{
    backend_of(call->op)->write(call, status, kind, reply);
}

bool vr_backend_is_foreign(const VrOperator *op, const VrKind *kind, const json_t *object)
{
    return backend_of(op)->is_foreign && backend_of(op)->is_foreign(op, kind, object);
}

void vr_backend_warn_team(const VrOperator *op, const json_t *team, json_t *warnings)
{
    if (backend_of(op)->warn_team)
        backend_of(op)->warn_team(op, team, warnings);
}

char *vr_backend_installation(const VrOperator *op)
{
    const char *given = backend_of(op)->installation ? backend_of(op)->installation(op) : NULL;
    return given ? g_strdup(given) : vr_store_derive(op->store, "installation");
}

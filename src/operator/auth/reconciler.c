#include "auth_private.h"

static void open_auth(VrOperator *op)
{
    op->auth = g_new(VrAuth, 1);
    *op->auth = (VrAuth){.tokens = json_object(), .sessions = json_object()};
    vr_calls_check_callers_with(op, vr_principal_is_valid);
}

/* So that a team or a cell that is made again under its name inherits no token. */
static void follow_changes(VrOperator *op, VrChange *const *changes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const VrChange *change = changes[i];
        if (change->kind == &vr_kind_team && !change->after)
            vr_tokens_revoke_for(op, "tenant", vr_object_name(change->before));
        else if (change->kind == &vr_kind_cell && !change->after)
            vr_tokens_revoke_for(op, "cell", vr_object_name(change->before));
    }
}

static void tick(VrOperator *op)
{
    vr_sessions_tick(op);
    vr_tokens_tick(op);
    vr_given_tokens_tick(op);
}

static void close_auth(VrOperator *op)
{
    json_decref(op->auth->tokens);
    json_decref(op->auth->sessions);
    json_decref(op->auth->suspension);
    g_free(op->auth->reset_path);
    g_free(op->auth->token_fault);
    g_free(op->auth);
}

const VrReconciler vr_auth_reconciler = {
    .open = open_auth,
    .changed = follow_changes,
    .tick = tick,
    .close = close_auth,
};

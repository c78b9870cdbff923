#include "auth_private.h"

static void open_auth(VrOperator *op)
{
    op->auth = g_new(VrAuth, 1);
    *op->auth = (VrAuth){.tokens = json_object(),
                         .sessions = json_object(),
                         .users = vr_users_new(),
                         .guessing = vr_guessing_new(),
                         .spent_states = json_object(),
                         .devices = vr_devices_new()};
    vr_calls_check_callers_with(op, vr_principal_is_valid);
}

/* So that a team or a cell that is made again under its name inherits no token. */
static void follow_changes(VrOperator *op, VrChange *const *changes, size_t count)
{
    bool members_differ = false;
    for (size_t i = 0; i < count; i++) {
        const VrChange *change = changes[i];
        members_differ |=
            change->kind == &vr_kind_team && !vr_json_same(vr_json_at(change->before, "spec.members"),
                                                           vr_json_at(change->after, "spec.members"));
        if (change->kind == &vr_kind_team && !change->after)
            vr_tokens_revoke_for(op, "tenant", vr_object_name(change->before));
        else if (change->kind == &vr_kind_cell && !change->after)
            vr_tokens_revoke_for(op, "cell", vr_object_name(change->before));
    }
    if (members_differ)
        vr_memberships_changed(op);
}

static void tick(VrOperator *op)
{
    vr_sessions_tick(op);
    vr_tokens_tick(op);
    vr_given_tokens_tick(op);
    vr_redirects_tick(op);
    vr_devices_tick(op);
}

static void close_auth(VrOperator *op)
{
    json_decref(op->auth->tokens);
    json_decref(op->auth->sessions);
    json_decref(op->auth->suspension);
    json_decref(op->auth->admins);
    json_decref(op->auth->spent_states);
    g_hash_table_unref(op->auth->devices);
    g_hash_table_unref(op->auth->users);
    g_clear_pointer(&op->auth->taken_names, g_hash_table_unref);
    vr_guessing_unref(op->auth->guessing);
    g_free(op->auth->reset_path);
    g_free(op->auth->token_fault);
    g_free(op->auth);
}

const VrReconciler vr_auth_reconciler = {
    .open = open_auth,
    .changed = follow_changes,
    .tick = tick,
    .stop = vr_providers_stop,
    .close = close_auth,
};

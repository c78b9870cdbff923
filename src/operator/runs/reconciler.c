#include "runs_private.h"

VrRun *vr_run_find(const VrOperator *op, const char *id)
{
    return g_hash_table_lookup(op->runs->by_id, id);
}

VrRun *vr_run_with_attempt(const VrOperator *op, const char *id)
{
    return g_hash_table_lookup(op->runs->by_attempt, id);
}

const GQueue *vr_runs_ending(const VrOperator *op)
{
    return &op->runs->ending;
}

void vr_runs_add_kind(VrOperator *op, const VrRunKind *kind)
{
    g_ptr_array_add(op->runs->kinds, (void *)kind);
}

void vr_runs_observe(VrOperator *op, const VrRunObserver *observer)
{
    g_ptr_array_add(op->runs->observers, (void *)observer);
}

void vr_run_touch(const VrRun *run)
{
    vr_runs_notify(run->op, changed, run);
}

static void on_tenant_added(VrOperator *op, VrTenant *tenant)
{
    tenant->runs = g_new0(VrTenantRuns, 1);
}

static void on_tenant_leaving(VrOperator *op, VrTenant *tenant)
{
    vr_runs_end_for_tenant(op, tenant, "its team was deleted");
    vr_caches_forget(op, tenant->uid, NULL);
}

static void on_tenant_freed(VrTenant *tenant)
{
    g_clear_pointer(&tenant->runs->order, g_tree_unref);
    g_free(tenant->runs);
}

static void open_runs(VrOperator *op)
{
    static const VrFleetListener listener = {
        .tenant_added = on_tenant_added,
        .tenant_leaving = on_tenant_leaving,
        .tenant_freed = on_tenant_freed,
        .node_lost = vr_runs_interrupt_on_node,
        .cell_lost = vr_runs_interrupt_on_cell,
        .cell_connecting = vr_runs_hand_over,
    };
    op->runs = g_new(VrRuns, 1);
    *op->runs = (VrRuns){.by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_run_free),
                         .by_key = g_hash_table_new(g_str_hash, g_str_equal),
                         .by_attempt = g_hash_table_new(g_str_hash, g_str_equal),
                         .uploads = vr_uploads_new(),
                         .kinds = g_ptr_array_new(),
                         .observers = g_ptr_array_new(),
                         .storage = vr_storage_new(op)};
    vr_fleet_listen(op, &listener);
}

static void follow_changes(VrOperator *op, VrChange *const *changes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const VrChange *change = changes[i];
        if (change->kind == &vr_kind_team && change->before && change->after &&
            vr_change_touches(change, (const char *[]){"spec.pipelines.retention", NULL}))
            vr_retention_reconsider(op, vr_object_uid(change->after));
    }
}

static void close_runs(VrOperator *op)
{
    g_hash_table_unref(op->runs->by_id);
    g_hash_table_unref(op->runs->by_key);
    g_hash_table_unref(op->runs->by_attempt);
    g_queue_clear(&op->runs->ending);
    g_hash_table_unref(op->runs->uploads);
    vr_storage_free(op->runs->storage);
    g_ptr_array_unref(op->runs->kinds);
    g_ptr_array_unref(op->runs->observers);
    g_free(op->runs);
}

const VrReconciler vr_runs_reconciler = {
    .open = open_runs,
    .changed = follow_changes,
    .settle = vr_runs_schedule_changed,
    .stop = vr_storage_stop,
    .close = close_runs,
};

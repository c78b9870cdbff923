#include "fleet_private.h"
#include "operator/auth/auth.h"
#include "varroa/base/text.h"

static void on_probe_left(void *data)
{
    VrOperator *op = data;
    vr_timer_start(op->fleet->probe_absence, 3 * op->limits.heartbeat_ms);
}

/* With nobody looking, no runner may go on being shown as connected. */
static void on_probe_absence(void *data)
{
    VrOperator *op = data;
    if (vr_feed_source_has_subscribers(op->fleet->probe_feed))
        return;
    vr_fleet_take_probe_report(op, NULL, NULL,
                               "no probe is running; start one with: varroa serve --role probe");
    vr_registry_commit(op);
}

static void open_fleet(VrOperator *op)
{
    VrFleet *fleet = op->fleet = g_new(VrFleet, 1);
    *fleet = (VrFleet){.tenants = g_hash_table_new(g_str_hash, g_str_equal),
                       .nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_fleet_node_free),
                       .clouds = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_cloud_free),
                       .cells = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_cell_state_free),
                       .queries = g_hash_table_new(g_str_hash, g_str_equal),
                       .listeners = g_ptr_array_new(),
                       .engines = g_ptr_array_new(),
                       .door_feed = vr_feed_source_new(NULL, NULL),
                       .probe_feed = vr_feed_source_new(on_probe_left, op),
                       .probe_absence = vr_timer_new(op->loop, on_probe_absence, op),
                       .resolver = vr_resolver_new(op)};
    vr_fleet_add_engine(op, &vr_embedded_engine);
    vr_feed_source_set(fleet->door_feed, "config", "",
                       json_pack("{sI}", "heartbeatMs", (json_int_t)op->limits.heartbeat_ms));
    vr_tokens_on_logins_exposed(op, vr_cells_change_logins);
}

void vr_fleet_load(VrOperator *op)
{
    op->fleet->login_epoch = vr_store_counter(op->store, "login-epoch");
    vr_loopback_load(op);
    g_autoptr(GPtrArray) teams = vr_registry_list(op, &vr_kind_team);
    for (guint i = 0; i < teams->len; i++)
        vr_fleet_add_tenant(op, teams->pdata[i]);
    vr_placement_sync(op);
    vr_fleet_sync_runners(op, NULL);
    vr_egress_reconcile(op);
    vr_clouds_sync(op);
    on_probe_left(op);
}

VrFeedSource *vr_fleet_door_feed(const VrOperator *op)
{
    return op->fleet->door_feed;
}

VrFeedSource *vr_fleet_probe_feed(const VrOperator *op)
{
    return op->fleet->probe_feed;
}

static void resume(VrOperator *op)
{
    vr_fleet_sync_runners(op, NULL);
    vr_clouds_sync(op);
}

static void tick(VrOperator *op)
{
    vr_health_tick(op);
    vr_fleet_expire_runner_tokens(op);
    vr_feed_source_tick(op->fleet->door_feed);
    vr_feed_source_tick(op->fleet->probe_feed);
    const VrCellState *cell;
    vr_table_foreach (op->fleet->cells, cell)
        vr_feed_source_tick(cell->feed);
}

static void close_fleet(VrOperator *op)
{
    VrFleet *fleet = op->fleet;
    VrTenant *tenant;
    vr_table_foreach (fleet->tenants, tenant)
        vr_tenant_free(op, tenant);
    vr_resolver_free(fleet->resolver);
    GHashTable *tables[] = {fleet->tenants, fleet->clouds, fleet->nodes, fleet->queries, fleet->cells};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_ptr_array_unref(fleet->listeners);
    g_ptr_array_unref(fleet->engines);
    vr_feed_source_free(fleet->door_feed);
    vr_feed_source_free(fleet->probe_feed);
    vr_timer_free(fleet->probe_absence);
    g_free(fleet);
}

const VrReconciler vr_fleet_reconciler = {
    .open = open_fleet,
    .changed = vr_fleet_follow_changes,
    .resume = resume,
    .tick = tick,
    .close = close_fleet,
};

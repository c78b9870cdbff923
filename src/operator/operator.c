#include "operator/api/events.h"
#include "operator/api/handlers.h"
#include "operator/api/previews.h"
#include "operator/auth/given_tokens.h"
#include "operator/auth/sessions.h"
#include "operator/auth/suspension.h"
#include "operator/auth/tokens.h"
#include "operator/core/shares.h"
#include "operator/core/watch.h"
#include "operator/core/writes.h"
#include "operator/fleet/cells.h"
#include "operator/fleet/health.h"
#include "operator/fleet/loopback.h"
#include "operator/gitlab/gitlab.h"
#include "operator/jenkins/controllers.h"
#include "operator/jobs/script_checks.h"
#include "operator/jobs/triggers.h"
#include "operator/kubesync/kubesync.h"
#include "operator/runs/runs.h"
#include "operator/runs/storage.h"
#include "operator/runs/uploads.h"
#include "operator/stats/statistics.h"
#include "operator/stats/usage.h"
#include "reconcile.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"

#define TICK_MS (10 * VR_SECOND)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrOperator, vr_operator_free)

static void tick(void *data)
{
    VrOperator *op = data;
    vr_sessions_tick(op);
    vr_tokens_tick(op);
    vr_given_tokens_tick(op);
    vr_health_tick(op);
    vr_fleet_tick(op);
    vr_registry_commit(op);
    vr_kubesync_tick(op);
    vr_watchers_tick(op);
    vr_events_tick(op);
    vr_usage_tick(op);
    vr_feed_source_tick(op->door_feed);
    vr_feed_source_tick(op->probe_feed);
    vr_feed_source_tick(op->webhook_feed);
    const VrCellState *cell;
    vr_table_foreach (op->cells, cell)
        vr_feed_source_tick(cell->feed);
    vr_timer_start(op->tick, TICK_MS);
}

static void on_probe_left(void *data)
{
    VrOperator *op = data;
    vr_timer_start(op->probe_absence, 3 * op->limits.heartbeat_ms);
}

/* With nobody looking, no runner may go on being shown as connected. */
static void on_probe_absence(void *data)
{
    VrOperator *op = data;
    if (vr_feed_source_has_subscribers(op->probe_feed))
        return;
    vr_fleet_take_probe_report(op, NULL, NULL,
                               "no probe is running; start one with: varroa serve --role probe");
    vr_registry_commit(op);
}

static bool load(VrOperator *op, const VrOperatorSetup *setup, GError **error)
{
    const char *directory = setup->data_directory;
    op->store = vr_store_open(directory, op->loop, error);
    if (!op->store || !vr_registry_load(op, error) || !vr_kubesync_open(op, setup, error) ||
        !vr_tokens_load(op, directory, error) || !vr_sessions_load(op, error) ||
        !vr_suspension_open(op, directory, error) || !vr_statistics_load(op, error))
        return false;
    op->login_epoch = vr_store_counter(op->store, "login-epoch");
    vr_loopback_load(op);
    bool is_new = op->revision == 0;
    vr_reconcile_everything(op);
    if (!vr_gitlab_open(op, error) || !vr_jobs_load(op, error) || !vr_deliveries_load(op, error) ||
        !vr_uploads_load(op, error) || !vr_statuses_open(op, error))
        return false;
    vr_registry_commit(op);
    if (!vr_runs_load(op, error) || !vr_storage_start(op, error))
        return false;
    vr_kubesync_catch_up(op);
    g_autoptr(GPtrArray) cells = vr_registry_list(op, &vr_kind_cell);
    if (is_new && cells->len == 0 && (setup->has_cell || !setup->token_directory))
        vr_stage_cell(op, VR_DEFAULT_CELL);
    if (!vr_given_tokens_sync(op, error) || !vr_tokens_ensure_admin(op, directory, error))
        return false;
    VrTenant *tenant;
    VrJob *job;
    vr_table_foreach (op->tenants, tenant) {
        vr_definitions_sync(op, tenant);
        vr_table_foreach (tenant->jobs, job)
            vr_schedules_sync(op, job);
    }
    vr_registry_commit(op);
    return true;
}

VrOperator *vr_operator_new(VrLoop *loop, VrHttpServer *server, const VrOperatorSetup *setup, GError **error)
{
    g_autoptr(VrOperator) op = g_new(VrOperator, 1);
    *op = (VrOperator){.loop = loop,
                       .token_directory = g_strdup(setup->token_directory),
                       .door_url = g_strdup(setup->door_url),
                       .public_url = g_strdup(setup->public_url),
                       .link_url = g_strdup(setup->link_url),
                       .alarm = vr_timer_new(loop, vr_schedules_fire, op),
                       .fingerprint = g_strdup(setup->fingerprint),
                       .key_pin = g_strdup(setup->key_pin),
                       .has_door = setup->has_door,
                       .destinations = json_deep_copy(setup->destinations),
                       .smtp = json_deep_copy(setup->smtp),
                       .limits = setup->limits,
                       .tick = vr_timer_new(loop, tick, op),
                       .parked_calls = g_hash_table_new(NULL, NULL),
                       .shares = vr_shares_new(loop, vr_http_server_capacity(server) / 4),
                       .tokens = json_object(),
                       .sessions = json_object(),
                       .cells = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_cell_state_free),
                       .door_feed = vr_feed_source_new(NULL, NULL),
                       .probe_feed = vr_feed_source_new(on_probe_left, op),
                       .probe_absence = vr_timer_new(loop, on_probe_absence, op),
                       .webhook_feed = vr_feed_source_new(NULL, NULL),
                       .runs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_run_free),
                       .keyed_runs = g_hash_table_new(g_str_hash, g_str_equal),
                       .attempts = g_hash_table_new(g_str_hash, g_str_equal),
                       .statistics = json_object(),
                       .uploads = json_object()};
    op->storage = vr_storage_new(op);
    op->events = vr_events_new(op);
    vr_fleet_open(op);
    vr_controllers_open(op);
    vr_feed_source_set(op->door_feed, "config", "",
                       json_pack("{sI}", "heartbeatMs", (json_int_t)op->limits.heartbeat_ms));
    if (!load(op, setup, error))
        return NULL;

    vr_timer_start(op->tick, TICK_MS);
    on_probe_left(op);
    vr_http_server_mount(server, "/", loop, vr_operator_handle, op);
    vr_http_server_mount(server, "/metrics", loop, vr_operator_serve_metrics, op);
    vr_http_server_mount(server, VR_PREVIEWS_PATH, loop, vr_operator_serve_preview, op);
    return g_steal_pointer(&op);
}

void vr_operator_free(VrOperator *op)
{
    if (!op)
        return;
    vr_shares_stop(op->shares);
    vr_calls_review(op, true);
    vr_controllers_close(op);
    vr_storage_stop(op);
    vr_store_close(op->store);
    vr_statuses_close(op);
    vr_schedules_close(op);
    vr_script_checks_close(op);
    vr_gitlab_close(op);
    vr_kubesync_close(op);
    g_hash_table_unref(op->runs);
    g_hash_table_unref(op->keyed_runs);
    g_hash_table_unref(op->attempts);
    g_hash_table_unref(op->cells);
    g_hash_table_unref(op->parked_calls);
    vr_shares_free(op->shares);
    vr_fleet_close(op);
    vr_registry_close(op);
    vr_feed_source_free(op->door_feed);
    vr_feed_source_free(op->probe_feed);
    vr_feed_source_free(op->webhook_feed);
    vr_timer_free(op->tick);
    vr_timer_free(op->probe_absence);
    vr_events_free(op->events);
    json_decref(op->tokens);
    json_decref(op->sessions);
    json_decref(op->suspension);
    json_decref(op->statistics);
    json_decref(op->uploads);
    vr_storage_free(op->storage);
    json_decref(op->destinations);
    json_decref(op->smtp);
    g_queue_clear(&op->ending);
    g_free(op->door_url);
    g_free(op->reset_path);
    g_free(op->token_directory);
    g_free(op->token_fault);
    g_free(op->public_url);
    g_free(op->link_url);
    g_free(op->fingerprint);
    g_free(op->key_pin);
    g_free(op);
}

bool vr_operator_is_ready(VrOperator *op)
{
    return !vr_store_is_stalled(op->store);
}

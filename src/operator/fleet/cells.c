#include "cells.h"

#include "clouds.h"
#include "fleet_private.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"

#define ABSENT_HEARTBEATS 8
#define SILENT_HEARTBEATS 3
#define POLLS_PER_HEARTBEAT 3
#define MAX_OUSTED 64

char *vr_cell_login(const VrOperator *op, const char *cell, const char *role)
{
    g_autofree char *purpose =
        g_strdup_printf("login %s %s %" G_GINT64_FORMAT, cell, role, op->fleet->login_epoch);
    g_autofree char *password = vr_store_derive_credential(op->store, purpose);
    return g_strconcat(role, ":", password, NULL);
}

static void publish_config(const VrCellState *state)
{
    static const char *const roles[] = {"door", "probe"};
    json_t *logins = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        g_autofree char *login = vr_cell_login(state->op, state->name, roles[i]);
        g_autofree char *digest = vr_sha256_hex(login);
        vr_json_put_str(logins, roles[i], digest);
    }
    g_autofree char *installation = vr_backend_installation(state->op);
    vr_feed_source_set(state->feed, "config", "",
                       json_pack("{ss# sI sI so so}", "installation", installation, 16, "heartbeatMs",
                                 (json_int_t)state->op->limits.heartbeat_ms, "maxLogBytes",
                                 (json_int_t)state->op->limits.max_log_bytes, "destinations",
                                 json_deep_copy(state->op->destinations), "logins", logins));
}

static void review(void *data)
{
    const VrCellState *state = data;
    vr_placement_sync(state->op);
    vr_clouds_sync(state->op);
    vr_registry_commit(state->op);
    vr_reconcilers_settle(state->op);
}

static void on_absence(void *data)
{
    const VrCellState *state = data;
    /* While the store is stalled, the operator is the one refusing to listen. */
    if (vr_store_stall(state->op->store))
        vr_timer_start(state->absence, ABSENT_HEARTBEATS * state->op->limits.heartbeat_ms);
    else if (vr_cell_is_connected(state))
        vr_feed_source_drop_subscribers(state->feed);
    else if (state->engine->has_process)
        vr_fleet_tell_cell_lost(state->op, state->name, "its cell stopped, and did not come back");
}

void vr_cell_heard(VrCellState *state)
{
    vr_timer_start(state->absence, SILENT_HEARTBEATS * state->op->limits.heartbeat_ms);
}

/* This can fire in the middle of a commit, so the Cell's status waits for a turn of its own. */
static void on_left(void *data)
{
    VrCellState *state = data;
    vr_fleet_lose_cell(state->op, state->name);
    vr_clouds_lose_cell(state->op, state->name);
    vr_timer_start(state->absence, ABSENT_HEARTBEATS * state->op->limits.heartbeat_ms);
    vr_timer_start(state->review, 0);
}

VrCellState *vr_cell_state(VrOperator *op, const char *name)
{
    VrCellState *state = g_hash_table_lookup(op->fleet->cells, name);
    if (state)
        return state;
    state = g_new(VrCellState, 1);
    *state = (VrCellState){.op = op,
                           .name = g_strdup(name),
                           .engine = &vr_embedded_engine,
                           .feed = vr_feed_source_new(on_left, state),
                           .ousted = json_array(),
                           .review = vr_timer_new(op->loop, review, state),
                           .absence = vr_timer_new(op->loop, on_absence, state)};
    g_hash_table_insert(op->fleet->cells, state->name, state);
    publish_config(state);
    vr_timer_start(state->absence, ABSENT_HEARTBEATS * op->limits.heartbeat_ms);
    return state;
}

void vr_cell_state_free(void *data)
{
    VrCellState *state = data;
    vr_feed_source_free(state->feed);
    vr_timer_free(state->review);
    vr_timer_free(state->absence);
    json_decref(state->hello);
    json_decref(state->ousted);
    g_free(state->name);
    g_free(state);
}

/* A process may have begun to serve the name before the Cell was created. */
void vr_cell_set_engine(VrCellState *state, const VrCellEngine *engine)
{
    state->engine = engine;
    if (engine->has_process)
        return;
    vr_feed_source_drop_subscribers(state->feed);
    g_clear_pointer(&state->hello, json_decref);
}

bool vr_cell_is_connected(const VrCellState *state)
{
    return vr_feed_source_has_subscribers(state->feed);
}

bool vr_cell_is_served_by(const VrCellState *state, const char *instance)
{
    return instance && vr_str_equal(instance, vr_json_str(state->hello, "instance"));
}

bool vr_cell_connect(VrCellState *state, VrCall *call, json_t *hello, GError **error)
{
    const char *instance = vr_json_text(hello, "instance");
    if (!state->engine->has_process)
        return vr_fail(error, VR_ERROR_CONFLICT,
                       "%s is %s, which no process of Varroa's serves; stop this one, or give it an "
                       "embedded Cell",
                       state->name, state->engine->title);
    /* The newest process wins, and the one that it replaced may not take the cell back from it. */
    if (vr_cell_is_connected(state) && !vr_cell_is_served_by(state, instance)) {
        if (vr_json_contains(state->ousted, instance))
            return vr_fail(error, VR_ERROR_CONFLICT,
                           "a newer process serves the cell %s; stop this one, or give it a Cell of its own",
                           state->name);
        vr_log("operator", "a new process has taken over the cell %s", state->name);
        json_array_append(state->ousted, json_object_get(state->hello, "instance"));
        if (json_array_size(state->ousted) > MAX_OUSTED)
            json_array_remove(state->ousted, 0);
    }
    vr_feed_source_drop_subscribers(state->feed);
    vr_fleet_tell_cell_connecting(state->op, state->name, instance);
    json_decref(state->hello);
    state->hello = json_incref(hello);
    vr_cell_heard(state);
    vr_feed_source_subscribe(state->feed, call, hello);
    review(state);
    return true;
}

int64_t vr_cells_poll_ms(const VrOperator *op)
{
    return op->limits.heartbeat_ms / POLLS_PER_HEARTBEAT;
}

static json_t *entry_for(const VrOperator *op, const json_t *cell, const char *role)
{
    if (!cell)
        return NULL;
    json_t *entry = vr_cell_engine(op, cell)->entry(op, cell, role);
    vr_json_put(entry, "ready",
                json_boolean(vr_str_equal(vr_json_str(vr_object_ready(cell), "status"), "True")));
    return entry;
}

void vr_cell_publish(VrOperator *op, const char *name, const json_t *object)
{
    if (!object)
        vr_cell_set_engine(vr_cell_state(op, name), &vr_embedded_engine);
    vr_feed_source_set(op->fleet->door_feed, "cell/", name, entry_for(op, object, "door"));
    vr_feed_source_set(op->fleet->probe_feed, "cell/", name, entry_for(op, object, "probe"));
}

void vr_cells_publish_config(const VrOperator *op)
{
    const VrCellState *state;
    vr_table_foreach (op->fleet->cells, state)
        publish_config(state);
}

void vr_cells_change_logins(VrOperator *op)
{
    vr_store_set_counter(op->store, "login-epoch", ++op->fleet->login_epoch);
    vr_cells_publish_config(op);
    vr_placement_sync(op);
    vr_registry_commit(op);
}

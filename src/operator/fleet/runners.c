/* From each Runner come its status, its entry in its cell's feed, its route in the door's feed, and what the
 * scheduler sees of it. */

#include "cells.h"
#include "clouds.h"
#include "fleet_private.h"
#include "operator/auth/auth.h"
#include "resolver.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/fence.h"
#include "varroa/model/names.h"
#include "varroa/model/protection.h"
#include "varroa/model/runner.h"
#include "varroa/model/secret.h"
#include "varroa/protocol/runner_config.h"
#include "varroa/protocol/secret_json.h"

VrFleetNode *vr_fleet_node(const VrOperator *op, const char *name)
{
    return g_hash_table_lookup(op->fleet->nodes, name);
}

GHashTable *vr_fleet_nodes(const VrOperator *op)
{
    return op->fleet->nodes;
}

void vr_fleet_mint_token(json_t *status, int64_t grace_ms)
{
    g_autofree char *hash = vr_sha256_hex(vr_json_text(status, "token"));
    g_autofree char *expires = vr_time_format_precise(vr_wall_ms() + grace_ms);
    vr_json_put(status, "previousToken",
                grace_ms ? json_pack("{ss ss}", "hash", hash, "expires", expires) : NULL);
    if (!grace_ms && vr_json_at(status, "token"))
        vr_json_put(status, "tokenGeneration", json_integer(vr_json_int(status, "tokenGeneration") + 1));
    g_autofree char *secret = vr_random_word(40);
    vr_json_put(status, "token", json_sprintf("vrr_%s", secret));
}

static void leave_cell(VrOperator *op, VrFleetNode *node, const char *why)
{
    if (!node->cell)
        return;
    /* The runs go first, so that the cell can still reach the machine to stop them. */
    vr_fleet_tell_node_lost(op, node, why);
    vr_feed_source_set(vr_cell_state(op, node->cell)->feed, "node/", node->view.name, NULL);
    g_clear_pointer(&node->cell, g_free);
    g_clear_pointer(&node->revision, g_free);
    g_clear_pointer(&node->probe_message, g_free);
    node->view.online = node->probed_online = false;
}

/* @slot holds the hash that was published last. @expires is NULL for a token that lasts. */
static void publish_route(VrOperator *op, const VrFleetNode *node, char **slot, const char *hash,
                          const char *expires)
{
    if (*slot && !vr_str_equal(*slot, hash) && !vr_str_equal(*slot, node->previous_route))
        vr_feed_source_set(op->fleet->door_feed, "route/", *slot, NULL);
    vr_str_set(slot, hash);
    if (hash)
        vr_feed_source_set(op->fleet->door_feed, "route/", hash,
                           json_pack("{ss ss* sI ss*}", "node", node->view.name, "cell", node->cell,
                                     "generation", (json_int_t)node->generation, "expires", expires));
}

/* A NULL @status withdraws them. */
static void publish_routes(VrOperator *op, VrFleetNode *node, const json_t *status)
{
    g_autofree char *hash = vr_json_at(status, "token") ? vr_sha256_hex(vr_json_text(status, "token")) : NULL;
    g_autofree char *previous = g_steal_pointer(&node->previous_route);
    publish_route(op, node, &previous, vr_json_str(status, "previousToken.hash"),
                  vr_json_str(status, "previousToken.expires"));
    node->previous_route = g_steal_pointer(&previous);
    publish_route(op, node, &node->route, hash, NULL);
}

static VrSshTarget *ssh_target_of(const VrFleetNode *node, const json_t *runner, const json_t *secret,
                                  const json_t *status, const char *unresolved)
{
    const json_t *addresses = json_object_get(status, "addresses");
    VrSshTarget *target = g_new(VrSshTarget, 1);
    *target = (VrSshTarget){.host = g_strdup(vr_json_str(runner, "spec.host")),
                            .port = (unsigned)vr_json_int(runner, "spec.port"),
                            .addresses = addresses ? vr_json_to_strv(addresses) : NULL,
                            .unresolved = g_strdup(unresolved),
                            .team_uid = g_strdup(node->tenant->uid)};
    /* A runner whose Secret is malformed has an obstacle, and is given to no cell. */
    json_t *login = vr_secret_ssh_login(secret, NULL);
    vr_ssh_credential_from_json(&target->login, login, NULL);
    vr_secret_json_free(login);
    return target;
}

static void publish_node(VrOperator *op, VrFleetNode *node, const json_t *runner, const json_t *secret,
                         const json_t *status, const char *unresolved)
{
    g_autoptr(VrRunnerConfig) config = g_new(VrRunnerConfig, 1);
    *config = (VrRunnerConfig){
        .uid = g_strdup(vr_object_uid(runner)),
        .remote_fs = g_strdup(vr_json_text(runner, "spec.remoteFS")),
        .shell = g_strdup(vr_json_str(runner, "spec.shell")),
        .token_generation = vr_json_int(runner, "status.tokenGeneration"),
        .ssh = vr_runner_is_ssh(runner) ? ssh_target_of(node, runner, secret, status, unresolved) : NULL,
        .runner = g_strdup(node->owner->name),
        .labels = g_strdupv(node->view.labels),
        .team_uid = node->tenant ? g_strdup(node->tenant->uid) : NULL,
        .old_token_expires = g_strdup(vr_json_str(runner, "status.previousToken.expires")),
        .host_key = g_strdup(vr_json_str(runner, "status.hostKey"))};
    config->revision = vr_runner_config_revision(config);
    if (!vr_str_equal(config->revision, node->revision)) {
        node->view.online = false;
        g_clear_pointer(&node->view.offline_cause, g_free);
    }
    vr_str_set(&node->revision, config->revision);
    vr_feed_source_set(vr_cell_state(op, node->cell)->feed, "node/", node->view.name,
                       vr_runner_config_to_json(config));
}

static VrFleetNode *node_for(VrOperator *op, const json_t *runner)
{
    const char *team = vr_json_text(runner, "spec.team");
    g_autofree char *name = vr_runner_node_name(runner);
    VrFleetNode *node = g_hash_table_lookup(op->fleet->nodes, name);
    if (!node) {
        node = g_new(VrFleetNode, 1);
        VrOwner owner = {&vr_kind_runner, g_strdup(vr_object_name(runner)), g_strdup(vr_object_uid(runner)),
                         0};
        *node = (VrFleetNode){.view.name = g_steal_pointer(&name),
                              .owner = g_memdup2(&owner, sizeof owner),
                              .last_seen = vr_time_parse(vr_json_str(runner, "status.lastSeen"))};
        g_hash_table_insert(op->fleet->nodes, node->view.name, node);
    }
    if (!node->tenant && (node->tenant = g_hash_table_lookup(op->fleet->tenants, team)))
        g_ptr_array_add(node->tenant->nodes, node);
    if (node->tenant)
        node->tenant->changed = true;

    vr_fleet_node_describe(node, team, runner);
    node->view.executors = (unsigned)vr_json_int(runner, "spec.numExecutors");
    return node;
}

static void describe(json_t *status, const VrFleetNode *node, const json_t *team, const char *obstacle,
                     const char *message)
{
    g_autofree char *last_seen = node->last_seen ? vr_time_format(node->last_seen) : NULL;
    vr_json_put_str(status, "nodeName", node->view.name);
    vr_json_put(status, "labels", vr_json_from_strv((const char *const *)node->view.labels));
    vr_json_put_str(status, "cell", vr_json_str(team, "status.placement.cell"));
    vr_json_put_str(status, "cellNamespace", vr_json_str(team, "status.placement.cellNamespace"));
    vr_json_put(status, "connected", json_boolean(node->probed_online));
    vr_json_put_str(status, "lastSeen", last_seen);
    if (obstacle)
        vr_status_set_ready(status, false, obstacle, message);
    else if (node->probed_online)
        vr_status_set_ready(status, true, "Connected",
                            node->probe_message ?: "the last probe found the node online");
    else
        vr_status_set_ready(status, false, "Offline",
                            node->probe_message ?: "no probe has found the node online yet");
}

void vr_fleet_sync_runner(VrOperator *op, const char *name)
{
    const json_t *runner = vr_registry_get(op, &vr_kind_runner, NULL, name);
    if (!runner)
        return;
    const json_t *team = vr_registry_get(op, &vr_kind_team, NULL, vr_json_text(runner, "spec.team"));
    const json_t *secret =
        vr_registry_get(op, &vr_kind_secret, vr_json_text(team, "spec.pipelines.agentNamespace"),
                        vr_json_text(runner, "spec.credentialRef"));
    json_t *status = vr_status_copy(runner);
    const char *unresolved =
        vr_runner_is_ssh(runner) ? vr_resolver_describe(op->fleet->resolver, runner, status) : NULL;
    const json_t *home = vr_team_cell(op, team);
    const VrCellEngine *engine = vr_cell_engine(op, home);
    g_autofree char *message = NULL;
    const char *obstacle = vr_runner_obstacle(runner, team, secret, &message);
    if (vr_is_suspended(op, vr_object_uid(runner))) {
        obstacle = VR_SUSPENDED_REASON;
        vr_str_set(&message, "it is " VR_SUSPENDED);
    }
    if (!obstacle && engine->refuse_runner && (message = engine->refuse_runner(op, status)))
        obstacle = "Offline";
    if (!obstacle && !engine->has_process && vr_object_is_protected(runner)) {
        obstacle = "Offline";
        vr_str_set(&message, "it is protected, and a Jenkins cell has no protected runs; remove "
                             "spec.protected, or have an admin move the team to an embedded cell");
    }
    const char *cell = obstacle ? NULL : vr_json_str(team, "status.placement.cell");
    int64_t generation = vr_json_int(team, "status.placement.generation");

    VrFleetNode *node = node_for(op, runner);
    if (!vr_str_equal(cell, node->cell) || generation != node->generation)
        leave_cell(op, node, message ?: "its team moved to another cell");
    vr_str_set(&node->cell, cell);
    node->generation = generation;
    node->is_external = !engine->has_process;

    if (vr_runner_is_inbound(runner) && !json_object_get(status, "token"))
        vr_fleet_mint_token(status, 0);
    if (vr_time_parse(vr_json_str(status, "previousToken.expires")) <= vr_wall_ms())
        json_object_del(status, "previousToken");
    publish_routes(op, node, status);
    if (cell && node->is_external)
        vr_str_set(&node->view.offline_cause, engine->why_no_builds);
    else if (cell)
        publish_node(op, node, runner, secret, status, unresolved);
    else
        vr_str_set(&node->view.offline_cause, message);
    vr_json_put(status, "jenkinsUrl",
                engine->runner_page ? engine->runner_page(home, node->view.name) : NULL);
    vr_status_set_paused(status, runner);
    describe(status, node, team, obstacle, message);
    vr_registry_stage_status(op, &vr_kind_runner, runner, status);
}

void vr_fleet_expire_runner_tokens(VrOperator *op)
{
    const VrFleetNode *node;
    vr_table_foreach (op->fleet->nodes, node) {
        if (node->previous_route)
            vr_fleet_sync_runner(op, node->owner->name);
    }
}

void vr_fleet_remove_runner(VrOperator *op, const json_t *runner)
{
    g_autofree char *name = vr_runner_node_name(runner);
    VrFleetNode *node = g_hash_table_lookup(op->fleet->nodes, name);
    leave_cell(op, node, "its runner was deleted");
    publish_routes(op, node, NULL);
    vr_resolver_forget(op->fleet->resolver, vr_object_name(runner));
    if (node->tenant)
        g_ptr_array_remove(node->tenant->nodes, node);
    g_hash_table_remove(op->fleet->nodes, name);
}

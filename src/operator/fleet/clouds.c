#include "clouds.h"

#include "cells.h"
#include "fleet_private.h"
#include "operator/auth/auth.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"
#include "varroa/model/protection.h"
#include "varroa/model/runner.h"
#include "varroa/node/cloud.h"

void vr_cloud_free(void *data)
{
    VrFleetCloud *cloud = data;
    g_ptr_array_unref(cloud->nodes);
    json_decref(cloud->reports);
    vr_owner_clear(&cloud->owner);
    json_decref(cloud->pool.spec);
    g_free(cloud->revision);
    g_free(cloud->location);
    g_free(cloud);
}

/* The name of the Runner whose link the cell goes through, or NULL. */
static const char *runner_name_of(const json_t *object)
{
    return vr_cloud_settings(json_object_get(object, "spec")).runner;
}

static const json_t *runner_of(const VrOperator *op, const json_t *object)
{
    return vr_registry_get(op, &vr_kind_runner, NULL, runner_name_of(object) ?: "");
}

/* Adds to @config how a cell reaches the cloud; or returns the Ready reason, and sets @message. */
static const char *describe_connection(const VrOperator *op, const json_t *object, VrCloudConfig *config,
                                       char **message)
{
    const char *runner_name = runner_name_of(object);
    const char *secret_name = config->type->read_settings(config->settings).credential_secret;
    const json_t *runner = runner_of(op, object);
    const json_t *secret = vr_registry_get(op, &vr_kind_secret, VR_SYSTEM_NAMESPACE, secret_name ?: "");
    if (runner_name &&
        !vr_json_contains(vr_json_at(object, "spec.teams"), vr_json_text(runner, "spec.team"))) {
        *message = g_strdup_printf("the team in spec.teams has no runner \"%s\"; register it", runner_name);
        return "RunnerNotFound";
    }
    if (secret_name && !secret) {
        *message =
            g_strdup_printf("there is no Secret \"%s\" in " VR_SYSTEM_NAMESPACE "; create it", secret_name);
        return "CredentialMissing";
    }
    config->runner = runner ? vr_runner_node_name(runner) : NULL;
    if (!secret)
        return NULL;
    g_autoptr(GError) error = NULL;
    config->credential = config->type->read_credential(secret, &error);
    if (!error)
        return NULL;
    *message = g_strdup_printf("the Secret \"%s\" %s", secret_name, error->message);
    return "CredentialMalformed";
}

static void remove_cloud_node(VrOperator *op, VrFleetCloud *cloud, guint index, const char *why)
{
    VrFleetNode *cloud_node = cloud->nodes->pdata[index];
    vr_fleet_tell_node_lost(op, cloud_node, why);
    if (cloud_node->tenant)
        g_ptr_array_remove(cloud_node->tenant->nodes, cloud_node);
    g_ptr_array_remove_index(cloud->nodes, index);
}

static void add_cloud_node(VrFleetCloud *cloud, VrTenant *tenant)
{
    for (guint i = 0; i < tenant->nodes->len; i++) {
        if (((VrFleetNode *)tenant->nodes->pdata[i])->cloud == cloud)
            return;
    }
    VrFleetNode *cloud_node = g_new(VrFleetNode, 1);
    *cloud_node = (VrFleetNode){.view = {.name = g_strdup(cloud->owner.name), .pool = &cloud->pool},
                                .owner = &cloud->owner,
                                .cloud = cloud,
                                .tenant = tenant};
    g_ptr_array_add(cloud->nodes, cloud_node);
    g_ptr_array_add(tenant->nodes, cloud_node);
}

static void add_teams(VrOperator *op, VrFleetCloud *cloud, const json_t *teams)
{
    for (guint i = cloud->nodes->len; i-- > 0;) {
        const VrFleetNode *cloud_node = cloud->nodes->pdata[i];
        if (!cloud_node->tenant || !vr_json_contains(teams, cloud_node->tenant->name))
            remove_cloud_node(op, cloud, i,
                              teams ? "its team was taken off the cloud"
                                    : "its cloud was deleted, or has no teams");
    }
    for (size_t i = 0; i < json_array_size(teams); i++) {
        VrTenant *tenant =
            g_hash_table_lookup(op->fleet->tenants, json_string_value(json_array_get(teams, i)));
        if (tenant)
            add_cloud_node(cloud, tenant);
    }
}

/* @obstacle says why no cell may have the cloud, or is NULL. */
static void place_cloud_node(VrOperator *op, VrFleetNode *cloud_node, const json_t *object,
                             const char *obstacle)
{
    const json_t *team = vr_registry_get(op, &vr_kind_team, NULL, cloud_node->tenant->name);
    const VrCellEngine *engine = vr_cell_engine(op, vr_team_cell(op, team));
    if (!engine->has_process)
        obstacle = engine->why_no_clouds;
    const char *cell = obstacle ? NULL : vr_json_str(team, "status.placement.cell");
    int64_t generation = vr_json_int(team, "status.placement.generation");
    if (!vr_str_equal(cell, cloud_node->cell) || generation != cloud_node->generation)
        vr_fleet_tell_node_lost(op, cloud_node, obstacle ?: "its team moved to another cell");
    vr_str_set(&cloud_node->cell, cell);
    cloud_node->generation = generation;
    cloud_node->tenant->changed = true;

    vr_fleet_node_describe(cloud_node, cloud_node->tenant->name, object);
    g_free(cloud_node->view.labels[1]);
    cloud_node->view.labels[1] =
        vr_render_name(cloud_node->tenant->name, "cloud"); /* in place of "<team>-runner" */
    /* Its containers run on that machine. */
    if (vr_object_is_protected(runner_of(op, object)))
        vr_fleet_node_protect(cloud_node);
    if (cloud_node->view.pause_cause && json_array_size(vr_json_at(object, "spec.teams")) > 1)
        vr_str_set(&cloud_node->view.pause_cause, VR_SHARED_PAUSE_REASON);
    if (!cloud_node->view.paused && vr_json_bool(runner_of(op, object), "spec.paused")) {
        cloud_node->view.paused = true;
        cloud_node->view.pause_cause = g_strdup_printf("its runner %s is paused", runner_name_of(object));
    }
    const json_t *report = cell ? json_object_get(cloud_node->cloud->reports, cell) : NULL;
    cloud_node->view.online = vr_json_bool(report, "online");
    if (cell)
        vr_str_set(&cloud_node->view.offline_cause, vr_json_str(report, "message"));
    else
        vr_str_set(&cloud_node->view.offline_cause, obstacle ?: "the team is not placed on a cell");
}

const char *vr_cloud_node_namespace(const VrOperator *op, const VrFleetNode *cloud_node)
{
    return vr_cloud_settings(cloud_node->cloud->pool.spec).namespace
               ?: vr_json_text(vr_registry_get(op, &vr_kind_team, NULL, cloud_node->tenant->name),
                               "spec.pipelines.agentNamespace");
}

/* A VrCloudConfig by the name of each cell that has one of the cloud's teams. Each hears only of its own. */
static GHashTable *configs_by_cell(const VrOperator *op, const VrFleetCloud *cloud,
                                   const VrCloudConfig *shared)
{
    GHashTable *by_cell =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)vr_cloud_config_free);
    for (guint i = 0; i < cloud->nodes->len; i++) {
        const VrFleetNode *cloud_node = cloud->nodes->pdata[i];
        if (!cloud_node->cell)
            continue;
        if (!g_hash_table_contains(by_cell, cloud_node->cell))
            g_hash_table_insert(by_cell, cloud_node->cell, vr_cloud_config_without_teams(shared));
        vr_cloud_config_add_team(g_hash_table_lookup(by_cell, cloud_node->cell), cloud_node->tenant->uid,
                                 (const char *const *)cloud_node->view.labels, cloud_node->generation,
                                 vr_cloud_node_namespace(op, cloud_node));
    }
    return by_cell;
}

/* @config may be NULL once the cloud has no teams. */
static void publish(VrOperator *op, VrFleetCloud *cloud, const VrCloudConfig *config)
{
    g_autoptr(GHashTable) by_cell = configs_by_cell(op, cloud, config);
    const char *cell;
    json_t *report;
    void *next;
    json_object_foreach_safe (cloud->reports, next, cell, report) {
        if (g_hash_table_contains(by_cell, cell))
            continue;
        vr_feed_source_set(vr_cell_state(op, cell)->feed, "cloud/", cloud->owner.uid, NULL);
        json_object_del(cloud->reports, cell);
    }
    /* In the order of the teams, since the status tells of the first cell that is offline. */
    for (guint i = 0; i < cloud->nodes->len; i++) {
        cell = ((const VrFleetNode *)cloud->nodes->pdata[i])->cell;
        const VrCloudConfig *own = cell ? g_hash_table_lookup(by_cell, cell) : NULL;
        if (!own)
            continue;
        vr_feed_source_set(vr_cell_state(op, cell)->feed, "cloud/", cloud->owner.uid,
                           vr_cloud_config_to_json(own));
        g_hash_table_remove(by_cell, cell);
        if (!json_object_get(cloud->reports, cell))
            json_object_set_new(cloud->reports, cell, json_object());
    }
}

static void write_status(VrOperator *op, const VrFleetCloud *cloud, const json_t *object,
                         const char *obstacle, const char *message)
{
    json_t *status = vr_status_copy(object);
    const char *cell;
    json_t *report;
    if (!obstacle && json_object_size(cloud->reports) == 0) {
        obstacle = "NoTeams";
        message = "no team in spec.teams exists and is placed on an embedded cell; add one";
    }
    json_object_foreach (cloud->reports, cell, report) {
        vr_status_set_about(status, json_object_get(report, "about"));
        if (!obstacle && !vr_json_bool(report, "online")) {
            obstacle = "Offline";
            message = vr_json_str(report, "message") ?: "the cell is dialling it";
        }
    }
    vr_json_put(status, "connected", json_boolean(!obstacle));
    vr_status_set_paused(status, object);
    g_autofree char *answers = g_strdup_printf("the %s answers", vr_cloud_type_of(cloud->pool.spec)->place);
    vr_status_set_ready(status, !obstacle, obstacle ?: "Connected", obstacle ? message : answers);
    vr_registry_stage_status(op, &vr_kind_cloud, object, status);
}

/* Gives @config its revision and its location. What cells have said of another revision is forgotten. */
static void revise(VrOperator *op, VrFleetCloud *cloud, VrCloudConfig *config)
{
    char *purpose = vr_cloud_config_revision_text(config, cloud->owner.uid);
    config->revision = vr_store_derive(op->store, purpose);
    vr_secret_free(purpose);
    if (!vr_str_equal(config->revision, cloud->revision)) {
        const char *cell;
        json_t *report;
        json_object_foreach (cloud->reports, cell, report)
            json_object_clear(report);
        vr_str_set(&cloud->revision, config->revision);
        g_free(cloud->location);
        cloud->location = vr_cloud_driver_locate(config);
    }
    config->location = g_strdup(cloud->location);
}

static void sync_cloud(VrOperator *op, const json_t *object)
{
    VrFleetCloud *cloud = g_hash_table_lookup(op->fleet->clouds, vr_object_name(object));
    if (!cloud) {
        cloud = g_new(VrFleetCloud, 1);
        *cloud = (VrFleetCloud){
            .owner = {&vr_kind_cloud, g_strdup(vr_object_name(object)), g_strdup(vr_object_uid(object)), 0},
            .nodes = g_ptr_array_new_with_free_func(vr_fleet_node_free),
            .reports = json_object()};
        g_hash_table_insert(op->fleet->clouds, cloud->owner.name, cloud);
    }
    cloud->pool.capacity = (unsigned)vr_json_int(object, "spec.maxConcurrent");
    json_decref(cloud->pool.spec);
    cloud->pool.spec = json_incref(json_object_get(object, "spec"));
    cloud->pool.has_default_image = vr_json_at(object, "spec.defaultImage") != NULL;

    g_autoptr(VrCloudConfig) config = vr_cloud_config_new(cloud->owner.name, cloud->pool.spec);
    g_autofree char *message = NULL;
    const char *obstacle = describe_connection(op, object, config, &message);
    if (vr_is_suspended(op, cloud->owner.uid)) {
        obstacle = VR_SUSPENDED_REASON;
        vr_str_set(&message, "it is " VR_SUSPENDED);
    }
    revise(op, cloud, config);
    add_teams(op, cloud, vr_json_at(object, "spec.teams"));
    for (guint i = 0; i < cloud->nodes->len; i++)
        place_cloud_node(op, cloud->nodes->pdata[i], object, message);
    publish(op, cloud, config);
    write_status(op, cloud, object, obstacle, message);
}

static gboolean remove_if_deleted(void *name, void *data, void *op)
{
    VrFleetCloud *cloud = data;
    if (vr_str_equal(vr_object_uid(vr_registry_get(op, &vr_kind_cloud, NULL, name)), cloud->owner.uid))
        return FALSE;
    add_teams(op, cloud, NULL);
    publish(op, cloud, NULL);
    return TRUE;
}

unsigned vr_fleet_cloud_count(const VrOperator *op)
{
    return g_hash_table_size(op->fleet->clouds);
}

void vr_clouds_sync(VrOperator *op)
{
    g_hash_table_foreach_remove(op->fleet->clouds, remove_if_deleted, op);
    g_autoptr(GPtrArray) objects = vr_registry_list(op, &vr_kind_cloud);
    for (guint i = 0; i < objects->len; i++)
        sync_cloud(op, objects->pdata[i]);
}

bool vr_clouds_depend_on(const VrOperator *op, const VrKind *kind, const json_t *object)
{
    if (kind != &vr_kind_runner)
        return kind == &vr_kind_cloud || kind == &vr_kind_team ||
               vr_str_equal(vr_object_namespace(object), VR_SYSTEM_NAMESPACE);
    const VrFleetCloud *cloud;
    vr_table_foreach (op->fleet->clouds, cloud) {
        if (vr_str_equal(runner_name_of(vr_registry_get(op, &vr_kind_cloud, NULL, cloud->owner.name)),
                         vr_object_name(object)))
            return true;
    }
    return false;
}

void vr_clouds_drop_team(VrOperator *op, const char *team)
{
    g_autoptr(GPtrArray) objects = vr_registry_list(op, &vr_kind_cloud);
    for (guint i = 0; i < objects->len; i++) {
        if (!vr_json_contains(vr_json_at(objects->pdata[i], "spec.teams"), team))
            continue;
        json_t *changed = json_deep_copy(objects->pdata[i]), *teams = vr_json_at(changed, "spec.teams");
        for (size_t index = json_array_size(teams); index-- > 0;) {
            if (vr_str_equal(json_string_value(json_array_get(teams, index)), team))
                json_array_remove(teams, index);
        }
        if (json_array_size(teams) == 0)
            vr_json_put(changed, "spec.teams", NULL);
        vr_json_put(changed, "metadata.generation",
                    json_integer(vr_json_int(changed, "metadata.generation") + 1));
        vr_registry_stage(op, &vr_kind_cloud, objects->pdata[i], changed, NULL);
    }
}

void vr_clouds_take_cell_report(VrOperator *op, const char *cell, const json_t *reports)
{
    size_t index;
    json_t *report;
    json_array_foreach (reports, index, report) {
        const VrFleetCloud *cloud = g_hash_table_lookup(op->fleet->clouds, vr_json_text(report, "name"));
        if (cloud && json_object_get(cloud->reports, cell) &&
            vr_str_equal(cloud->revision, vr_json_str(report, "revision")))
            json_object_set(cloud->reports, cell, report);
    }
    if (reports)
        vr_clouds_sync(op);
}

void vr_clouds_lose_cell(VrOperator *op, const char *cell)
{
    const VrFleetCloud *cloud;
    vr_table_foreach (op->fleet->clouds, cloud) {
        if (json_object_get(cloud->reports, cell))
            json_object_set_new(cloud->reports, cell,
                                json_pack("{ss}", "message", "its cell is not in touch with the operator"));
        for (guint i = 0; i < cloud->nodes->len; i++) {
            VrFleetNode *cloud_node = cloud->nodes->pdata[i];
            cloud_node->view.online &= !vr_str_equal(cloud_node->cell, cell);
        }
    }
}

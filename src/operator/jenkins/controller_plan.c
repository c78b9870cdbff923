/* What a Jenkins cell's controller should have, from the objects. */
#include <string.h>

#include "controllers.h"
#include "operator/fleet/fleet.h"
#include "varroa/base/text.h"
#include "varroa/base/yaml.h"
#include "varroa/jenkins/bundle.h"
#include "varroa/jenkins/render.h"
#include "varroa/model/runner.h"
#include "varroa/model/secret.h"

json_t *vr_plan_connection(const VrOperator *op, const json_t *cell, const char **reason, GError **error)
{
    const char *namespace = vr_object_namespace(cell), *name = vr_json_text(cell, "spec.credentialRef");
    const json_t *owner = vr_registry_team_of(op, namespace);
    const json_t *secret = vr_registry_get(op, &vr_kind_secret, namespace, name);
    json_t *login = secret && !owner ? vr_secret_jenkins_login(secret, error) : NULL;
    *reason = owner ? "NamespaceShared" : secret ? "CredentialMalformed" : "CredentialMissing";
    if (login)
        json_object_set(login, "url", vr_json_at(cell, "spec.url"));
    else if (owner)
        vr_fail(error, VR_ERROR_INVALID,
                "the team %s owns the namespace %s, so it could read the cell's login and write its bundle; "
                "create the Cell in varroa-system",
                vr_object_name(owner), namespace);
    else if (secret)
        g_prefix_error(error, "the Secret %s/%s ", namespace, name);
    else if (*name)
        vr_fail(error, VR_ERROR_INVALID,
                "there is no Secret \"%s\" in the namespace %s; create it with the keys username and token",
                name, namespace);
    else
        vr_fail(error, VR_ERROR_INVALID, "set spec.credentialRef to a Secret with a Jenkins admin's login");
    return login;
}

static void compose(const json_t *config_map, json_t *memo)
{
    g_autoptr(GError) error = NULL;
    json_t *warnings = json_array(), *bundle = vr_jenkins_compose_bundle(config_map, warnings, &error);
    if (bundle)
        vr_json_put(memo, "bundle", bundle);
    else
        json_array_append_new(warnings, json_sprintf("the bundle is not applied: %s", error->message));
    vr_json_put(memo, "warnings", warnings);
    vr_json_put_str(memo, "version", vr_json_str(config_map, "metadata.resourceVersion"));
}

json_t *vr_plan_bundle(const VrOperator *op, const json_t *cell, json_t *memo, json_t *warnings)
{
    const char *name = vr_json_str(cell, "spec.bundleRef"), *namespace = vr_object_namespace(cell);
    const json_t *config_map = name ? vr_registry_get(op, &vr_kind_config_map, namespace, name) : NULL;
    if (!name)
        json_object_clear(memo);
    else if (!config_map)
        json_array_append_new(
            warnings, json_sprintf("there is no ConfigMap \"%s\" in the namespace %s; create it, or remove "
                                   "spec.bundleRef",
                                   name, namespace));
    else if (!vr_str_equal(vr_json_str(memo, "version"), vr_json_str(config_map, "metadata.resourceVersion")))
        compose(config_map, memo);
    if (config_map)
        json_array_extend(warnings, json_object_get(memo, "warnings"));
    return json_deep_copy(json_object_get(memo, "bundle"));
}

const json_t *vr_team_bundle(const VrOperator *op, const json_t *team)
{
    return vr_registry_get(op, &vr_kind_config_map, vr_json_text(team, "spec.pipelines.agentNamespace"),
                           vr_json_text(team, "spec.pipelines.bundleRef"));
}

/* The controller resolves the name itself, and may pick any of the addresses. */
char *vr_plan_refusal(const VrOperator *op, const json_t *status)
{
    g_autoptr(GError) error = NULL;
    const json_t *addresses = json_object_get(status, "addresses");
    for (size_t i = 0; i < json_array_size(addresses); i++) {
        if (!vr_egress_allows(op, json_array_get(addresses, i), &error))
            return g_strdup(error->message);
    }
    return NULL;
}

/* Keyed, since every user of the controller can read it. Takes @facts. */
static json_t *digest_of(const VrOperator *op, json_t *facts)
{
    char *text = vr_json_dump(facts, JSON_COMPACT);
    g_autofree char *digest = vr_store_derive(op->store, text);
    vr_secret_free(text);
    json_decref(facts);
    return json_string(digest);
}

static json_t *plan_node(const VrOperator *op, const VrFleetNode *node, const json_t *runner,
                         const json_t *team)
{
    const json_t *spec = json_object_get(runner, "spec");
    const json_t *secret =
        vr_registry_get(op, &vr_kind_secret, vr_json_text(team, "spec.pipelines.agentNamespace"),
                        vr_json_text(spec, "credentialRef"));
    json_t *ssh =
        vr_runner_is_ssh(runner)
            ? json_pack("{sO sO sO* so}", "host", json_object_get(spec, "host"), "port",
                        json_object_get(spec, "port"), "javaPath", json_object_get(spec, "javaPath"), "login",
                        vr_secret_ssh_login(secret, NULL))
            : NULL;
    json_t *machine =
        json_pack("[ss I O? O?]", "machine", vr_object_uid(runner), (json_int_t)node->generation,
                  json_object_get(spec, "host"), json_object_get(spec, "port"));
    json_t *launch =
        json_pack("[ss O O?]", "launch", vr_object_uid(runner), json_object_get(spec, "remoteFS"), ssh);
    return json_pack("{ss ss sO sO so sb so so so*}", "name", node->view.name, "runner", node->owner->name,
                     "remoteFS", json_object_get(spec, "remoteFS"), "executors",
                     json_object_get(spec, "numExecutors"), "labels",
                     vr_json_from_strv((const char *const *)node->view.labels), "paused", node->view.paused,
                     "machine", digest_of(op, machine), "launch", digest_of(op, launch), "ssh", ssh);
}

static json_t *plan_nodes_of(const VrOperator *op, const json_t *team, bool preview)
{
    const VrTenant *tenant = vr_fleet_tenant(op, vr_object_name(team));
    json_t *nodes = json_array();
    for (guint i = 0; i < tenant->nodes->len; i++) {
        const VrFleetNode *node = tenant->nodes->pdata[i];
        if (node->cloud || !node->cell)
            continue;
        const json_t *runner = vr_registry_get(op, &vr_kind_runner, NULL, node->owner->name);
        if (preview || !vr_runner_is_ssh(runner) || vr_json_at(runner, "status.addresses"))
            json_array_append_new(nodes, plan_node(op, node, runner, team));
    }
    return nodes;
}

static size_t bytes_of(const json_t *nodes, size_t limit, size_t *fitting)
{
    size_t total = 0;
    for (*fitting = 0; *fitting < json_array_size(nodes); ++*fitting) {
        total += vr_jenkins_node_bytes(json_array_get(nodes, *fitting));
        if (total > limit)
            break;
    }
    return total;
}

/* If they do not all fit in one document, each team gets an equal share of it, so that none crowds out
 * another. */
static json_t *gather_nodes(json_t *by_team, const json_t *bundle, json_t *warnings)
{
    g_autofree char *bundle_text = bundle ? vr_yaml_dump(bundle) : g_strdup("");
    size_t room = VR_JENKINS_MAX_DOCUMENT - MIN(strlen(bundle_text), VR_JENKINS_MAX_DOCUMENT), total = 0,
           count;
    json_t *nodes = json_object(), *own;
    const char *team;
    json_object_foreach (by_team, team, own)
        total += bytes_of(own, room, &count);
    json_object_foreach (by_team, team, own) {
        count = json_array_size(own);
        if (total > room)
            bytes_of(own, room / json_object_size(by_team), &count);
        if (count < json_array_size(own))
            json_array_append_new(warnings, json_sprintf("%zu runners of the team %s are left out, since a "
                                                         "controller reads at most %zu MiB; move a team away",
                                                         json_array_size(own) - count, team,
                                                         VR_JENKINS_MAX_DOCUMENT >> 20));
        for (size_t i = 0; i < count; i++)
            json_object_set(nodes, vr_json_text(json_array_get(own, i), "name"), json_array_get(own, i));
    }
    return nodes;
}

json_t *vr_plan_controller(const VrOperator *op, const json_t *cell, json_t *bundle, bool preview,
                           json_t *warnings)
{
    g_autoptr(GPtrArray) teams = vr_registry_list(op, &vr_kind_team);
    json_auto_t *team_names = json_object();
    json_auto_t *nodes_by_team = json_object();
    json_t *folders = json_object(), *cloud_names = json_array(), *cloud;
    for (guint i = 0; i < teams->len; i++) {
        const json_t *team = teams->pdata[i];
        json_object_set_new(team_names, vr_object_name(team), json_true());
        if (!vr_str_equal(vr_json_str(team, "status.placement.cell"), vr_object_name(cell)))
            continue;
        json_object_set_new(nodes_by_team, vr_object_name(team), plan_nodes_of(op, team, preview));
        json_object_set_new(folders, vr_object_name(team),
                            json_pack("{ss so s[]}", "uid", vr_object_uid(team), "jobs",
                                      vr_jenkins_tenant_jobs(vr_team_bundle(op, team), NULL), "podClouds"));
    }
    json_auto_t *clouds = vr_jenkins_check_clouds(bundle, team_names, warnings);
    size_t index;
    json_array_foreach (clouds, index, cloud) {
        json_array_append(cloud_names, json_object_get(cloud, "name"));
        json_array_append(
            json_object_get(json_object_get(folders, vr_json_text(cloud, "podsOf")), "podClouds"),
            json_object_get(cloud, "name"));
    }
    if (json_array_size(vr_json_at(cell, "status.clouds")) > 0)
        bundle = vr_jenkins_with_cloud_list(bundle);
    return json_pack("{so so* so so}", "nodes", gather_nodes(nodes_by_team, bundle, warnings), "bundle",
                     bundle, "folders", folders, "clouds", cloud_names);
}

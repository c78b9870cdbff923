/* What the server says about itself. */
#include <string.h>

#include "openapi.h"
#include "operator/fleet/fleet.h"
#include "routes.h"
#include "varroa/base/text.h"
#include "varroa/model/gitlab.h"

/* The doors that run apart, and then the server's own. Without a URL, clients use the one that they reached.
 */
static json_t *list_doors(const VrOperator *op, const json_t *hellos)
{
    json_t *doors = json_array();
    size_t index;
    json_t *hello;
    json_array_foreach (hellos, index, hello) {
        if (vr_json_str(hello, "url"))
            json_array_append_new(doors, json_pack("{ss ss* ss*}", "url", vr_json_str(hello, "url"), "keyPin",
                                                   vr_json_str(hello, "keyPin"), "caFingerprint",
                                                   vr_json_str(hello, "fingerprint")));
    }
    if (op->has_door)
        json_array_append_new(doors, json_pack("{ss* ss* ss*}", "url", op->public_url, "keyPin", op->key_pin,
                                               "caFingerprint", op->fingerprint));
    return doors;
}

/* The one that launch commands name unless told otherwise. */
static json_t *choose_door(const VrOperator *op, const json_t *doors, bool any_is_running)
{
    const json_t *chosen =
        json_array_get(doors, op->door_url && op->has_door ? json_array_size(doors) - 1 : 0);
    for (size_t i = 0; i < json_array_size(doors) && op->door_url; i++) {
        if (vr_str_equal(vr_json_str(json_array_get(doors, i), "url"), op->door_url))
            chosen = json_array_get(doors, i);
    }
    return json_pack("{ss* ss* sb}", "url", op->door_url ?: vr_json_str(chosen, "url") ?: op->public_url, "caFingerprint",
                     vr_json_str(chosen, "caFingerprint"), "running", any_is_running);
}

static bool handle_info(VrCall *call, GError **error)
{
    const char *name = vr_principal_only_team(&call->principal);
    const json_t *team = name ? vr_registry_get(call->op, &vr_kind_team, NULL, name) : NULL;
    const char *namespace = vr_json_str(team, "spec.pipelines.agentNamespace")
                                ?: json_string_value(json_array_get(vr_json_at(team, "spec.namespaces"), 0));
    json_auto_t *hellos = vr_feed_source_hellos(vr_fleet_door_feed(call->op));
    json_auto_t *doors = list_doors(call->op, hellos);
    json_auto_t *info =
        json_pack("{ss ss ss* ss* ss* ss* so sO}", "version", VR_VERSION, "role",
                  vr_principal_role_name(&call->principal), "tenant", name, "namespace", namespace, "url",
                  call->op->public_url, "caFingerprint", call->op->fingerprint, "door",
                  choose_door(call->op, doors, json_array_size(hellos) > 0), "doors", doors);
    vr_json_put_str(info, "user", call->principal.user);
    vr_call_reply(call, 200, info);
    return true;
}

static json_t *list_resources(const char *api_version)
{
    json_auto_t *resources = json_array();
    for (const VrKind *const *kind = vr_kinds; *kind; kind++) {
        g_autofree char *singular = g_ascii_strdown((*kind)->name, -1);
        if (vr_str_equal((*kind)->api_version, api_version))
            json_array_append_new(resources, json_pack("{ss ss ss sb s[sssssss]}", "name", (*kind)->plural,
                                                       "singularName", singular, "kind", (*kind)->name,
                                                       "namespaced", (*kind)->namespaced, "verbs", "create",
                                                       "delete", "get", "list", "patch", "update", "watch"));
    }
    if (json_array_size(resources) == 0)
        return NULL;
    return json_pack("{ss ss ss sO}", "apiVersion", "v1", "kind", "APIResourceList", "groupVersion",
                     api_version, "resources", resources);
}

static json_t *list_groups(void)
{
    json_t *groups = json_array();
    json_auto_t *seen = json_array();
    for (const VrKind *const *kind = vr_kinds; *kind; kind++) {
        const char *api_version = (*kind)->api_version, *slash = strchr(api_version, '/');
        if (!slash || vr_json_contains(seen, api_version))
            continue;
        json_array_append_new(seen, json_string(api_version));
        json_auto_t *version = json_pack("{ss ss}", "groupVersion", api_version, "version", slash + 1);
        json_array_append_new(groups,
                              json_pack("{ss# s[O] sO}", "name", api_version, (int)(slash - api_version),
                                        "versions", version, "preferredVersion", version));
    }
    return json_pack("{ss ss so}", "apiVersion", "v1", "kind", "APIGroupList", "groups", groups);
}

static json_t *discover(const char *path, const GPtrArray *params)
{
    if (params->len == 2) {
        g_autofree char *api_version = g_strconcat(params->pdata[0], "/", params->pdata[1], NULL);
        return list_resources(api_version);
    }
    if (g_str_has_prefix(path, "/version"))
        return json_pack("{ss}", "gitVersion", "v" VR_VERSION);
    if (g_str_has_prefix(path, "/api/v1"))
        return list_resources("v1");
    if (g_str_has_prefix(path, "/apis"))
        return list_groups();
    return json_pack("{ss s[s]}", "kind", "APIVersions", "versions", "v1");
}

static bool handle_discovery(VrCall *call, GError **error)
{
    json_auto_t *document = discover(vr_request_path(call->request), call->params);
    if (!document)
        return vr_fail(error, VR_ERROR_NOT_FOUND, "Varroa has no such route");
    vr_call_reply(call, 200, document);
    return true;
}

static bool handle_openapi(VrCall *call, GError **error)
{
    json_auto_t *document = vr_openapi_document();
    vr_call_reply(call, 200, document);
    return true;
}

static const VrOperation discovery_by_group[] = {
    {"listResources", "Kubernetes discovery: APIResourceList", .answer = "object", .path = VR_GROUP_PATH},
    {"listNetworkingResources", "Kubernetes discovery: APIResourceList", .answer = "object",
     .path = "/apis/networking.k8s.io/v1"},
    {"listGitLabResources", "Kubernetes discovery: APIResourceList", .answer = "object",
     .path = "/apis/" VR_GITLAB_API_VERSION},
    {0},
};

const VrRoute vr_about_routes[] = {
    {"GET",
     "/api/v1/info",
     VR_ROLE_PEOPLE | VR_ROLE_SERVICES | VR_ROUTE_USERS,
     handle_info,
     {"getInfo", "Describe the server, and the caller's token", .answer = "Info"}},
    {"GET",
     "/api/v1/openapi.json",
     VR_ROLE_PEOPLE,
     handle_openapi,
     {"getOpenApi", "Read this document", .answer = "object"}},
    {"GET",
     "/version",
     VR_ROLE_PEOPLE,
     handle_discovery,
     {"getVersion", "Kubernetes discovery: the version", .answer = "object"}},
    {"GET",
     "/api",
     VR_ROLE_PEOPLE,
     handle_discovery,
     {"listCoreVersions", "Kubernetes discovery: APIVersions", .answer = "object"}},
    {"GET",
     "/api/v1",
     VR_ROLE_PEOPLE,
     handle_discovery,
     {"listCoreResources", "Kubernetes discovery: APIResourceList", .answer = "object"}},
    {"GET",
     "/apis",
     VR_ROLE_PEOPLE,
     handle_discovery,
     {"listGroups", "Kubernetes discovery: APIGroupList", .answer = "object"}},
    {"GET", "/apis/{group}/{version}", VR_ROLE_PEOPLE, handle_discovery, .variants = discovery_by_group},
    {0},
};

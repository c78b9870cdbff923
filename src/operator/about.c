/* What the server says about itself. */
#include <string.h>

#include "feed_source.h"
#include "handlers.h"
#include "registry.h"
#include "varroa/base/text.h"

/* The door that launch commands should name. Without a URL, clients use the one that they reached. */
static json_t *describe_door(const VrOperator *op)
{
    json_auto_t *hellos = vr_feed_source_hellos(op->door_feed);
    const json_t *remote = NULL;
    size_t index;
    json_t *hello;
    json_array_foreach (hellos, index, hello) {
        const char *url = vr_json_str(hello, "url");
        if (url && (vr_str_equal(url, op->door_url) || (!remote && !op->has_door)))
            remote = hello;
    }
    const char *url = op->door_url ?: vr_json_str(remote, "url") ?: op->public_url;
    const char *fingerprint = remote         ? vr_json_str(remote, "fingerprint")
                              : op->has_door ? op->fingerprint
                                             : NULL;
    return json_pack("{ss* ss* sb}", "url", url, "caFingerprint", fingerprint, "running",
                     json_array_size(hellos) > 0);
}

bool vr_handle_info(VrCall *call, GError **error)
{
    const json_t *team = call->team ? vr_registry_get(call->op, &vr_kind_team, NULL, call->team) : NULL;
    const char *namespace = vr_json_str(team, "spec.pipelines.agentNamespace")
                                ?: json_string_value(json_array_get(vr_json_at(team, "spec.namespaces"), 0));
    json_auto_t *info =
        json_pack("{ss ss ss* ss* so}", "version", VR_VERSION, "role", vr_json_text(call->token, "role"),
                  "tenant", call->team, "namespace", namespace, "door", describe_door(call->op));
    vr_call_reply(call, 200, info);
    return true;
}

static json_t *list_resources(const char *api_version)
{
    json_t *resources = json_array();
    for (const VrKind *const *kind = vr_kinds; *kind; kind++) {
        g_autofree char *singular = g_ascii_strdown((*kind)->name, -1);
        if (vr_str_equal((*kind)->api_version, api_version))
            json_array_append_new(resources, json_pack("{ss ss ss sb s[sssssss]}", "name", (*kind)->plural,
                                                       "singularName", singular, "kind", (*kind)->name,
                                                       "namespaced", (*kind)->namespaced, "verbs", "create",
                                                       "delete", "get", "list", "patch", "update", "watch"));
    }
    return json_pack("{ss ss ss so}", "apiVersion", "v1", "kind", "APIResourceList", "groupVersion",
                     api_version, "resources", resources);
}

static json_t *discover(const char *path)
{
    if (g_str_has_prefix(path, "/version"))
        return json_pack("{ss}", "gitVersion", "v" VR_VERSION);
    if (g_str_has_prefix(path, "/api/v1"))
        return list_resources("v1");
    if (g_str_has_prefix(path, "/apis/" VR_API_VERSION))
        return list_resources(VR_API_VERSION);
    if (!g_str_has_prefix(path, "/apis"))
        return json_pack("{ss s[s]}", "kind", "APIVersions", "versions", "v1");
    json_auto_t *version =
        json_pack("{ss ss}", "groupVersion", VR_API_VERSION, "version", strchr(VR_API_VERSION, '/') + 1);
    return json_pack("{ss ss s[{ss s[O] sO}]}", "apiVersion", "v1", "kind", "APIGroupList", "groups", "name",
                     VR_GROUP, "versions", version, "preferredVersion", version);
}

bool vr_handle_discovery(VrCall *call, GError **error)
{
    json_auto_t *document = discover(vr_request_path(call->request));
    vr_call_reply(call, 200, document);
    return true;
}

/* From a Pod's container, as varroa/model/cloud.h has checked it, to the Engine API's. */
#include <string.h>

#include "docker_private.h"
#include "varroa/base/text.h"
#include "varroa/model/quantity.h"
#include "varroa/model/side_service.h"

#define MAX_EXPANDED_BYTES ((size_t)1 << 20)

static void append_at(json_t *body, const char *path, json_t *item)
{
    if (!vr_json_at(body, path))
        vr_json_put(body, path, json_array());
    json_array_append_new(vr_json_at(body, path), item);
}

/* --- What it runs. */

typedef struct {
    json_t *variables;
    size_t room; /* variables that name each other could double without end */
} Scope;

/* As Kubernetes does: "$(NAME)" is an earlier variable's value, if there is one, and "$$" is "$". */
static json_t *expand(Scope *scope, const json_t *given)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *at = json_string_value(given) ?: ""; *at && text->len < scope->room; at++) {
        const char *end = at[0] == '$' && at[1] == '(' ? strchr(at, ')') : NULL;
        if (end) {
            const char *value =
                json_string_value(json_object_getn(scope->variables, at + 2, (size_t)(end - at) - 2));
            g_string_append_len(text, value ?: at, value ? -1 : end - at + 1);
            at = end;
        } else {
            g_string_append_c(text, *at);
            at += at[0] == '$' && at[1] == '$';
        }
    }
    scope->room -= MIN(scope->room, text->len);
    return json_string(text->str);
}

static json_t *expand_all(Scope *scope, const json_t *words)
{
    json_auto_t *expanded = json_array();
    json_t *word;
    size_t index;
    json_array_foreach (words, index, word)
        json_array_append_new(expanded, expand(scope, word));
    return json_array_size(expanded) ? json_incref(expanded) : NULL;
}

static bool shape_program(const VrContainer *container, json_t *body, GError **error)
{
    const json_t *member = container->member;
    bool is_lead = container == container->pod->lead;
    /* The agent's user need not be one that its image knows. */
    json_auto_t *variables = json_pack("{ss*}", "HOME", is_lead ? "/tmp" : NULL);
    Scope scope = {variables, MAX_EXPANDED_BYTES};
    size_t index;
    const char *name;
    json_t *each;
    json_array_foreach (json_object_get(member, "env"), index, each)
        json_object_set_new(variables, vr_json_text(each, "name"),
                            expand(&scope, json_object_get(each, "value")));
    if (!is_lead) {
        vr_json_put(body, "Entrypoint", expand_all(&scope, json_object_get(member, "command")));
        vr_json_put(body, "Cmd", expand_all(&scope, json_object_get(member, "args")));
    }
    json_object_update(variables,
                       json_object_get(container->pod->spec->secrets, vr_json_text(member, "name")));
    json_object_foreach (variables, name, each)
        append_at(body, "Env", json_sprintf("%s=%s", name, json_string_value(each)));
    vr_json_put_str(body, "WorkingDir", vr_json_str(member, "workingDir"));
    vr_json_put(body, "Tty", json_boolean(vr_json_bool(member, "tty")));
    vr_json_put(body, "OpenStdin", json_boolean(vr_json_bool(member, "stdin")));
    return scope.room > 0 ||
           vr_fail(error, VR_ERROR_TOO_LARGE,
                   "the variables and the command of the container %s are larger than the limit of 1 MiB",
                   vr_json_text(member, "name"));
}

/* --- Who it is, and what it may do. */

/* A container's own setting wins over its pod's. */
static json_t *security(const VrContainer *container, const char *key)
{
    return json_object_get(json_object_get(container->member, "securityContext"), key)
               ?: json_object_get(json_object_get(container->pod->layout, "securityContext"), key);
}

static char *id_or(const json_t *id, const char *usual)
{
    return id ? g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(id)) : g_strdup(usual);
}

static bool shape_user(const VrContainer *container, json_t *body, GError **error)
{
    const char *agent_id = container == container->pod->lead ? G_STRINGIFY(VR_POD_AGENT_ID) : NULL;
    const char *of_image = vr_json_text(container->found, "Config.User");
    g_autofree char *images_user = g_strndup(of_image, strcspn(of_image, ":"));
    const char *usual = *images_user ? images_user : "0";
    g_autofree char *user = id_or(security(container, "runAsUser"), agent_id ?: usual);
    g_autofree char *group = id_or(security(container, "runAsGroup"), agent_id);
    if (group || security(container, "runAsUser"))
        vr_json_put(body, "User", json_sprintf("%s%s%s", user, group ? ":" : "", group ?: ""));
    json_auto_t *groups = json_pack("[iO*]", VR_POD_AGENT_ID, security(container, "fsGroup"));
    size_t index;
    json_t *id;
    json_array_extend(groups, security(container, "supplementalGroups"));
    json_array_foreach (groups, index, id)
        append_at(body, "HostConfig.GroupAdd", json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(id)));
    bool is_root = vr_str_equal(user, "0") || vr_str_equal(user, "root");
    if (is_root && json_is_true(security(container, "runAsNonRoot")))
        return vr_fail(error, VR_ERROR_INVALID,
                       "the container %s has runAsNonRoot, and would run as root; give it a runAsUser",
                       vr_json_text(container->member, "name"));
    return true;
}

static void shape_rights(const VrContainer *container, json_t *host)
{
    const json_t *capabilities = security(container, "capabilities");
    json_object_update_new(host, json_pack("{sb sb sO* sO*}", "Privileged",
                                           json_is_true(security(container, "privileged")), "ReadonlyRootfs",
                                           json_is_true(security(container, "readOnlyRootFilesystem")),
                                           "CapAdd", json_object_get(capabilities, "add"), "CapDrop",
                                           json_object_get(capabilities, "drop")));
    if (json_is_false(security(container, "allowPrivilegeEscalation")))
        append_at(host, "SecurityOpt", json_string("no-new-privileges"));
}

/* With no scheduler, a request says only who gives way when the machine is short. */
static void shape_requests(const json_t *member, json_t *host)
{
    int64_t millis, bytes;
    if (vr_cpu_parse(vr_json_text(member, "resources.requests.cpu"), &millis, NULL))
        vr_json_put(host, "CpuShares", json_integer(CLAMP(millis * 1024 / 1000, 2, 1024)));
    if (vr_bytes_parse(vr_json_text(member, "resources.requests.memory"), &bytes, NULL) && bytes >= 6 << 20)
        vr_json_put(host, "MemoryReservation", json_integer(bytes));
}

/* --- What it mounts. */

char *vr_engine_pod_volume(const VrEnginePod *pod, const json_t *volume)
{
    const char *claim = vr_json_str(volume, "persistentVolumeClaim.claimName");
    if (claim)
        return vr_engine_volume_name(pod->engine, pod->settings, pod->spec, "claim", claim);
    return g_strjoin("-", pod->lead->name, vr_json_text(volume, "name"), NULL);
}

char *vr_engine_pod_volume_path(const json_t *volume)
{
    const char *name = vr_json_text(volume, "name");
    return vr_str_equal(name, VR_POD_WORKSPACE) ? g_strdup(VR_CONTAINER_ROOT)
                                                : g_strconcat("/varroa-volumes/", name, NULL);
}

static void mount(const VrEnginePod *pod, const char *name, const char *path, bool is_read_only, json_t *host)
{
    const json_t *volume = vr_pod_find(json_object_get(pod->layout, "volumes"), "name", name);
    const char *of_host = vr_json_str(volume, "hostPath.path"), *type = vr_json_text(volume, "hostPath.type");
    /* Unlike one of its Binds, an engine makes no directory for one of its Mounts. */
    if (of_host && *type && !vr_str_equal(type, "DirectoryOrCreate")) {
        append_at(host, "Mounts",
                  json_pack("{ss ss ss sb}", "Type", "bind", "Source", of_host, "Target", path, "ReadOnly",
                            is_read_only));
        return;
    }
    g_autofree char *source = g_strdup(of_host) ?: vr_engine_pod_volume(pod, volume);
    append_at(host, "Binds",
              json_sprintf("%s:%s:%s%s", source, path, is_read_only ? "ro" : "rw", of_host ? "" : ",nocopy"));
}

static void shape_mounts(const VrContainer *container, json_t *host)
{
    const VrEnginePod *pod = container->pod;
    const json_t *volumes = json_object_get(pod->layout, "volumes");
    size_t index;
    json_t *each;
    mount(pod, VR_POD_WORKSPACE, VR_CONTAINER_ROOT, false, host);
    json_array_foreach (json_object_get(container->member, "volumeMounts"), index, each) {
        const char *name = vr_json_text(each, "name");
        bool is_read_only = vr_json_bool(each, "readOnly") || vr_json_bool(vr_pod_find(volumes, "name", name),
                                                                           "persistentVolumeClaim.readOnly");
        mount(pod, name, vr_json_text(each, "mountPath"), is_read_only, host);
    }
    json_array_foreach (container == pod->lead ? volumes : NULL, index, each) {
        g_autofree char *path = vr_engine_pod_volume_path(each);
        if (!vr_json_at(each, "hostPath") && !vr_str_equal(path, VR_CONTAINER_ROOT))
            mount(pod, vr_json_text(each, "name"), path, false, host);
    }
}

/* --- What the lead holds for all. */

static void shape_lead(const VrEnginePod *pod, json_t *body)
{
    json_auto_t *services = vr_side_service_names(pod->spec->grant.services);
    size_t index, inner;
    const char *key;
    json_t *each, *name;
    json_array_foreach (services, index, name)
        append_at(body, "HostConfig.ExtraHosts", json_sprintf("%s:127.0.0.1", json_string_value(name)));
    json_array_foreach (json_object_get(pod->layout, "hostAliases"), index, each) {
        json_array_foreach (json_object_get(each, "hostnames"), inner, name)
            append_at(body, "HostConfig.ExtraHosts",
                      json_sprintf("%s:%s", json_string_value(name), vr_json_text(each, "ip")));
    }
    vr_json_put_str(body, "Hostname", vr_json_str(pod->layout, "hostname"));
    /* Under a prefix, since proxies and updaters on an engine take their orders from labels. */
    json_object_foreach (vr_json_at(pod->spec->grant.pod, "metadata.labels"), key, each) {
        g_autofree char *label = g_strconcat(VR_LABEL_POD ".", key, NULL);
        json_object_set(json_object_get(body, "Labels"), label, each);
    }
}

bool vr_engine_pod_shape(const VrContainer *container, json_t *body, GError **error)
{
    const VrEnginePod *pod = container->pod;
    json_t *host = json_object_get(body, "HostConfig");
    json_object_set_new(json_object_get(body, "Labels"), VR_LABEL_POD,
                        json_string(container == pod->lead ? VR_POD_LEAD : "member"));
    if (container == pod->lead)
        shape_lead(pod, body);
    else /* what they print is read only when they fail, and must not fill the disk meanwhile */
        vr_json_put(host, "LogConfig",
                    json_pack("{ss s{ss}}", "Type", "json-file", "Config", "max-size", "10m"));
    if (!container->member)
        return true;
    if (!shape_program(container, body, error))
        return false;
    if (!pod->agent)
        return true;
    shape_rights(container, host);
    shape_requests(container->member, host);
    shape_mounts(container, host);
    return shape_user(container, body, error);
}

/* Each key is turned into the piece of a pod that gitlab-runner would make of it, and judged by the rules for
 * pod templates. One that is neither turned nor known to be harmless is refused. */
#include <string.h>

#include "plan_private.h"
#include "varroa/base/text.h"
#include "varroa/model/cloud.h"

#define AMOUNT_KEYS                                                                                          \
    "(pod_|helper_|service_)?(cpu|memory|ephemeral_storage)_(request|limit)(_overwrite_max_allowed)?"
#define HARMLESS_KEYS                                                                                        \
    "^(" AMOUNT_KEYS "|namespace|image|helper_image.*|allowed_.*|pull_policy|services|poll_.*|retry_.*"      \
    "|resource_availability_check_max_attempts|use_service_account_image_pull_secrets|allow_privilege_"      \
    "escalation"                                                                                             \
    "|cap_drop|pod_disruption_budget|(logs|scripts)_base_dir|dns_.*|host_aliases|cleanup_.*"                 \
    "|terminationGracePeriodSeconds|pod_termination_grace_period_seconds|print_pod_warning_events)$"
#define CONTAINER "container."

static json_t *as_it_is(json_t *value)
{
    return json_deep_copy(value);
}

static json_t *in_camel_case(json_t *value)
{
    if (!json_is_object(value))
        return json_deep_copy(value);
    json_t *result = json_object(), *member;
    const char *key;
    json_object_foreach (value, key, member) {
        g_autoptr(GString) name = g_string_new(NULL);
        for (const char *at = vr_str_equal(key, "selinux_type") ? "seLinuxOptions" : key; *at; at++)
            g_string_append_c(name, *at == '_' ? g_ascii_toupper(*++at) : *at);
        json_object_set_new(result, name->str, in_camel_case(member));
    }
    return result;
}

static json_t *as_references(json_t *names)
{
    json_t *references = json_array();
    for (size_t i = 0; i < json_array_size(names); i++)
        json_array_append_new(references, json_pack("{sO}", "name", json_array_get(names, i)));
    return references;
}

/* Whatever they are, they take the same allowance. */
static json_t *as_tolerations(json_t *asked)
{
    return json_is_object(asked) && json_object_size(asked) == 0 ? json_array() : json_pack("[{}]");
}

/* Only what takes an allowance is kept. gitlab-runner reads these keys in any case. */
static json_t *as_affinity(json_t *asked)
{
    json_t *required = json_array(), *rules, *terms;
    const char *kind, *key;
    json_object_foreach (asked, kind, rules) {
        json_object_foreach (g_ascii_strcasecmp(kind, "pod_anti_affinity") == 0 ? rules : NULL, key, terms) {
            if (g_ascii_strncasecmp(key, "required", strlen("required")) == 0 &&
                (!json_is_array(terms) || json_array_size(terms) > 0))
                json_array_append_new(required, json_object());
        }
    }
    return json_pack("{s{so}}", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution",
                     required);
}

static const struct {
    const char *key, *place;
    json_t *(*turn)(json_t *value);
} pieces[] = {
    {"privileged", CONTAINER "securityContext.privileged", as_it_is},
    {"cap_add", CONTAINER "securityContext.capabilities.add", as_it_is},
    {"pod_security_context", "spec.securityContext", in_camel_case},
    {"build_container_security_context", CONTAINER "securityContext", in_camel_case},
    {"helper_container_security_context", CONTAINER "securityContext", in_camel_case},
    {"service_container_security_context", CONTAINER "securityContext", in_camel_case},
    {"init_permissions_container_security_context", CONTAINER "securityContext", in_camel_case},
    {"container_lifecycle", CONTAINER "lifecycle", in_camel_case},
    {"service_account", "spec.serviceAccountName", as_it_is},
    {"automount_service_account_token", "spec.automountServiceAccountToken", as_it_is},
    {"image_pull_secrets", "spec.imagePullSecrets", as_references},
    {"node_selector", "spec.nodeSelector", as_it_is},
    {"node_tolerations", "spec.tolerations", as_tolerations},
    {"node_tolerations_overwrite_allowed", "spec.tolerations", as_tolerations},
    {"affinity", "spec.affinity", as_affinity},
    {"scheduler_name", "spec.schedulerName", as_it_is},
    {"priority_class_name", "spec.priorityClassName", as_it_is},
    {"runtime_class_name", "spec.runtimeClassName", as_it_is},
    {"pod_labels", "metadata.labels", as_it_is},
    {"pod_annotations", "metadata.annotations", as_it_is},
};

static json_t *container_new(const char *name)
{
    return json_pack("{ss ss}", "name", name, "image", "any");
}

/* A pod with only @piece, which it steals, at @place. */
static json_t *pod_with(const char *place, json_t *piece)
{
    json_t *container = container_new("build"),
           *pod = json_pack("{s{s[o]}}", "spec", "containers", container);
    bool is_containers = g_str_has_prefix(place, CONTAINER);
    vr_json_put(is_containers ? container : pod, place + (is_containers ? strlen(CONTAINER) : 0), piece);
    return pod;
}

static json_t *volume_of(const char *type, const json_t *mount)
{
    const char *name = vr_json_text(mount, "name");
    if (vr_str_equal(type, "host_path"))
        return json_pack("{s{ss}}", "hostPath", "path",
                         vr_json_str(mount, "host_path") ?: vr_json_text(mount, "mount_path"));
    if (vr_str_equal(type, "pvc"))
        return json_pack("{s{ss}}", "persistentVolumeClaim", "claimName", name);
    if (vr_str_equal(type, "secret"))
        return json_pack("{s{ss}}", "secret", "secretName", name);
    return json_pack("{s{}}", vr_str_equal(type, "config_map")  ? "configMap"
                              : vr_str_equal(type, "empty_dir") ? "emptyDir"
                                                                : type);
}

static bool judge_volumes(const VrGitLabSite *site, json_t *volumes, GError **error)
{
    const char *type;
    json_t *mounts, *mount;
    size_t index;
    json_object_foreach (volumes, type, mounts) {
        json_array_foreach (mounts, index, mount) {
            g_autofree char *field = g_strdup_printf("volumes.%s[%zu]", type, index);
            json_t *pod =
                pod_with(CONTAINER "volumeMounts",
                         json_pack("[{ss*}]", "mountPropagation", vr_json_str(mount, "mount_propagation")));
            vr_json_put(pod, "spec.volumes", json_pack("[o]", volume_of(type, mount)));
            if (!vr_plan_judge(site, field, pod, error))
                return false;
        }
    }
    return true;
}

static bool judge_key(const VrGitLabSite *site, const json_t *executor, const char *key, json_t *value,
                      GError **error)
{
    if (json_is_false(value) || g_regex_match_simple(HARMLESS_KEYS, key, 0, 0) ||
        (vr_str_equal(key, "node_selector_overwrite_allowed") &&
         !vr_json_at(site->cloud, "kubernetes.nodeSelector")))
        return true;
    if (vr_str_equal(key, "volumes"))
        return judge_volumes(site, value, error);
    for (size_t i = 0; i < G_N_ELEMENTS(pieces); i++) {
        if (!vr_str_equal(key, pieces[i].key))
            continue;
        json_t *pod = pod_with(pieces[i].place, pieces[i].turn(value));
        if (g_str_has_prefix(key, "automount"))
            vr_json_put_str(pod, "spec.serviceAccountName", vr_json_str(executor, "service_account"));
        return vr_plan_judge(site, key, pod, error);
    }
    return vr_fail_field(error, key,
                         "would take jobs past the cloud's rules; remove it, or run the manager yourself, "
                         "with the annotation " VR_GITLAB_CLOUD ": none");
}

/* As gitlab-runner writes them: the effect, by "key=value", or by "key" for any value. */
static json_t *clouds_tolerations(const json_t *settings)
{
    json_t *map = json_object(), *toleration;
    size_t index;
    json_array_foreach (json_object_get(settings, "tolerations"), index, toleration) {
        bool any_value = vr_str_equal(vr_json_str(toleration, "operator"), "Exists");
        g_autofree char *key = g_strconcat(vr_json_text(toleration, "key"), any_value ? NULL : "=",
                                           vr_json_text(toleration, "value"), NULL);
        json_object_set_new(map, key, json_string(vr_json_text(toleration, "effect")));
    }
    return map;
}

/* Every pod gets these anyway, so asking for one needs no allowance. */
static void drop_given(json_t *executor, const json_t *settings, json_t *tolerations)
{
    json_t *own = json_object_get(executor, "node_tolerations"),
           *logins = json_object_get(executor, "image_pull_secrets"), *effect;
    const char *key;
    json_object_foreach (tolerations, key, effect) {
        if (vr_json_same(json_object_get(own, key), effect))
            json_object_del(own, key);
    }
    for (size_t i = json_array_size(logins); i-- > 0;) {
        if (vr_json_contains(json_object_get(settings, "imagePullSecrets"),
                             json_string_value(json_array_get(logins, i))))
            json_array_remove(logins, i);
    }
    if (vr_json_same(json_object_get(executor, "service_account"),
                     json_object_get(settings, "workloadServiceAccount")))
        json_object_del(executor, "service_account");
}

/* Adds the members of @given, which may be NULL, to the map or list at @path. */
static void add_all(json_t *executor, const char *path, json_t *given)
{
    if (json_object_size(given) + json_array_size(given) == 0)
        return;
    if (!vr_json_at(executor, path))
        vr_json_put(executor, path, json_is_array(given) ? json_array() : json_object());
    json_object_update(vr_json_at(executor, path), given);
    json_array_extend(vr_json_at(executor, path), given);
}

static void add_given(const VrGitLabSite *site, json_t *executor, const json_t *settings, json_t *tolerations)
{
    json_auto_t *claims = json_array();
    size_t index;
    json_t *claim;
    json_array_foreach (json_object_get(settings, "volumeClaims"), index, claim) {
        if (!vr_pod_find(vr_json_at(executor, "volumes.pvc"), "mount_path", vr_json_text(claim, "mountPath")))
            json_array_append_new(claims, json_pack("{ss ss}", "name", vr_json_text(claim, "claimName"),
                                                    "mount_path", vr_json_text(claim, "mountPath")));
    }
    add_all(executor, "volumes.pvc", claims);
    add_all(executor, "node_tolerations", tolerations);
    add_all(executor, "node_selector", json_object_get(settings, "nodeSelector"));
    add_all(executor, "image_pull_secrets", json_object_get(settings, "imagePullSecrets"));
    json_object_update_missing_new(
        executor,
        json_pack("{ss* sb ss*}", "image", vr_json_str(site->cloud, "defaultImage"),
                  "automount_service_account_token", vr_json_at(executor, "service_account") != NULL,
                  "service_account", vr_json_str(settings, "workloadServiceAccount")));
    if (!vr_json_at(executor, "pod_security_context.seccomp_profile"))
        vr_json_put_str(executor, "pod_security_context.seccomp_profile.type", "RuntimeDefault");
    vr_plan_pull_policy(site, vr_json_str(settings, "imagePullPolicy"), executor);
}

/* Copies between the amounts of @container and the keys of @executor that begin with @of. */
static void copy_amounts(json_t *executor, const char *of, json_t *container, bool to_executor)
{
    static const char *const resources[] = {"cpu", "memory", "ephemeral-storage"};
    static const char *const sides[] = {"request", "limit"};
    for (size_t i = 0; i < G_N_ELEMENTS(resources) * G_N_ELEMENTS(sides); i++) {
        g_autofree char *key =
            g_strdelimit(g_strconcat(of, resources[i / 2], "_", sides[i % 2], NULL), "-", '_');
        g_autofree char *path = g_strconcat("resources.", sides[i % 2], "s.", resources[i / 2], NULL);
        if (to_executor)
            vr_json_put_str(executor, key, vr_json_str(container, path));
        else
            vr_json_put_str(container, path, vr_json_str(executor, key));
    }
}

/* The containers with the NULL-terminated @prefixes share the Cloud's limits. */
static bool limit_together(const VrGitLabSite *site, json_t *executor, const char *const *prefixes,
                           json_t *notes, GError **error)
{
    json_t *containers = json_array();
    json_auto_t *pod = json_pack("{s{so}}", "spec", "containers", containers), *lowered = json_array();
    for (size_t i = 0; prefixes[i]; i++) {
        g_autofree char *name =
            *prefixes[i] ? g_strndup(prefixes[i], strlen(prefixes[i]) - 1) : g_strdup("build");
        json_array_append_new(containers, container_new(name));
        copy_amounts(executor, prefixes[i], json_array_get(containers, i), false);
    }
    if (!vr_pod_limit(site->cloud, pod, lowered, error)) {
        g_prefix_error(error, "%s*_limit or *_request: ", prefixes[0]);
        return false;
    }
    for (size_t i = 0; prefixes[i]; i++)
        copy_amounts(executor, prefixes[i], json_array_get(containers, i), true);
    if (json_array_size(lowered) > 0)
        json_array_append_new(notes,
                              json_sprintf("%s*_limit: lowered to fit the cloud's limits", prefixes[0]));
    return true;
}

/* A job could overwrite a limit with 0, which is none. And a whole pod's amounts would reserve more. */
static void drop_ways_round_limits(const VrGitLabSite *site, json_t *executor, json_t *notes)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (executor, next, key, value) {
        bool is_bounded = strstr(key, "ephemeral") ||
                          vr_json_at(site->cloud, strstr(key, "cpu") ? "limits.cpu" : "limits.memory");
        if (!is_bounded ||
            !g_regex_match_simple("^pod_(cpu|memory)_|_limit_overwrite_max_allowed$", key, 0, 0))
            continue;
        json_array_append_new(notes,
                              json_sprintf("%s: is ignored, since the cloud limits that resource", key));
        json_object_del(executor, key);
    }
}

bool vr_plan_pod_jobs(const VrGitLabSite *site, json_t *executor, json_t *notes, GError **error)
{
    const json_t *settings = json_object_get(site->cloud, "kubernetes");
    if (!vr_str_equal(vr_json_str(executor, "namespace"), site->namespace))
        return vr_fail_field(error, "namespace", "is not %s, where the cloud puts the team's pods; remove it",
                             site->namespace);
    json_auto_t *tolerations = clouds_tolerations(settings);
    drop_given(executor, settings, tolerations);
    const char *key;
    json_t *value;
    json_object_foreach (executor, key, value) {
        if (!judge_key(site, executor, key, value, error))
            return false;
    }
    add_given(site, executor, settings, tolerations);
    drop_ways_round_limits(site, executor, notes);
    return limit_together(site, executor, (const char *[]){"", "helper_", NULL}, notes, error) &&
           limit_together(site, executor, (const char *[]){"service_", NULL}, notes, error);
}

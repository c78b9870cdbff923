#include <string.h>

#include "cloud_private.h"
#include "varroa/base/text.h"
#include "varroa/model/image.h"
#include "varroa/model/names.h"
#include "varroa/model/quantity.h"
#include "varroa/model/secret.h"

#define DAY_SECONDS INT64_C(86400)

static bool check_operator(const char *text, GError **error)
{
    return vr_str_equal(text, "Equal") || vr_str_equal(text, "Exists") ||
           vr_fail(error, VR_ERROR_INVALID, "must be Equal or Exists");
}

static bool check_effect(const char *text, GError **error)
{
    return g_strv_contains((const char *[]){"NoSchedule", "PreferNoSchedule", "NoExecute", NULL}, text) ||
           vr_fail(error, VR_ERROR_INVALID, "must be NoSchedule, PreferNoSchedule or NoExecute");
}

bool vr_check_host_path(const char *text, GError **error)
{
    g_autofree char *plain = g_canonicalize_filename(text, "/");
    return vr_str_equal(plain, text) ||
           vr_fail(error, VR_ERROR_INVALID, "must be an absolute path, with no \"..\" and no final slash");
}

static bool check_mount_path(const char *text, GError **error)
{
    if (!vr_check_host_path(text, error))
        return false;
    if (strlen(text) <= 1 || vr_str_equal(text, VR_CONTAINER_ROOT) ||
        g_str_has_prefix(text, VR_CONTAINER_ROOT "/"))
        return vr_fail(error, VR_ERROR_INVALID, "must lie outside " VR_CONTAINER_ROOT ", as /cache does");
    return true;
}

static const VrField resources_fields[] = {
    {"cpu", VR_FIELD_QUANTITY, "CPUs.", .fallback = "\"2\"", .check = vr_check_cpu},
    {"memory", VR_FIELD_QUANTITY, "Memory.", .fallback = "\"2Gi\"", .check = vr_check_memory},
    {"ephemeralStorage", VR_FIELD_QUANTITY, "Disk, the workspace included.", .fallback = "\"4Gi\"",
     .check = vr_check_memory},
    {0},
};

static const VrField toleration_fields[] = {
    {"key", VR_FIELD_STRING, "The taint's key. Without it, every taint."},
    {"operator", VR_FIELD_STRING, "`Equal`, which is the default, or `Exists`.", .check = check_operator},
    {"value", VR_FIELD_STRING, "The taint's value, for `Equal`."},
    {"effect", VR_FIELD_STRING, "The taint's effect. Without it, any.", .check = check_effect},
    {"tolerationSeconds", VR_FIELD_INTEGER, "How long a pod outlasts a `NoExecute` taint.",
     .most = INT32_MAX},
    {0},
};

static const VrField claim_fields[] = {
    {"claimName", VR_FIELD_STRING, "A PersistentVolumeClaim in the pods' namespace.", .required = true,
     .check = vr_check_dns_subdomain},
    {"mountPath", VR_FIELD_STRING, "Where builds see it.", .required = true, .check = check_mount_path},
    {0},
};

const VrField vr_pod_template_fields[] = {
    {"name", VR_FIELD_STRING, "What `inheritFrom` calls it.", .required = true,
     .check = vr_check_network_name},
    {"yaml", VR_FIELD_STRING, "A Pod, or part of one.", .required = true, .max_bytes = VR_POD_MAX_BYTES / 4},
    {0},
};

static const VrField allowance_fields[] = {
    {"teams", VR_FIELD_LIST, "Who is allowed this.", .required = true, .most = 10000,
     .check = vr_check_dns_subdomain},
    {"privileged", VR_FIELD_BOOLEAN,
     "Privileged containers, added capabilities, sysctls, and looser security profiles."},
    {"hostNamespaces", VR_FIELD_BOOLEAN, "The node's network, ports, processes and IPC."},
    {"hostPaths", VR_FIELD_LIST, "Exactly these paths of the node.", .most = 64, .check = vr_check_host_path},
    {"serviceAccounts", VR_FIELD_LIST, "Running as these, with their tokens.", .most = 64,
     .check = vr_check_dns_subdomain},
    {"claims", VR_FIELD_LIST, "Mounting these PersistentVolumeClaims.", .most = 64,
     .check = vr_check_dns_subdomain},
    {"secrets", VR_FIELD_LIST, "Reading these Secrets of the pods' namespace, or pulling with them.",
     .most = 64, .check = vr_check_dns_subdomain},
    {"annotations", VR_FIELD_LIST, "Setting annotations with these keys.", .most = 64},
    {"scheduling", VR_FIELD_BOOLEAN,
     "Its own tolerations, node name, scheduler, priority and runtime class, and required anti-affinity."},
    {0},
};

static bool check_access_mode(const char *text, GError **error)
{
    return vr_str_equal(text, "ReadWriteMany") || vr_str_equal(text, "ReadWriteOnce") ||
           vr_fail(error, VR_ERROR_INVALID, "must be ReadWriteMany or ReadWriteOnce");
}

static const VrField store_fields[] = {
    {"storageClassName", VR_FIELD_STRING,
     "Each team gets a claim of this class, and so does each fork's pull request.",
     .check = vr_check_dns_subdomain},
    {"size", VR_FIELD_QUANTITY, "Of each claim. By default, 10Gi.", .check = vr_check_memory},
    {"accessMode", VR_FIELD_STRING,
     "`ReadWriteMany`, which is the default, or `ReadWriteOnce` if builds have one node.",
     .check = check_access_mode},
    {"hostPath", VR_FIELD_STRING,
     "In place of claims: a directory of each node, in which each gets a directory.",
     .check = vr_check_host_path},
    {"maxIdle", VR_FIELD_STRING, "How long one may go unused.", .fallback = "\"7d\"", .check = vr_check_span},
    {0},
};

const VrField vr_kubernetes_fields[] = {
    {"namespace", VR_FIELD_STRING, "Where the Jobs go. By default, each team's `agentNamespace`.",
     .check = vr_check_dns_label},
    {"kubeconfigSecretRef", VR_FIELD_REFERENCE,
     "A Secret in `varroa-system` with the key `kubeconfig`. By default, the cell's own access.",
     .check = vr_check_dns_subdomain},
    {"context", VR_FIELD_STRING, "The kubeconfig's context. By default, its current one."},
    {"helperImage", VR_FIELD_STRING, "The trusted image that moves files, and shuts off the network.",
     .fallback = "\"varroa-helper:local\"", .check = vr_check_image},
    {"imagePullPolicy", VR_FIELD_STRING, "`IfNotPresent`, `Always` or `Never`.",
     .fallback = "\"IfNotPresent\"", .check = vr_check_pull_policy},
    {"workloadServiceAccount", VR_FIELD_STRING,
     "What pods run as, without its token. By default, the namespace's `default`.",
     .check = vr_check_dns_subdomain},
    {"podStartTimeoutSeconds", VR_FIELD_INTEGER,
     "For scheduling and pulling, which the build's timeout does not count.", .least = 1, .most = DAY_SECONDS,
     .fallback = "120"},
    {"resultCollectionTimeoutSeconds", VR_FIELD_INTEGER, "For each transfer of files through the helper.",
     .least = 1, .most = DAY_SECONDS, .fallback = "60"},
    {"jobTtlSeconds", VR_FIELD_INTEGER, "How long the cluster keeps a finished Job that no cell deleted.",
     .most = 30 * DAY_SECONDS, .fallback = "300"},
    {"activeDeadlineGraceSeconds", VR_FIELD_INTEGER,
     "How long after its other timeouts the cluster ends a Job by itself.", .most = DAY_SECONDS,
     .fallback = "60"},
    {"orphanCleanupIntervalSeconds", VR_FIELD_INTEGER,
     "How often the Jobs of runs that are over are looked for.", .least = 1, .most = DAY_SECONDS,
     .fallback = "30"},
    {"workspaceSizeLimit", VR_FIELD_QUANTITY, "A pod whose workspace outgrows it is evicted.",
     .fallback = "\"4Gi\"", .check = vr_check_memory},
    {"defaultResources", VR_FIELD_OBJECT, "The request and limit of a build that names none.",
     .fallback = "{}", .fields = resources_fields},
    {"nodeSelector", VR_FIELD_MAP, "The labels of the nodes that may run builds.", .most = 64},
    {"tolerations", VR_FIELD_RECORDS, "The taints that builds tolerate.", .most = 64,
     .fields = toleration_fields},
    {"imagePullSecrets", VR_FIELD_LIST,
     "Secrets in the pods' namespace, whose logins serve all of the cloud's teams.", .most = 64,
     .check = vr_check_dns_subdomain},
    {"volumeClaims", VR_FIELD_RECORDS, "Volumes that every build mounts, such as a cache.", .most = 16,
     .fields = claim_fields},
    {"store", VR_FIELD_OBJECT, "Where checkouts and caches stay warm between builds. By default, nowhere.",
     .fields = store_fields},
    {"podTemplates", VR_FIELD_RECORDS, "What pipelines may inherit from.", .most = 64,
     .fields = vr_pod_template_fields},
    {"allowances", VR_FIELD_RECORDS, "What teams' pod templates may have, beyond what any may.", .most = 256,
     .fields = allowance_fields},
    {0},
};

static bool check_distinct(const json_t *spec, const char *list, const char *key, GError **error)
{
    const char *type = vr_cloud_type_of(spec)->name;
    size_t index;
    json_t *item, *items = vr_json_at(json_object_get(spec, type), list);
    json_array_foreach (items, index, item) {
        g_autofree char *field = g_strdup_printf("spec.%s.%s[%zu].%s", type, list, index, key);
        if (vr_pod_find(items, key, vr_json_text(item, key)) != item)
            return vr_fail_field(error, field, "is the same as an earlier one's; change or remove one");
    }
    return true;
}

static bool check_tolerations(const json_t *tolerations, GError **error)
{
    size_t index;
    json_t *toleration;
    json_array_foreach (tolerations, index, toleration) {
        g_autofree char *field = g_strdup_printf("spec.kubernetes.tolerations[%zu]", index);
        bool takes_any_value = vr_str_equal(vr_json_str(toleration, "operator"), "Exists");
        if (takes_any_value ? vr_json_at(toleration, "value") != NULL : !vr_json_at(toleration, "key"))
            return vr_fail_field(error, field,
                                 "needs a key, or the operator Exists; and with Exists, no value");
    }
    return true;
}

bool vr_pod_templates_check(const json_t *spec, GError **error)
{
    const char *type = vr_cloud_type_of(spec)->name;
    size_t index;
    json_t *template;
    if (!check_distinct(spec, "podTemplates", "name", error))
        return false;
    json_array_foreach (vr_json_at(json_object_get(spec, type), "podTemplates"), index, template) {
        g_autoptr(GError) fault = NULL;
        g_autofree char *field = g_strdup_printf("spec.%s.podTemplates[%zu].yaml", type, index);
        json_auto_t *heir = json_pack("{s[O]}", "inheritFrom", json_object_get(template, "name"));
        json_auto_t *notes = json_array(), *pod = vr_pod_merge(spec, heir, notes, &fault);
        if (!pod || !vr_pod_judge(spec, NULL, pod, &fault))
            return vr_fail_field(error, field, "%s", fault->message);
    }
    return true;
}

static bool check_store(const json_t *store, GError **error)
{
    const char *directory = vr_json_str(store, "hostPath");
    if (store && !directory == !vr_json_at(store, "storageClassName"))
        return vr_fail_field(error, "spec.kubernetes.store",
                             "needs exactly one of storageClassName and hostPath");
    if (directory && (vr_json_at(store, "size") || vr_json_at(store, "accessMode")))
        return vr_fail_field(error, "spec.kubernetes.store",
                             "a hostPath has no size or accessMode; remove that");
    return true;
}

static bool check(const json_t *spec, GError **error)
{
    const json_t *settings = json_object_get(spec, "kubernetes");
    if (vr_json_at(spec, "limits.networks"))
        return vr_fail_field(error, "spec.limits.networks", "Kubernetes has no named networks; remove it");
    if (vr_json_at(spec, "limits.memorySwap"))
        return vr_fail_field(error, "spec.limits.memorySwap",
                             "Kubernetes gives a pod no swap of its choosing; remove it");
    return check_tolerations(json_object_get(settings, "tolerations"), error) &&
           check_distinct(spec, "volumeClaims", "mountPath", error) &&
           check_store(json_object_get(settings, "store"), error) && vr_pod_templates_check(spec, error);
}

static VrCloudSettings read_settings(const json_t *settings)
{
    return (VrCloudSettings){.address = vr_json_str(settings, "context"),
                             .credential_secret = vr_json_str(settings, "kubeconfigSecretRef"),
                             .pull_policy = vr_json_str(settings, "imagePullPolicy"),
                             .namespace = vr_json_str(settings, "namespace"),
                             .default_cpu = vr_json_str(settings, "defaultResources.cpu"),
                             .default_memory = vr_json_str(settings, "defaultResources.memory")};
}

const VrCloudType vr_cloud_type_kubernetes = {
    .name = "kubernetes",
    .title = "Kubernetes",
    .place = "cluster",
    .runs_pods = true,
    .has_namespaces = true,
    .keeps_services = true,
    .measures_capacity = true,
    .check = check,
    .read_settings = read_settings,
    .read_credential = vr_secret_kubeconfig,
    .credential_key = "kubeconfig",
};

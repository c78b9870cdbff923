/* A field that is not named here is refused, so that what a later Kubernetes adds is too. */
#include <string.h>

#include "cloud_private.h"
#include "varroa/base/text.h"
#include "varroa/model/fence.h"
#include "varroa/model/image.h"
#include "varroa/model/names.h"

#define MAX_CONTAINERS 32

typedef enum {
    TEXT,
    NUMBER,
    FLAG,
    OBJECT,
    ANY,     /* nothing in it can do harm, or its allowance covers it all */
    DROPPED, /* the Job decides it */
} Shape;

typedef struct Rule {
    const char *names; /* split by spaces; "[]" follows a list's, and "*" is any */
    Shape shape;
    const struct Rule *parts;
    const char *allowance; /* the field of the Cloud's allowances that it takes */
    const char *harmless;  /* a text that takes none; nor does false, or an empty list */
    bool is_required;      /* since its parent would otherwise pass with no allowance */
} Rule;

#define PARTS(...) OBJECT, ((const Rule[]){__VA_ARGS__, {0}})

static const Rule texts[] = {{"*"}, {0}};
static const Rule profile[] = {{"type", .allowance = "privileged", .harmless = "RuntimeDefault"},
                               {"localhostProfile", .allowance = "privileged"},
                               {0}};

static const Rule security[] = {
    {"runAsUser runAsGroup fsGroup supplementalGroups[]", NUMBER},
    {"runAsNonRoot readOnlyRootFilesystem allowPrivilegeEscalation", FLAG},
    {"fsGroupChangePolicy"},
    {"privileged", FLAG, .allowance = "privileged"},
    {"capabilities", PARTS({"drop[]"}, {"add[]", .allowance = "privileged"})},
    {"seccompProfile appArmorProfile", OBJECT, profile},
    {"procMount", .allowance = "privileged", .harmless = "Default"},
    {"seLinuxOptions sysctls[]", ANY, .allowance = "privileged"},
    {0},
};

/* Without "host", by which the node would dial anything. */
static const Rule action[] = {
    {"exec", PARTS({"command[]"})},
    {"httpGet tcpSocket grpc", PARTS({"path scheme service"}, {"port httpHeaders", ANY})},
    {"initialDelaySeconds periodSeconds timeoutSeconds successThreshold failureThreshold", NUMBER},
    {0},
};

static const Rule key_item[] = {{"key path"}, {"mode", NUMBER}, {0}};
static const Rule config_map[] = {
    {"name key"}, {"optional", FLAG}, {"defaultMode", NUMBER}, {"items[]", OBJECT, key_item}, {0}};
static const Rule secret[] = {{"name secretName", .allowance = "secrets"},
                              {"key"},
                              {"optional", FLAG},
                              {"defaultMode", NUMBER},
                              {"items[]", OBJECT, key_item},
                              {0}};
static const Rule value_source[] = {{"secretKeyRef", OBJECT, secret},
                                    {"configMapKeyRef", OBJECT, config_map},
                                    {"fieldRef resourceFieldRef", ANY},
                                    {0}};

static const Rule container[] = {
    {"name image imagePullPolicy command[] args[] workingDir restartPolicy terminationMessagePath"},
    {"terminationMessagePolicy", DROPPED},
    {"tty stdin stdinOnce", FLAG},
    {"env[]", PARTS({"name value"}, {"valueFrom", OBJECT, value_source})},
    {"envFrom[]", PARTS({"prefix"}, {"secretRef", OBJECT, secret}, {"configMapRef", OBJECT, config_map})},
    {"resources", PARTS({"requests limits", OBJECT, texts})},
    {"volumeMounts[]", PARTS({"name mountPath subPath subPathExpr"}, {"readOnly", FLAG},
                             {"mountPropagation", .allowance = "privileged", .harmless = "None"})},
    {"ports[]", PARTS({"name protocol"}, {"containerPort", NUMBER},
                      {"hostPort", NUMBER, .allowance = "hostNamespaces"})},
    {"securityContext", OBJECT, security},
    {"livenessProbe readinessProbe startupProbe", OBJECT, action},
    {"lifecycle", PARTS({"postStart preStop", OBJECT, action})},
    {0},
};

static const Rule projection[] = {
    {"secret", OBJECT, secret},
    {"configMap", OBJECT, config_map},
    {"downwardAPI", ANY},
    {"serviceAccountToken", ANY, .allowance = "serviceAccounts"},
    {0},
};

static const Rule volume[] = {
    {"name"},
    {"emptyDir", PARTS({"medium sizeLimit"})},
    {"hostPath", PARTS({"path", .allowance = "hostPaths", .is_required = true}, {"type"})},
    {"persistentVolumeClaim",
     PARTS({"claimName", .allowance = "claims", .is_required = true}, {"readOnly", FLAG})},
    {"secret", OBJECT, secret},
    {"configMap", OBJECT, config_map},
    {"downwardAPI", ANY},
    {"projected", PARTS({"defaultMode", NUMBER}, {"sources[]", OBJECT, projection})},
    {0},
};

/* The scheduler holds other pods to a required anti-affinity too, so one could keep them off every node. */
static const Rule affinity[] = {
    {"nodeAffinity podAffinity", ANY},
    {"podAntiAffinity",
     PARTS({"preferredDuringSchedulingIgnoredDuringExecution", ANY},
           {"requiredDuringSchedulingIgnoredDuringExecution[]", ANY, .allowance = "scheduling"})},
    {0},
};

static const Rule pod_spec[] = {
    {"containers[] initContainers[]", OBJECT, container},
    {"volumes[]", OBJECT, volume},
    {"securityContext", OBJECT, security},
    {"serviceAccountName serviceAccount", .allowance = "serviceAccounts"},
    {"automountServiceAccountToken", FLAG, .allowance = "serviceAccounts"},
    {"imagePullSecrets[]", PARTS({"name", .allowance = "secrets"})},
    {"hostNetwork hostPID hostIPC", FLAG, .allowance = "hostNamespaces"},
    {"nodeSelector", OBJECT, texts},
    {"affinity", OBJECT, affinity},
    {"topologySpreadConstraints hostAliases dnsConfig", ANY},
    {"tolerations[]", ANY, .allowance = "scheduling"},
    {"nodeName schedulerName priorityClassName runtimeClassName", .allowance = "scheduling"},
    {"hostname subdomain dnsPolicy"},
    {"shareProcessNamespace enableServiceLinks", FLAG},
    {"activeDeadlineSeconds", NUMBER},
    {"restartPolicy terminationGracePeriodSeconds", DROPPED},
    {0},
};

static const Rule whole_pod[] = {
    {"apiVersion kind", DROPPED},
    {"metadata", PARTS({"name generateName", DROPPED}, {"namespace"}, {"labels annotations", OBJECT, texts})},
    {"spec", OBJECT, pod_spec},
    {0},
};

typedef struct {
    const json_t *settings, *pod;
    const char *team;
    const VrCloudType *type;
} Case;

/* A NULL @subject asks for an allowance that is true or false. */
static bool is_allowed(const Case *judged, const char *allowance, const char *subject)
{
    size_t index;
    json_t *entry;
    /* On an engine a claim is a volume of the team's own. */
    if (!judged->type->runs_pods && vr_str_equal(allowance, "claims"))
        return true;
    json_array_foreach (json_object_get(judged->settings, "allowances"), index, entry) {
        if (vr_json_contains(json_object_get(entry, "teams"), judged->team ?: "") &&
            (subject ? vr_json_contains(json_object_get(entry, allowance), subject)
                     : vr_json_bool(entry, allowance)))
            return true;
    }
    return !judged->team ||
           (vr_str_equal(allowance, "claims") &&
            vr_pod_find(json_object_get(judged->settings, "volumeClaims"), "claimName", subject));
}

static bool require(const Case *judged, const char *allowance, const char *subject, const char *path,
                    GError **error)
{
    if (is_allowed(judged, allowance, subject))
        return true;
    g_autofree char *setting = subject ? g_strdup_printf("[%s]", subject) : g_strdup("true");
    return vr_fail_field(error, path,
                         "is not allowed for team %s; remove it, or ask an admin to add {teams: [%s], %s: "
                         "%.300s} to the cloud's spec.%s.allowances",
                         judged->team, judged->team, allowance, setting, judged->type->name);
}

static bool check_allowance(const Case *judged, const Rule *rule, const json_t *value, const char *path,
                            GError **error)
{
    if (!rule->allowance || json_is_false(value) ||
        (rule->harmless && vr_str_equal(json_string_value(value), rule->harmless)))
        return true;
    if (g_strv_contains((const char *[]){"privileged", "hostNamespaces", "scheduling", NULL},
                        rule->allowance))
        return require(judged, rule->allowance, NULL, path, error);
    /* What is not a name asks for the token of the pod's own account. */
    const char *subject = json_string_value(value) ?: vr_json_str(judged->pod, "spec.serviceAccountName") ?: vr_json_str(judged->pod, "spec.serviceAccount");
    return subject || !judged->team
               ? require(judged, rule->allowance, subject, path, error)
               : vr_fail_field(
                     error, path,
                     "needs a spec.serviceAccountName that the cloud's spec.kubernetes.allowances have");
}

/* Jenkins reads a scalar as whichever type its field has. NULL if it cannot be that. */
static json_t *convert(Shape shape, json_t *value)
{
    const char *text = json_string_value(value);
    guint64 number;
    if (shape == TEXT && json_is_number(value))
        return json_sprintf("%.15g", json_number_value(value));
    if (shape == TEXT && json_is_boolean(value))
        return json_string(json_is_true(value) ? "true" : "false");
    if (shape == NUMBER && text &&
        g_ascii_string_to_unsigned(text, *text == '0' ? 8 : 10, 0, INT64_MAX, &number, NULL))
        return json_integer((json_int_t)number);
    if (shape == FLAG && (vr_str_equal(text, "true") || vr_str_equal(text, "false")))
        return json_boolean(*text == 't');
    bool fits = shape == TEXT     ? text != NULL
                : shape == NUMBER ? json_is_integer(value)
                : shape == FLAG   ? json_is_boolean(value)
                                  : shape == ANY || json_is_object(value);
    return fits ? json_incref(value) : NULL;
}

static bool judge_object(const Case *judged, const Rule *rules, json_t *object, const char *path,
                         GError **error);

/* The value to keep in its place. */
static json_t *judge_value(const Case *judged, const Rule *rule, json_t *given, const char *path,
                           GError **error)
{
    static const char *const wanted[] = {
        [TEXT] = "text", [NUMBER] = "a whole number", [FLAG] = "true or false", [OBJECT] = "a mapping"};
    json_auto_t *value = convert(rule->shape, given);
    bool good = value ? check_allowance(judged, rule, value, path, error) &&
                            (!rule->parts || judge_object(judged, rule->parts, value, path, error))
                      : vr_fail_field(error, path, "must be %s", wanted[rule->shape]);
    return good ? json_incref(value) : NULL;
}

static json_t *judge_list(const Case *judged, const Rule *rule, json_t *list, const char *path,
                          GError **error)
{
    bool good = json_is_array(list) || vr_fail_field(error, path, "must be a list");
    for (size_t i = 0; good && i < json_array_size(list); i++) {
        /* Merging has made its number meaningless. */
        const char *name = vr_json_str(json_array_get(list, i), "name");
        g_autofree char *item_path =
            name ? g_strdup_printf("%s[%.63s]", path, name) : g_strdup_printf("%s[%zu]", path, i);
        good = json_array_set_new(list, i,
                                  judge_value(judged, rule, json_array_get(list, i), item_path, error)) == 0;
    }
    return good ? json_incref(list) : NULL;
}

static const Rule *find_rule(const Rule *rules, const char *key, const char *path, bool *is_list,
                             GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (; rules->names; rules++) {
        g_auto(GStrv) names = g_strsplit(rules->names, " ", -1);
        for (char **name = names; *name; name++) {
            *is_list = g_str_has_suffix(*name, "[]");
            (*name)[strcspn(*name, "[")] = '\0';
            if (vr_str_equal(*name, key) || vr_str_equal(*name, "*"))
                return rules;
            g_strv_builder_add(builder, *name);
        }
    }
    g_auto(GStrv) known = g_strv_builder_end(builder);
    g_autofree char *suggestion = vr_text_suggest(key, (const char *const *)known);
    vr_fail_field(error, path, "is not a field that a pod template may have there%s",
                  *suggestion ? suggestion : "; remove it, or check its indentation");
    return NULL;
}

static bool judge_object(const Case *judged, const Rule *rules, json_t *object, const char *path,
                         GError **error)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (object, next, key, value) {
        g_autofree char *field = vr_field_path(path, key);
        bool is_list;
        const Rule *rule = find_rule(rules, key, field, &is_list, error);
        if (rule && (rule->shape == DROPPED || json_is_null(value)))
            json_object_del(object, key);
        else if (!rule || json_object_set_new(
                              object, key,
                              (is_list ? judge_list : judge_value)(judged, rule, value, field, error)) < 0)
            return false;
    }
    for (; judged->team && rules->names; rules++) {
        if (rules->is_required && !json_object_get(object, rules->names))
            return vr_fail_field(error, path, "needs a %s; add one, or remove the volume", rules->names);
    }
    return true;
}

static bool is_reserved_key(const char *key)
{
    return vr_label_is_reserved(key) ||
           g_regex_match_simple("^(([^/]*\\.)?varroa\\.dev/|batch\\.kubernetes\\.io/"
                                "|(job-name|controller-uid|app\\.kubernetes\\.io/managed-by)$)",
                                key, G_REGEX_CASELESS, 0);
}

static bool judge_metadata(const Case *judged, GError **error)
{
    static const char *const harmless[] = {"cluster-autoscaler.kubernetes.io/safe-to-evict",
                                           "karpenter.sh/do-not-disrupt", NULL};
    const char *key, *namespace = vr_json_str(judged->pod, "metadata.namespace");
    json_t *value;
    if (namespace && !vr_str_equal(namespace, vr_json_str(judged->settings, "namespace")))
        return vr_fail_field(error, "metadata.namespace",
                             "is not the cloud's spec.kubernetes.namespace; remove it");
    json_object_foreach (vr_json_at(judged->pod, "metadata.labels"), key, value) {
        g_autofree char *field = vr_field_path("metadata.labels", key);
        if (is_reserved_key(key) || vr_label_is_reserved(json_string_value(value)))
            return vr_fail_field(error, field, "is a reserved label, which no template may set; remove it");
    }
    /* Admission controllers hand out identities, networks and sidecars by annotation. */
    json_object_foreach (vr_json_at(judged->pod, "metadata.annotations"), key, value) {
        g_autofree char *field = vr_field_path("metadata.annotations", key);
        if (!g_strv_contains(harmless, key) && !require(judged, "annotations", key, field, error))
            return false;
    }
    json_object_foreach (vr_json_at(judged->pod, "spec.nodeSelector"), key, value) {
        g_autofree char *field = vr_field_path("spec.nodeSelector", key);
        if (!json_equal(json_object_get(json_object_get(judged->settings, "nodeSelector"), key) ?: value,
                        value))
            return vr_fail_field(error, field,
                                 "differs from the cloud's spec.kubernetes.nodeSelector; remove it");
    }
    return true;
}

/* A Cloud's own template may leave images to those that inherit from it. */
static bool judge_containers(const Case *judged, GError **error)
{
    json_auto_t *all = vr_pod_containers(judged->pod);
    if (json_array_size(all) > MAX_CONTAINERS)
        return vr_fail_field(error, "spec.containers", "has more than the limit of %d", MAX_CONTAINERS);
    size_t index;
    json_t *each;
    json_array_foreach (all, index, each) {
        const char *name = vr_json_text(each, "name"), *image = vr_json_str(each, "image");
        g_autofree char *field = g_strdup_printf("spec.containers[%.63s]", name);
        g_autoptr(GError) fault = NULL;
        if (!vr_check_dns_label(name, &fault) || vr_pod_find(all, "name", name) != each)
            return vr_fail_field(error, field, "its name %s",
                                 fault ? fault->message : "is another container's too");
        if (image ? !vr_check_image(image, &fault) : judged->team && !vr_str_equal(name, VR_POD_AGENT))
            return vr_fail_field(error, field, "its image %s", fault ? fault->message : "is required");
        if (vr_pod_find(json_object_get(each, "volumeMounts"), "mountPath", VR_CONTAINER_ROOT))
            return vr_fail_field(error, field,
                                 "mounts a volume at " VR_CONTAINER_ROOT
                                 ", where the workspace is; choose another mountPath");
        const json_t *mounts = json_object_get(each, "volumeMounts");
        if (vr_str_equal(name, VR_POD_STORE) || vr_pod_find(mounts, "name", VR_POD_STORE) ||
            vr_pod_find(mounts, "mountPath", VR_CONTAINER_STORE))
            return vr_fail_field(error, field,
                                 "uses the name " VR_POD_STORE ", which is the cloud's own; choose another");
    }
    if (vr_pod_find(vr_json_at(judged->pod, "spec.volumes"), "name", VR_POD_STORE))
        return vr_fail_field(error, "spec.volumes[" VR_POD_STORE "]",
                             "has a name that is the cloud's own; choose another");
    return true;
}

bool vr_pod_judge(const json_t *spec, const char *team, json_t *pod, GError **error)
{
    const VrCloudType *type = vr_cloud_type_of(spec);
    const Case judged = {json_object_get(spec, type->name), pod, team, type};
    return judge_object(&judged, whole_pod, pod, "", error) && judge_metadata(&judged, error) &&
           judge_containers(&judged, error);
}

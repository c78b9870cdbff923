#include <string.h>

#include "varroa/base/text.h"
#include "varroa/kube/diagnosis.h"

#define UNBOUNDED 1000000

static double amount_of(const json_t *quantity)
{
    static const struct {
        const char *suffix;
        double size;
    } units[] = {{"m", 1e-3},    {"k", 1e3},     {"M", 1e6},     {"G", 1e9},     {"T", 1e12},   {"P", 1e15},
                 {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"Pi", 0x1p50}};
    char *suffix;
    double value = g_ascii_strtod(json_string_value(quantity) ?: "0", &suffix);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        value *= vr_str_equal(suffix, units[i].suffix) ? units[i].size : 1;
    return value;
}

/* What one build uses of a quota's or a node's @resource. */
static double need_of(const json_t *pod, const char *resource)
{
    if (g_strv_contains((const char *[]){"pods", "count/pods", "count/jobs.batch", NULL}, resource))
        return 1;
    const char *side = g_str_has_prefix(resource, "limits.") ? "resources.limits" : "resources.requests";
    const char *name = g_str_has_prefix(resource, "limits.") || g_str_has_prefix(resource, "requests.")
                           ? strchr(resource, '.') + 1
                           : resource;
    double total = 0;
    size_t index;
    json_t *container;
    json_array_foreach (json_object_get(pod, "containers"), index, container)
        total += amount_of(json_object_get(vr_json_at(container, side), name));
    return total;
}

/* How many builds fit in what @used leaves of @has. Sets @scarcest to the resource that decides it. */
static int64_t count_fitting(json_t *has, const json_t *used, const json_t *pod, const char **scarcest)
{
    double least = UNBOUNDED;
    const char *resource;
    json_t *amount;
    json_object_foreach (has, resource, amount) {
        double need = need_of(pod, resource);
        double fitting =
            need > 0 ? (amount_of(amount) - amount_of(json_object_get(used, resource))) / need : UNBOUNDED;
        if (fitting < least) {
            least = fitting;
            *scarcest = resource;
        }
    }
    return least > 0 ? (int64_t)(least + 1e-6) : 0;
}

void vr_kube_quota_ceilings(const json_t *quotas, const json_t *pod, int64_t running, json_t *ceilings)
{
    size_t index;
    json_t *quota;
    json_array_foreach (quotas, index, quota) {
        json_t *hard = vr_json_at(quota, "status.hard"), *used = vr_json_at(quota, "status.used");
        const char *scarcest = NULL, *unused;
        int64_t more = count_fitting(hard, used, pod, &scarcest);
        if (!scarcest)
            continue;
        json_array_append_new(
            ceilings,
            json_pack("{ss+ sI so}", "name", "ResourceQuota ", vr_json_text(quota, "metadata.name"), "builds",
                      (json_int_t)MIN(running + more, count_fitting(hard, NULL, pod, &unused)), "detail",
                      json_sprintf("%s: %s of %s in use%s", scarcest,
                                   json_string_value(json_object_get(used, scarcest)) ?: "0",
                                   json_string_value(json_object_get(hard, scarcest)) ?: "0",
                                   vr_json_at(quota, "spec.scopes") || vr_json_at(quota, "spec.scopeSelector")
                                       ? ", if its scope covers builds"
                                       : "")));
    }
}

static bool tolerates(const json_t *tolerations, const json_t *taint)
{
    size_t index;
    json_t *toleration;
    json_array_foreach (tolerations, index, toleration) {
        const char *key = vr_json_str(toleration, "key"), *effect = vr_json_str(toleration, "effect");
        if ((!key || vr_str_equal(key, vr_json_str(taint, "key"))) &&
            (!effect || vr_str_equal(effect, vr_json_str(taint, "effect"))) &&
            (vr_str_equal(vr_json_str(toleration, "operator"), "Exists") ||
             vr_str_equal(vr_json_text(toleration, "value"), vr_json_text(taint, "value"))))
            return true;
    }
    return vr_str_equal(vr_json_str(taint, "effect"), "PreferNoSchedule");
}

/* A node that is cordoned or not ready has a taint for that. */
static bool is_eligible(const json_t *node, const json_t *pod)
{
    const char *label;
    json_t *value;
    json_object_foreach (json_object_get(pod, "nodeSelector"), label, value) {
        if (!vr_json_same(json_object_get(vr_json_at(node, "metadata.labels"), label), value))
            return false;
    }
    size_t index;
    json_array_foreach (vr_json_at(node, "spec.taints"), index, value) {
        if (!tolerates(json_object_get(pod, "tolerations"), value))
            return false;
    }
    return true;
}

void vr_kube_node_ceiling(const json_t *nodes, const json_t *pod, json_t *ceilings)
{
    int64_t builds = 0;
    size_t index, eligible = 0;
    const char *scarcest = NULL;
    json_t *node;
    json_array_foreach (nodes, index, node) {
        if (!is_eligible(node, pod))
            continue;
        eligible++;
        builds += count_fitting(vr_json_at(node, "status.allocatable"), NULL, pod, &scarcest);
    }
    json_array_append_new(
        ceilings, json_pack("{ss sI so}", "name", "nodes", "builds", (json_int_t)builds, "detail",
                            json_sprintf("%zu of %zu may run builds%s%s%s", eligible, json_array_size(nodes),
                                         scarcest ? "; by their " : "", scarcest ?: "",
                                         scarcest ? ", if they ran nothing else" : "")));
}

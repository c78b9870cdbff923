#include "cloud_private.h"
#include "varroa/base/text.h"
#include "varroa/model/quantity.h"
#include "varroa/model/run.h"

VrCloudNeeds vr_cloud_needs(const json_t *request)
{
    const char *network = vr_json_str(request, "network");
    return (VrCloudNeeds){.network = vr_str_equal(network, "none") ? NULL : network,
                          .swap = vr_json_str(request, "memorySwap"),
                          .pod = vr_json_at(request, "pod") != NULL,
                          .cloud = vr_json_str(request, "pod.cloud")};
}

bool vr_cloud_meets(const json_t *spec, const VrCloudNeeds *needs, GError **error)
{
    const json_t *networks = vr_json_at(spec, "limits.networks");
    bool is_cluster = json_object_get(spec, "kubernetes") != NULL;
    if (needs->pod && !is_cluster)
        return vr_fail(error, VR_ERROR_FORBIDDEN, "a pod template needs a Kubernetes cloud");
    if (needs->swap && is_cluster)
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "--memory-swap is not supported on Kubernetes; remove it, or use a Docker cloud");
    if (!needs->network || vr_json_contains(networks, needs->network))
        return true;
    if (is_cluster)
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "--network %s is not supported on Kubernetes, which has no named networks; use none, "
                       "or a Docker cloud",
                       needs->network);
    g_autofree char *named = vr_json_join(networks, ", ");
    return vr_fail(error, VR_ERROR_FORBIDDEN,
                   "--network %s is not allowed; use none%s%s, or ask an admin to add it to the cloud's "
                   "spec.limits.networks",
                   needs->network, *named ? ", " : "", named);
}

typedef struct {
    const char *flag, *key;
    bool (*parse)(const char *text, int64_t *amount, GError **error);
    char *(*format)(int64_t amount);
} Amount;

/* Puts in @container the lower of the @limit and what was @asked for, or else is @usual. Any may be NULL. */
static void grant(json_t *container, const Amount *amount, const char *asked, const char *usual,
                  const char *limit)
{
    int64_t wanted = INT64_MAX, most = INT64_MAX;
    amount->parse(asked ?: usual ?: "", &wanted, NULL);
    amount->parse(limit ?: "", &most, NULL);
    if (asked || usual || limit)
        vr_json_put(container, amount->key, json_integer(MIN(wanted, most)));
    if (!asked || wanted <= most)
        return;
    g_autofree char *granted = amount->format(most);
    json_array_append_new(
        json_object_get(container, "notes"),
        json_sprintf("%s %s is capped at the cloud's limit of %s", amount->flag, asked, granted));
}

static void grant_resources(json_t *container, const json_t *spec, const json_t *request)
{
    const json_t *limits = json_object_get(spec, "limits"),
                 *usual = vr_json_at(spec, "kubernetes.defaultResources");
    grant(container, &(Amount){"--cpu", "cpuMillis", vr_cpu_parse, vr_cpu_format},
          vr_json_str(request, "cpu"), vr_json_str(usual, "cpu"), vr_json_str(limits, "cpu"));
    grant(container, &(Amount){"--memory", "memory", vr_bytes_parse, vr_bytes_format},
          vr_json_str(request, "memory"), vr_json_str(usual, "memory"), vr_json_str(limits, "memory"));
    int64_t most_memory = INT64_MAX;
    vr_bytes_parse(vr_json_text(limits, "memory"), &most_memory, NULL);
    vr_json_put(container, "memoryIsCapped",
                vr_json_int(container, "memory") == most_memory ? json_true() : NULL);
    /* Without swap, a build that outgrows its memory ends at once instead of crawling. */
    if (vr_json_at(request, "memorySwap") || !vr_json_at(request, "memory"))
        grant(container, &(Amount){"--memory-swap", "memorySwap", vr_bytes_parse, vr_bytes_format},
              vr_json_str(request, "memorySwap"), NULL,
              vr_json_str(limits, "memorySwap") ?: vr_json_str(limits, "memory"));
    else
        vr_json_put(container, "memorySwap", json_incref(json_object_get(container, "memory")));
}

static bool grant_pod(json_t *container, const json_t *spec, const char *team, const json_t *template,
                      GError **error)
{
    json_t *notes = json_object_get(container, "notes");
    json_t *pod = vr_pod_merge(spec, template, notes, error);
    vr_json_put(container, "pod", pod);
    if (pod && vr_pod_judge(spec, team, pod, error) && vr_pod_limit(spec, pod, notes, error))
        return true;
    g_prefix_error(error, "the pod template is refused: ");
    return false;
}

json_t *vr_cloud_container(const json_t *spec, const char *team, const json_t *request, GError **error)
{
    VrCloudNeeds needs = vr_cloud_needs(request);
    if (!vr_cloud_meets(spec, &needs, error))
        return NULL;
    json_auto_t *container = json_pack("{ss* ss* sI s[]}", "image", needs.pod ? NULL : vr_json_str(request, "image") ?: vr_json_str(spec, "defaultImage"),
        "network", vr_json_str(request, "network"), "timeoutMs", (json_int_t)VR_RUN_DEFAULT_TIMEOUT, "notes");
    grant(container, &(Amount){"--timeout", "timeoutMs", vr_duration_parse, vr_duration_format},
          vr_json_str(request, "timeout"), NULL, vr_json_str(spec, "limits.timeout"));
    if (needs.pod)
        return grant_pod(container, spec, team, json_object_get(request, "pod"), error)
                   ? json_incref(container)
                   : NULL;
    grant_resources(container, spec, request);
    return json_incref(container);
}

char *vr_cloud_network(const json_t *docker, const char *team, const char *team_uid)
{
    return g_strdup_printf("%s%.40s-%.8s", vr_json_text(docker, "containerPrefix"), team, team_uid);
}

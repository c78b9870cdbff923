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
    const VrCloudType *type = vr_cloud_type_of(spec);
    const json_t *networks = vr_json_at(spec, "limits.networks");
    if (needs->cluster && !type->runs_pods)
        return vr_fail(error, VR_ERROR_FORBIDDEN, "it needs a Kubernetes cloud");
    if (needs->swap && !type->has_swap)
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "--memory-swap is not supported on %s; remove it, or use a Docker cloud", type->title);
    if (!needs->network || vr_json_contains(networks, needs->network))
        return true;
    if (!type->has_networks)
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "--network %s is not supported on %s, which has no named networks; use none, "
                       "or a Docker cloud",
                       needs->network, type->title);
    g_autofree char *named = vr_json_join(networks, ", ");
    return vr_fail(error, VR_ERROR_FORBIDDEN,
                   "--network %s is not allowed; use none%s%s, or ask an admin to add it to the cloud's "
                   "spec.limits.networks",
                   needs->network, *named ? ", " : "", named);
}

typedef struct {
    const char *flag;
    bool (*parse)(const char *text, int64_t *amount, GError **error);
    char *(*format)(int64_t amount);
} Amount;

static const Amount timeout = {"--timeout", vr_duration_parse, vr_duration_format},
                    cpu = {"--cpu", vr_cpu_parse, vr_cpu_format},
                    memory = {"--memory", vr_bytes_parse, vr_bytes_format},
                    memory_swap = {"--memory-swap", vr_bytes_parse, vr_bytes_format};

/* The lower of the @limit and what was @asked for, or else is @usual; 0 if all three are NULL. */
static int64_t allot(const Amount *amount, const char *asked, const char *usual, const char *limit,
                     json_t *notes)
{
    if (!asked && !usual && !limit)
        return 0;
    int64_t wanted = INT64_MAX, most = INT64_MAX;
    amount->parse(asked ?: usual ?: "", &wanted, NULL);
    amount->parse(limit ?: "", &most, NULL);
    if (asked && wanted > most) {
        g_autofree char *granted = amount->format(most);
        json_array_append_new(
            notes, json_sprintf("%s %s is capped at the cloud's limit of %s", amount->flag, asked, granted));
    }
    return MIN(wanted, most);
}

static void grant_resources(VrContainerGrant *grant, const json_t *spec, const json_t *request, json_t *notes)
{
    const VrCloudSettings settings = vr_cloud_settings(spec);
    const char *asked_memory = vr_json_str(request, "memory"),
               *asked_swap = vr_json_str(request, "memorySwap");
    const char *memory_limit = vr_json_str(spec, "limits.memory");
    grant->cpu_millis = allot(&cpu, vr_json_str(request, "cpu"), settings.default_cpu,
                              vr_json_str(spec, "limits.cpu"), notes);
    grant->memory = allot(&memory, asked_memory, settings.default_memory, memory_limit, notes);
    int64_t most_memory = INT64_MAX;
    vr_bytes_parse(memory_limit ?: "", &most_memory, NULL);
    grant->memory_is_capped = grant->memory == most_memory;
    /* Without swap, a build that outgrows its memory ends at once instead of crawling. */
    if (asked_memory && !asked_swap)
        grant->memory_swap = grant->memory;
    else
        grant->memory_swap = allot(&memory_swap, asked_swap, NULL,
                                   vr_json_str(spec, "limits.memorySwap") ?: memory_limit, notes);
}

static bool grant_pod(VrContainerGrant *grant, const json_t *spec, const char *team, const json_t *template,
                      json_t *notes, GError **error)
{
    grant->pod = vr_pod_merge(spec, template, notes, error);
    if (grant->pod && (vr_cloud_type_of(spec)->runs_pods || vr_pod_fit_engine(spec, grant, notes, error)) &&
        vr_pod_judge(spec, team, grant->pod, error) && vr_pod_limit(spec, grant->pod, notes, error))
        return true;
    g_prefix_error(error, "the pod template is refused: ");
    return false;
}

bool vr_cloud_grant(const json_t *spec, const char *team, const json_t *request, VrContainerGrant *grant,
                    GError **error)
{
    VrCloudNeeds needs = vr_cloud_needs(request);
    if (!vr_cloud_meets(spec, &needs, error))
        return false;
    json_auto_t *notes = json_array();
    g_auto(VrContainerGrant) granted = {.timeout_ms = allot(&timeout, vr_json_str(request, "timeout"), NULL,
                                                            vr_json_str(spec, "limits.timeout"), notes)
                                                          ?: VR_RUN_DEFAULT_TIMEOUT};
    if (needs.pod) {
        if (!grant_pod(&granted, spec, team, json_object_get(request, "pod"), notes, error))
            return false;
    } else {
        granted.image = g_strdup(vr_json_str(request, "image") ?: vr_json_str(spec, "defaultImage"));
        grant_resources(&granted, spec, request, notes);
    }
    if (vr_json_at(request, "services") && !vr_side_services_grant(spec, request, &granted, notes, error))
        return false;
    granted.network = g_strdup(vr_json_str(request, "network"));
    granted.notes = vr_json_to_strv(notes);
    *grant = granted;
    granted = (VrContainerGrant){0};
    return true;
}

void vr_container_grant_clear(VrContainerGrant *grant)
{
    g_free(grant->image);
    g_free(grant->network);
    json_decref(grant->pod);
    json_decref(grant->services);
    json_decref(grant->readiness);
    g_strfreev(grant->notes);
    *grant = (VrContainerGrant){0};
}

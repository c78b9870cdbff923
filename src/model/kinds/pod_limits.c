/* Every container gets a limit, and a Cloud's limits bound their sum. One that the template gave no amounts
 * asks for nothing, as it does under Jenkins, so that a pod of many tools still fits a node. */
#include "cloud_private.h"
#include "varroa/base/text.h"
#include "varroa/model/quantity.h"

#define LEAST_CPU_MILLIS 10
#define LEAST_BYTES (16 << 20)
#define UNBOUNDED (INT64_MAX / 64) /* a pod's worth of these can still be added up */

typedef struct {
    const char *name;
    const char *usual, *most; /* paths in the Cloud's spec */
    bool is_cpu;
} Resource;

static const Resource resources[] = {
    {"cpu", "kubernetes.defaultResources.cpu", "limits.cpu", true},
    {"memory", "kubernetes.defaultResources.memory", "limits.memory"},
    {"ephemeral-storage", "kubernetes.defaultResources.ephemeralStorage",
     "kubernetes.defaultResources.ephemeralStorage"},
};

/* Leaves @amount alone if there is no @text. */
static bool read_amount(const Resource *resource, const char *text, int64_t *amount, GError **error)
{
    if (!text)
        return true;
    if (!g_regex_match_simple("^0+[A-Za-z]*$", text, 0, 0) &&
        !(resource->is_cpu && g_regex_match_simple("^[1-9]m$", text, 0, 0)))
        return (resource->is_cpu ? vr_cpu_parse : vr_bytes_parse)(text, amount, error);
    *amount = *text - '0';
    return true;
}

static char *format(const Resource *resource, int64_t amount)
{
    return (resource->is_cpu ? vr_cpu_format : vr_bytes_format)(amount);
}

typedef struct {
    int64_t request, limit;
    bool is_stated; /* the limit is the template's own, or follows from its request */
} Share;

static bool read_share(const Resource *resource, const json_t *container, int64_t usual, Share *share,
                       GError **error)
{
    const char *request = vr_json_str(vr_json_at(container, "resources.requests"), resource->name);
    const char *limit = vr_json_str(vr_json_at(container, "resources.limits"), resource->name);
    g_autoptr(GError) fault = NULL;
    *share = (Share){0};
    if (!read_amount(resource, limit, &share->limit, &fault) ||
        !read_amount(resource, request ?: limit, &share->request, &fault)) {
        g_autofree char *field =
            g_strdup_printf("spec.containers[%s].resources", vr_json_text(container, "name"));
        return vr_fail_field(error, field, "its %s %s", resource->name, fault->message);
    }
    share->is_stated = share->limit > 0 || share->request > usual;
    share->limit = share->limit ?: MAX(share->request, usual); /* to Kubernetes, 0 is no limit */
    return true;
}

/* The limits that nobody chose give way first, down to a quarter of an even share. Returns whether the others
 * had to. */
static bool squeeze(const Resource *resource, Share *shares, size_t count, int64_t most)
{
    int64_t stated = 0, total = 0, unstated = 0, unit = resource->is_cpu ? 1 : 1 << 20;
    for (size_t i = 0; i < count; i++) {
        stated += shares[i].is_stated ? shares[i].limit : 0;
        unstated += !shares[i].is_stated;
    }
    int64_t spare = MAX((most - stated) / MAX(unstated, 1), most / (int64_t)MAX(count, 1) / 4) / unit * unit;
    for (size_t i = 0; i < count; i++) {
        shares[i].limit =
            shares[i].is_stated ? shares[i].limit : MIN(shares[i].limit, MAX(spare, shares[i].request));
        total += shares[i].limit;
    }
    for (size_t i = 0; i < count; i++) {
        if (total > most)
            shares[i].limit = (int64_t)((double)shares[i].limit * (double)most / (double)total) / unit * unit;
        shares[i].limit = MAX(shares[i].limit, resource->is_cpu ? LEAST_CPU_MILLIS : LEAST_BYTES);
    }
    return total > most;
}

static void write_amount(const Resource *resource, json_t *container, const char *side, int64_t amount)
{
    g_autofree char *path = g_strconcat("resources.", side, ".", resource->name, NULL),
                    *text = format(resource, amount);
    vr_json_put_str(container, path, text);
}

static bool limit_resource(const Resource *resource, const json_t *spec, const json_t *containers,
                           json_t *notes, GError **error)
{
    size_t count = json_array_size(containers);
    g_autofree Share *shares = g_new(Share, count);
    int64_t usual = 0, most = INT64_MAX;
    read_amount(resource, vr_json_str(spec, resource->usual), &usual, NULL);
    read_amount(resource, vr_json_str(spec, resource->most), &most, NULL);
    usual = usual ?: MIN(most, UNBOUNDED); /* a Docker cloud has no defaults, and may have no limits */
    for (size_t i = 0; i < count; i++) {
        if (!read_share(resource, json_array_get(containers, i), usual, &shares[i], error))
            return false;
    }
    if (squeeze(resource, shares, count, most)) {
        g_autofree char *granted = format(resource, most);
        json_array_append_new(
            notes, json_sprintf("The containers' %s is lowered, to fit the cloud's limit of %s for a pod",
                                resource->name, granted));
    }
    for (size_t i = 0; i < count; i++) {
        if (shares[i].limit == UNBOUNDED)
            json_object_del(vr_json_at(json_array_get(containers, i), "resources.limits"), resource->name);
        else
            write_amount(resource, json_array_get(containers, i), "limits", shares[i].limit);
        write_amount(resource, json_array_get(containers, i), "requests",
                     MIN(shares[i].request, shares[i].limit));
    }
    return true;
}

bool vr_pod_limit(const json_t *spec, json_t *pod, json_t *notes, GError **error)
{
    json_auto_t *containers = vr_pod_containers(pod);
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++) {
        if (!limit_resource(&resources[i], spec, containers, notes, error))
            return false;
    }
    return true;
}

#include "varroa/kube/lease.h"

#include <string.h>

#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define RETRY_MS VR_SECOND

struct VrKubeLease {
    VrKube *kube;
    char *collection, *name, *identity;
    int64_t duration_ms;
    int64_t asked_at, held_until;
    char *seen_version; /* while another holds it */
    int64_t seen_at;
    VrKubeCall *call;
    VrTimer *next;
    VrKubeLeaseCallback callback;
    void *data;
};

static char *path_of(const VrKubeLease *lease)
{
    return g_strconcat(lease->collection, "/", lease->name, NULL);
}

static void end_attempt(VrKubeLease *lease, const char *holder, const VrKubeReply *reply)
{
    vr_timer_start(lease->next, vr_str_equal(holder, lease->identity) ? lease->duration_ms / 3 : RETRY_MS);
    lease->callback(lease->data, holder, reply);
}

static void on_written(void *data, VrKubeReply *reply)
{
    VrKubeLease *lease = data;
    lease->call = NULL;
    if (!reply->fault)
        lease->held_until = lease->asked_at + lease->duration_ms;
    end_attempt(lease, reply->fault ? NULL : lease->identity, reply);
}

/* A Lease takes exactly six decimals. */
static json_t *micro_time(void)
{
    g_autofree char *now = vr_time_format_precise(vr_wall_ms());
    return json_sprintf("%.*s000Z", (int)strlen(now) - 1, now);
}

static void take(VrKubeLease *lease, const json_t *found)
{
    json_t *object = json_deep_copy(found) ?: json_pack("{s{ss}}", "metadata", "name", lease->name);
    if (!vr_str_equal(vr_json_str(found, "spec.holderIdentity"), lease->identity)) {
        vr_json_put_str(object, "spec.holderIdentity", lease->identity);
        vr_json_put(object, "spec.acquireTime", micro_time());
        vr_json_put(object, "spec.leaseTransitions",
                    json_integer(found ? vr_json_int(found, "spec.leaseTransitions") + 1 : 0));
    }
    vr_json_put(object, "spec.renewTime", micro_time());
    vr_json_put(object, "spec.leaseDurationSeconds",
                json_integer((lease->duration_ms + VR_SECOND - 1) / VR_SECOND));
    lease->asked_at = vr_monotonic_ms();
    lease->call =
        vr_kube_call(lease->kube, found ? "PUT" : "POST",
                     found ? path_of(lease) : g_strdup(lease->collection), object, on_written, lease);
}

static bool has_lapsed(VrKubeLease *lease, const json_t *found)
{
    const char *version = vr_json_text(found, "metadata.resourceVersion");
    if (!vr_str_equal(version, lease->seen_version)) {
        vr_str_set(&lease->seen_version, version);
        lease->seen_at = vr_monotonic_ms();
    }
    return vr_monotonic_ms() - lease->seen_at > vr_json_int(found, "spec.leaseDurationSeconds") * VR_SECOND;
}

static void on_read(void *data, VrKubeReply *reply)
{
    VrKubeLease *lease = data;
    const char *holder = vr_json_text(reply->body, "spec.holderIdentity");
    lease->call = NULL;
    if (reply->status == 404) {
        take(lease, NULL);
    } else if (reply->fault) {
        /* The holder may have been cut off too, so it gets its whole time again. */
        g_clear_pointer(&lease->seen_version, g_free);
        end_attempt(lease, NULL, reply);
    } else if (!*holder || vr_str_equal(holder, lease->identity) || has_lapsed(lease, reply->body)) {
        take(lease, reply->body);
    } else {
        lease->held_until = 0;
        end_attempt(lease, holder, reply);
    }
}

static void attempt(void *data)
{
    VrKubeLease *lease = data;
    lease->call = vr_kube_call(lease->kube, "GET", path_of(lease), NULL, on_read, lease);
}

VrKubeLease *vr_kube_lease_new(VrKube *kube, const char *namespace, const char *name, const char *identity,
                               int64_t duration_ms, VrKubeLeaseCallback callback, void *data)
{
    VrKubeLease *lease = g_new(VrKubeLease, 1);
    *lease = (VrKubeLease){
        .kube = kube,
        .collection = g_strdup_printf("/apis/coordination.k8s.io/v1/namespaces/%s/leases", namespace),
        .name = g_strdup(name),
        .identity = g_strdup(identity),
        .duration_ms = duration_ms,
        .next = vr_timer_new(vr_kube_loop(kube), attempt, lease),
        .callback = callback,
        .data = data};
    attempt(lease);
    return lease;
}

void vr_kube_lease_free(VrKubeLease *lease)
{
    if (!lease)
        return;
    vr_kube_cancel(lease->call);
    vr_timer_free(lease->next);
    g_free(lease->collection);
    g_free(lease->name);
    g_free(lease->identity);
    g_free(lease->seen_version);
    g_free(lease);
}

bool vr_kube_lease_is_held(const VrKubeLease *lease)
{
    return vr_monotonic_ms() < lease->held_until;
}

/* A store is a directory of a claim, or of the node's hostPath. Only the container that moves files mounts
 * it, and only that directory. Each user has its own, so that all in it is that user's to change. */
#include "kube_private.h"
#include "node/volume.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/quantity.h"

#define USED_AT "varroa.dev/used-at"
/* Takes the directory, its user, the time until which it is to stay, and the present time if the others there
 * that have had theirs are to go. A pod's timeout counts towards that, so none goes while it is in use. The
 * script has no "$(" and no "$$", which Kubernetes would expand. */
#define PREPARE_SCRIPT                                                                                       \
    "cd " VR_CONTAINER_STORE " && mkdir -p \"$0\" || exit; "                                                 \
    "chown \"$1\" \"$0\" && chmod 700 \"$0\"; " /* a file server may refuse, and choose the owner itself */  \
    "read -r time <\"$0.until\"; [ \"${time:-0}\" -gt \"$2\" ] || echo \"$2\" >\"$0.until\"; "               \
    "[ -n \"$3\" ] || exit 0; for file in " VR_POD_STORE "-*.until; do "                                     \
    "read -r time <\"$file\" && [ \"$time\" -lt \"$3\" ] && rm -rf \"${file%.until}\" \"$file\"; done; "     \
    "exit 0"

static json_t *mover_in(const json_t *spec)
{
    const json_t *containers = json_object_get(spec, "containers");
    return vr_pod_find(containers, "name", VR_POD_AGENT) ?: vr_pod_find(containers, "name", VR_POD_HELPER);
}

/* What the cluster has, since the cloud's settings may have changed while the cell was away. */
const char *vr_pod_store(const VrLink *link)
{
    const json_t *mover = mover_in(json_object_get(((const VrPodLink *)link)->pod->seen, "spec"));
    return vr_json_str(vr_pod_find(json_object_get(mover, "volumeMounts"), "name", VR_POD_STORE), "subPath");
}

static void add_preparation(VrPod *pod, const char *directory, const char *user, bool sweeps)
{
    json_t *container = vr_kube_trusted_container(pod->settings, VR_POD_STORE, PREPARE_SCRIPT,
                                                  json_pack("[sss]", "CHOWN", "DAC_OVERRIDE", "FOWNER"));
    int64_t busy_ms = pod->container_spec->grant.timeout_ms + vr_volume_max_idle_ms(pod->settings);
    vr_json_put(container, "args",
                json_pack("[sso]", directory, user,
                          json_sprintf("%" G_GINT64_FORMAT, (vr_wall_ms() + busy_ms) / VR_SECOND)));
    json_array_append_new(json_object_get(container, "args"),
                          sweeps ? json_sprintf("%" G_GINT64_FORMAT, vr_wall_ms() / VR_SECOND)
                                 : json_string(""));
    vr_json_put(container, "securityContext.runAsNonRoot", json_false());
    vr_json_put_str(container, "imagePullPolicy", vr_json_str(pod->settings, "imagePullPolicy"));
    vr_kube_mount(container, VR_POD_STORE, VR_CONTAINER_STORE);
    json_object_update_missing_new(pod->spec, json_pack("{s[]}", "initContainers"));
    json_array_insert_new(json_object_get(pod->spec, "initContainers"), 0, container);
}

/* Steals the volume's @source. */
static void add_store(VrPod *pod, const char *kind, json_t *source)
{
    json_t *mover = mover_in(pod->spec);
    int64_t id = json_integer_value(vr_json_at(mover, "securityContext.runAsUser")
                                        ?: vr_json_at(pod->spec, "securityContext.runAsUser"));
    g_autofree char *user = g_strdup_printf("%" G_GINT64_FORMAT, id),
                    *directory = g_strjoin("-", pod->store, user, NULL);
    bool is_of_node = vr_str_equal(kind, "hostPath");
    json_array_append_new(json_object_get(pod->spec, "volumes"),
                          json_pack("{ss so}", "name", VR_POD_STORE, kind, source));
    vr_json_put_str(vr_kube_mount(mover, VR_POD_STORE, VR_CONTAINER_STORE), "subPath", directory);
    if (is_of_node || id != 0)
        add_preparation(pod, directory, user, is_of_node);
}

static char *claims_path(const char *namespace, const char *name)
{
    return g_strconcat("/api/v1/namespaces/", namespace, "/persistentvolumeclaims", name ? "/" : NULL, name,
                       NULL);
}

static json_t *dated_metadata(void)
{
    return json_pack("{s{so}}", "annotations", USED_AT, json_sprintf("%" G_GINT64_FORMAT, vr_wall_ms()));
}

VrKubeCall *vr_pod_find_store(VrPod *pod, VrKubeCallback callback)
{
    if (!vr_json_at(pod->settings, "store"))
        return NULL;
    g_autofree char *digest = vr_volume_digest(pod->cluster->owner, pod->container_spec, "store");
    const char *directory = vr_json_str(pod->settings, "store.hostPath");
    pod->store = g_strconcat(VR_POD_STORE "-", digest, NULL);
    if (!directory)
        return vr_kube_call(pod->cluster->kube, "PATCH", claims_path(pod->namespace, pod->store),
                            json_pack("{so}", "metadata", dated_metadata()), callback, pod);
    add_store(pod, "hostPath", json_pack("{ss ss}", "path", directory, "type", "DirectoryOrCreate"));
    return NULL;
}

static json_t *claim_for(const VrPod *pod)
{
    int64_t bytes = INT64_C(10) << 30;
    vr_bytes_parse(vr_json_text(pod->settings, "store.size"), &bytes, NULL);
    g_autofree char *size = vr_bytes_format(bytes);
    json_t *metadata = dated_metadata();
    vr_json_put_str(metadata, "name", pod->store);
    vr_json_put(metadata, "labels", vr_volume_labels(pod->cluster->owner, pod->container_spec));
    return json_pack("{so s{ss s[s] s{s{ss}}}}", "metadata", metadata, "spec", "storageClassName",
                     vr_json_text(pod->settings, "store.storageClassName"), "accessModes",
                     vr_json_str(pod->settings, "store.accessMode") ?: "ReadWriteMany", "resources",
                     "requests", "storage", size);
}

/* A build can do without a store, so no fault here holds it up. */
VrKubeCall *vr_pod_take_store(VrPod *pod, const VrKubeReply *reply, VrKubeCallback callback)
{
    if (reply->status == 404 && vr_str_equal(vr_json_str(reply->body, "details.name"), pod->store))
        return vr_kube_call(pod->cluster->kube, "POST", claims_path(pod->namespace, NULL), claim_for(pod),
                            callback, pod);
    const char *fault = reply->status == 409 ? NULL : reply->fault;
    if (vr_json_at(reply->body, "metadata.deletionTimestamp"))
        fault = "its claim is being deleted";
    if (fault) {
        g_autofree char *line = g_strdup_printf(
            "The build has no store, so it starts cold: %.600s%s", fault,
            reply->status == 403 ? "; a cluster admin should apply deploy/kubernetes/stores.yaml" : "");
        pod->handlers->note(pod->data, line);
    } else {
        add_store(pod, "persistentVolumeClaim", json_pack("{ss}", "claimName", pod->store));
    }
    return NULL;
}

/* A cluster keeps a deleted claim until its last pod has ended. */
static void on_claims(void *data, VrKubeReply *reply)
{
    VrCluster *cluster = data;
    size_t index;
    json_t *claim;
    json_array_foreach (json_object_get(reply->body, "items"), index, claim) {
        const json_t *labels = vr_json_at(claim, "metadata.labels");
        int64_t used_at = 0;
        vr_text_to_int(json_string_value(json_object_get(vr_json_at(claim, "metadata.annotations"), USED_AT)),
                       0, INT64_MAX, &used_at);
        if (vr_volume_is_own(cluster->owner, labels) &&
            vr_volume_is_leftover(cluster->owner, labels, used_at))
            vr_kube_call(
                cluster->kube, "DELETE",
                claims_path(vr_json_text(claim, "metadata.namespace"), vr_json_text(claim, "metadata.name")),
                NULL, NULL, NULL);
    }
}

void vr_cluster_sweep_stores(VrCluster *cluster, const char *namespace)
{
    g_autofree char *claims = claims_path(namespace, NULL);
    if (vr_json_at(cluster->owner->config->settings, "store.storageClassName"))
        vr_kube_list(cluster->kube, vr_cluster_own_path(cluster, claims, VR_LABEL_VOLUME_OF), on_claims,
                     cluster);
}

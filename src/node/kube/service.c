/* A service's ServiceAccount owns its Secret and its RoleBinding. It is deleted after the Deployment, so that
 * a pod keeps its rights while it finishes its work. */
#include "kube_private.h"
#include "varroa/base/text.h"

#define DEPLOYMENTS "/apis/apps/v1/namespaces/%s/deployments"
#define ACCOUNTS "/api/v1/namespaces/%s/serviceaccounts"
#define RBAC_GROUP "rbac.authorization.k8s.io"

typedef struct Resource Resource;

typedef struct {
    VrCloudCall base; /* first */
    VrCluster *cluster;
    json_t *spec;
    const Resource *resource;
    char *account_uid;
    VrKubeCall *call;
    VrServiceCallback callback;
    void *data;
} Reconcile;

struct Resource {
    const char *kind, *group_path, *plural, *failure;
    json_t *(*content)(const Reconcile *reconcile);
};

static json_t *labels_for(const Reconcile *reconcile)
{
    json_t *labels = json_pack("{ss ss}", "app.kubernetes.io/managed-by", "varroa", VR_LABEL_SERVICE,
                               vr_json_text(reconcile->spec, "id"));
    vr_owner_mark(reconcile->cluster->owner, vr_json_text(reconcile->spec, "team"),
                  vr_json_text(reconcile->spec, "teamUid"), vr_json_int(reconcile->spec, "placement"),
                  labels);
    json_object_update_missing(labels, json_object_get(reconcile->spec, "labels"));
    return labels;
}

static json_t *account_content(const Reconcile *reconcile)
{
    return json_object();
}

static json_t *binding_content(const Reconcile *reconcile)
{
    return json_pack("{s{ss ss ss} s[{ss ss ss}]}", "roleRef", "apiGroup", RBAC_GROUP, "kind", "ClusterRole",
                     "name", vr_json_text(reconcile->spec, "role"), "subjects", "kind", "ServiceAccount",
                     "name", vr_json_text(reconcile->spec, "name"), "namespace",
                     vr_json_text(reconcile->spec, "namespace"));
}

static json_t *secret_content(const Reconcile *reconcile)
{
    return json_pack("{sO}", "stringData", json_object_get(reconcile->spec, "files"));
}

static json_t *deployment_content(const Reconcile *reconcile)
{
    const json_t *service_spec = reconcile->spec;
    const char *name = vr_json_text(service_spec, "name");
    json_t *pod = json_deep_copy(json_object_get(service_spec, "pod")), *spec = json_object_get(pod, "spec");
    vr_json_put(pod, "metadata",
                json_pack("{so s{ss ss}}", "labels", labels_for(reconcile), "annotations", VR_LABEL_REVISION,
                          vr_json_text(service_spec, "revision"),
                          "cluster-autoscaler.kubernetes.io/safe-to-evict", "false"));
    json_object_update_new(spec, json_pack("{ss sO s[{ss s{ss}}]}", "serviceAccountName", name,
                                           "terminationGracePeriodSeconds",
                                           json_object_get(service_spec, "graceSeconds"), "volumes", "name",
                                           "files", "secret", "secretName", name));
    vr_json_put(json_array_get(json_object_get(spec, "containers"), 0), "volumeMounts",
                json_pack("[{ss ss sb}]", "name", "files", "mountPath",
                          vr_json_text(service_spec, "directory"), "readOnly", true));
    return json_pack("{s{si si s{s{ss}} so}}", "spec", "replicas", !vr_json_bool(service_spec, "paused"),
                     "revisionHistoryLimit", 1, "selector", "matchLabels", VR_LABEL_SERVICE,
                     vr_json_text(service_spec, "id"), "template", pod);
}

static const Resource resources[] = {
    {"ServiceAccount", "/api/v1", "serviceaccounts", "RBACFailed", account_content},
    {"RoleBinding", "/apis/" RBAC_GROUP "/v1", "rolebindings", "RBACFailed", binding_content},
    {"Secret", "/api/v1", "secrets", "ConfigSecretFailed", secret_content},
    {"Deployment", "/apis/apps/v1", "deployments", "DeploymentFailed", deployment_content},
};

static char *path_of(const Reconcile *reconcile, bool named)
{
    return g_strconcat(reconcile->resource->group_path, "/namespaces/",
                       vr_json_text(reconcile->spec, "namespace"), "/", reconcile->resource->plural,
                       named ? "/" : NULL, vr_json_text(reconcile->spec, "name"), NULL);
}

static void cancel(VrCloudCall *base)
{
    Reconcile *reconcile = (Reconcile *)base;
    vr_kube_cancel(reconcile->call);
    json_decref(reconcile->spec);
    g_free(reconcile->account_uid);
    g_free(reconcile);
}

/* Takes @message. */
static void finish(Reconcile *reconcile, const char *reason, char *message)
{
    g_autofree char *owned = message;
    Reconcile done = *reconcile;
    reconcile->call = NULL;
    cancel(&reconcile->base);
    done.callback(done.data, reason, owned);
}

static void fail(Reconcile *reconcile, const VrKubeReply *reply)
{
    finish(reconcile, reconcile->resource->failure,
           g_strdup_printf("cannot keep its %s: %s%s", reconcile->resource->kind, reply->fault,
                           reply->status == 403 || reply->status == 404
                               ? "; an admin must apply deploy/kubernetes/gitlab.yaml in that namespace"
                               : ""));
}

static const char *mark_of(const json_t *object, const char *place, const char *key)
{
    return json_string_value(json_object_get(vr_json_at(object, place), key));
}

static void on_pods(void *data, VrKubeReply *reply)
{
    Reconcile *reconcile = data;
    size_t index;
    json_t *pod;
    json_array_foreach (json_object_get(reply->body, "items"), index, pod) {
        const json_t *container = json_array_get(vr_json_at(pod, "status.containerStatuses"), 0);
        const json_t *placing = vr_pod_find(vr_json_at(pod, "status.conditions"), "reason", "Unschedulable");
        const json_t *trouble = placing ?: vr_json_at(container, "state.waiting");
        if (vr_json_at(pod, "metadata.deletionTimestamp") || !vr_json_at(trouble, "message") ||
            !vr_str_equal(mark_of(pod, "metadata.annotations", VR_LABEL_REVISION),
                          vr_json_str(reconcile->spec, "revision")))
            continue;
        finish(reconcile, "DeploymentFailed",
               g_strdup_printf("its pod %s is held up (%s): %s", vr_json_text(pod, "metadata.name"),
                               vr_json_text(trouble, "reason"), vr_json_text(trouble, "message")));
        return;
    }
    finish(reconcile, "Starting", g_strdup("its pod is not ready yet"));
}

static void judge_deployment(Reconcile *reconcile, const json_t *deployment)
{
    const json_t *status = json_object_get(deployment, "status");
    const json_t *refusal = vr_pod_find(json_object_get(status, "conditions"), "type", "ReplicaFailure");
    bool is_current =
        vr_json_int(status, "observedGeneration") == vr_json_int(deployment, "metadata.generation");
    if (is_current && vr_json_int(status, "replicas") == vr_json_int(status, "updatedReplicas") &&
        vr_json_int(status, "readyReplicas") == vr_json_int(deployment, "spec.replicas"))
        finish(reconcile, NULL, NULL);
    else if (refusal)
        finish(reconcile, "DeploymentFailed",
               g_strconcat("its pod is refused: ", vr_json_text(refusal, "message"), NULL));
    else
        reconcile->call = vr_kube_list(
            reconcile->cluster->kube,
            g_strdup_printf("/api/v1/namespaces/%s/pods?labelSelector=" VR_LABEL_SERVICE "%%3D%s",
                            vr_json_text(reconcile->spec, "namespace"), vr_json_text(reconcile->spec, "id")),
            on_pods, reconcile);
}

static void look(Reconcile *reconcile);

static void on_in_place(void *data, VrKubeReply *reply)
{
    Reconcile *reconcile = data;
    if (reply->status == 409) {
        finish(reconcile, "Starting", g_strdup_printf("its %s was being changed", reconcile->resource->kind));
    } else if (reply->fault) {
        fail(reconcile, reply);
    } else if (reconcile->resource == &resources[G_N_ELEMENTS(resources) - 1]) {
        judge_deployment(reconcile, reply->body);
    } else {
        reconcile->account_uid =
            reconcile->account_uid ?: g_strdup(vr_json_text(reply->body, "metadata.uid"));
        reconcile->resource++;
        look(reconcile);
    }
}

static json_t *manifest_of(const Reconcile *reconcile)
{
    const char *name = vr_json_text(reconcile->spec, "name");
    json_t *manifest = reconcile->resource->content(reconcile);
    vr_json_put(manifest, "metadata",
                json_pack("{ss so s{ss}}", "name", name, "labels", labels_for(reconcile), "annotations",
                          VR_LABEL_REVISION, vr_json_text(reconcile->spec, "revision")));
    if (reconcile->account_uid)
        vr_json_put(manifest, "metadata.ownerReferences",
                    json_pack("[{ss ss ss ss}]", "apiVersion", "v1", "kind", "ServiceAccount", "name", name,
                              "uid", reconcile->account_uid));
    return manifest;
}

static bool is_up_to_date(const json_t *found, const json_t *manifest)
{
    static const char *const paths[] = {"metadata.ownerReferences", "spec.replicas"};
    const char *key;
    json_t *label;
    json_object_foreach (vr_json_at(manifest, "metadata.labels"), key, label) {
        if (!vr_str_equal(mark_of(found, "metadata.labels", key), json_string_value(label)))
            return false;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        if (!vr_json_same(vr_json_at(found, paths[i]), vr_json_at(manifest, paths[i])))
            return false;
    }
    return vr_str_equal(mark_of(found, "metadata.annotations", VR_LABEL_REVISION),
                        mark_of(manifest, "metadata.annotations", VR_LABEL_REVISION));
}

static void write_resource(Reconcile *reconcile, bool exists)
{
    reconcile->call =
        vr_kube_call(reconcile->cluster->kube, exists ? "PUT" : "POST", path_of(reconcile, exists),
                     manifest_of(reconcile), on_in_place, reconcile);
}

static void on_found(void *data, VrKubeReply *reply)
{
    Reconcile *reconcile = data;
    if (reply->status == 404) {
        write_resource(reconcile, false);
        return;
    }
    if (reply->fault) {
        fail(reconcile, reply);
        return;
    }
    const char *service = mark_of(reply->body, "metadata.labels", VR_LABEL_SERVICE),
               *kind = reconcile->resource->kind, *name = vr_json_text(reconcile->spec, "name");
    if (!service) {
        finish(reconcile, reconcile->resource->failure,
               g_strdup_printf(
                   "the %s %s is there already, and is not Varroa's; delete it, or choose another name", kind,
                   name));
        return;
    }
    if (!vr_str_equal(service, vr_json_str(reconcile->spec, "id")) ||
        vr_json_at(reply->body, "metadata.deletionTimestamp")) {
        finish(reconcile, "Starting",
               g_strdup_printf("the earlier %s %s is still there, until its jobs have finished", kind, name));
        return;
    }
    json_auto_t *manifest = manifest_of(reconcile);
    if (is_up_to_date(reply->body, manifest))
        on_in_place(reconcile, reply);
    else
        write_resource(reconcile, true);
}

static void look(Reconcile *reconcile)
{
    reconcile->call =
        vr_kube_call(reconcile->cluster->kube, "GET", path_of(reconcile, true), NULL, on_found, reconcile);
}

VrCloudCall *vr_cluster_keep_service(VrCloud *cloud, json_t *service_spec, VrServiceCallback callback,
                                     void *data)
{
    /* One with no pod was planned for a place that the cloud has left. */
    if (!json_object_get(service_spec, "pod"))
        return NULL;
    Reconcile *reconcile = g_new(Reconcile, 1);
    *reconcile = (Reconcile){.base = {cancel},
                             .cluster = (VrCluster *)cloud,
                             .spec = json_incref(service_spec),
                             .resource = resources,
                             .callback = callback,
                             .data = data};
    look(reconcile);
    return &reconcile->base;
}

static void remove_in_foreground(VrCluster *cluster, const char *collection, const json_t *object)
{
    vr_kube_call(cluster->kube, "DELETE",
                 g_strconcat(collection, "/", vr_json_text(object, "metadata.name"), NULL),
                 json_pack("{ss s{ss}}", "propagationPolicy", "Foreground", "preconditions", "uid",
                           vr_json_text(object, "metadata.uid")),
                 NULL, NULL);
}

/* One step in removing an unwanted service: its Deployment, or once that has gone, its account. */
typedef struct {
    VrCluster *cluster;
    json_t *account;
} Removal;

static void on_deployment(void *data, VrKubeReply *reply)
{
    const Removal *removal = data;
    const char *namespace = vr_json_text(removal->account, "metadata.namespace");
    bool is_its = vr_str_equal(mark_of(reply->body, "metadata.labels", VR_LABEL_SERVICE),
                               mark_of(removal->account, "metadata.labels", VR_LABEL_SERVICE));
    g_autofree char *collection = g_strdup_printf(is_its ? DEPLOYMENTS : ACCOUNTS, namespace);
    if ((!reply->fault || reply->status == 404) && !vr_json_at(reply->body, "metadata.deletionTimestamp"))
        remove_in_foreground(removal->cluster, collection, is_its ? reply->body : removal->account);
    g_hash_table_remove(removal->cluster->removals, vr_json_text(removal->account, "metadata.uid"));
}

void vr_kube_removal_free(void *removal)
{
    json_decref(((Removal *)removal)->account);
    g_free(removal);
}

static bool is_unwanted(const VrCloudOwner *owner, const json_t *account)
{
    if (!vr_owner_claims(owner, vr_json_at(account, "metadata.labels")))
        return false;
    const json_t *service_spec = owner->handlers->find_service(
        owner->data, mark_of(account, "metadata.labels", VR_LABEL_SERVICE) ?: "");
    if (!vr_str_equal(vr_json_str(service_spec, "namespace"), vr_json_text(account, "metadata.namespace")))
        return true;
    if (vr_str_equal(vr_json_str(service_spec, "cloud"), owner->cloud_uid))
        return false;
    /* Another cloud may be this same cluster, and then it brings the service up to date. */
    return !vr_str_equal(vr_json_str(service_spec, "revision"),
                         mark_of(account, "metadata.annotations", VR_LABEL_REVISION));
}

static void on_accounts(void *data, VrKubeReply *reply)
{
    VrCluster *cluster = data;
    /* A cell with no rights to them has made none. */
    bool found = reply->fault && reply->status != 403;
    size_t index;
    json_t *account;
    json_array_foreach (json_object_get(reply->body, "items"), index, account) {
        const char *namespace = vr_json_text(account, "metadata.namespace"),
                   *uid = vr_json_text(account, "metadata.uid");
        if (!is_unwanted(cluster->owner, account))
            continue;
        found = true;
        if (g_hash_table_contains(cluster->removals, uid))
            continue;
        Removal *removal = g_new(Removal, 1);
        *removal = (Removal){cluster, json_incref(account)};
        g_hash_table_insert(cluster->removals, (char *)uid, removal);
        vr_kube_call(cluster->kube, "GET",
                     g_strdup_printf(DEPLOYMENTS "/%s", namespace, vr_json_text(account, "metadata.name")),
                     NULL, on_deployment, removal);
    }
    if (found)
        cluster->owner->handlers->services_remain(cluster->owner->data);
}

void vr_cluster_sweep_services(VrCloud *cloud)
{
    VrCluster *cluster = (VrCluster *)cloud;
    const char *namespace;
    vr_table_foreach (cluster->namespaces, namespace) {
        g_autofree char *collection = g_strdup_printf(ACCOUNTS, namespace);
        vr_kube_list(cluster->kube, vr_cluster_own_path(cluster, collection, VR_LABEL_SERVICE), on_accounts,
                     cluster);
    }
}

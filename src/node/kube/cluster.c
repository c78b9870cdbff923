#include "kube_private.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/kube/diagnosis.h"

struct VrCapacityQuery {
    VrCluster *cluster;
    json_t *pod, *ceilings;
    int64_t running;
    VrKubeCall *call;
    VrCapacityQueryCallback callback;
    void *data;
};

VrCluster *vr_cluster_new(VrLoop *loop, const VrNodeOwner *owner)
{
    VrCluster *cluster = g_new(VrCluster, 1);
    *cluster =
        (VrCluster){.kube = vr_kube_new(loop),
                    .owner = owner,
                    .removals = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_kube_removal_free),
                    .pods = g_hash_table_new_full(NULL, NULL, vr_pod_free, NULL)};
    return cluster;
}

void vr_cluster_free(VrCluster *cluster)
{
    g_hash_table_unref(cluster->pods);
    vr_kube_free(cluster->kube);
    g_hash_table_unref(cluster->removals);
    g_free(cluster);
}

VrKube *vr_cluster_client(VrCluster *cluster)
{
    return cluster->kube;
}

static void on_version(void *data, VrKubeReply *reply)
{
    VrCluster *cluster = data;
    json_auto_t *about =
        json_pack("{ss ss ss}", "kind", "Kubernetes", "version", vr_json_str(reply->body, "gitVersion"),
                  "platform", vr_json_text(reply->body, "platform"));
    const char *fault = reply->status == 401
                            ? "the Kubernetes API refuses the kubeconfig's credentials; renew them"
                        : reply->fault || about ? reply->fault
                                                : "what answers there is not a Kubernetes API";
    cluster->checking = NULL;
    cluster->checked(cluster->checked_data, fault ? NULL : about, fault);
}

void vr_cluster_check(VrCluster *cluster, VrEngineCallback callback, void *data)
{
    vr_kube_cancel(cluster->checking);
    cluster->checked = callback;
    cluster->checked_data = data;
    cluster->checking = vr_kube_call(cluster->kube, "GET", g_strdup("/version"), NULL, on_version, cluster);
}

static void on_deleted(void *data, VrKubeReply *reply)
{
    if (reply->fault && reply->status != 404)
        vr_log("cell", "cannot delete a Job, and the next clean-up will try again: %s", reply->fault);
}

/* Without a policy, the API would leave the pod running. */
void vr_cluster_delete_job(VrCluster *cluster, const char *namespace, const char *name)
{
    g_autofree char *place = g_uri_escape_string(namespace, NULL, FALSE),
                    *job = g_uri_escape_string(name, NULL, FALSE);
    vr_kube_call(
        cluster->kube, "DELETE",
        g_strdup_printf("/apis/batch/v1/namespaces/%s/jobs/%s?propagationPolicy=Background", place, job),
        NULL, on_deleted, NULL);
}

static void on_jobs(void *data, VrKubeReply *reply)
{
    VrCluster *cluster = data;
    size_t index;
    json_t *job;
    json_array_foreach (json_object_get(reply->body, "items"), index, job) {
        const json_t *labels = vr_json_at(job, "metadata.labels");
        const char *run = json_string_value(json_object_get(labels, VR_LABEL_RUN));
        if (run && vr_owner_claims(cluster->owner, labels) &&
            !cluster->is_wanted(cluster->wanted_data, "run", run))
            vr_cluster_delete_job(cluster, vr_json_text(job, "metadata.namespace"),
                                  vr_json_text(job, "metadata.name"));
    }
}

char *vr_cluster_own_path(const VrCluster *cluster, const char *collection, const char *label)
{
    return g_strdup_printf("%s?labelSelector=%s," VR_LABEL_INSTALLATION "%%3D%s", collection, label,
                           cluster->owner->installation);
}

void vr_cluster_sweep(VrCluster *cluster, const char *namespace, VrIsWanted is_wanted, void *data)
{
    g_autofree char *jobs = g_strdup_printf("/apis/batch/v1/namespaces/%s/jobs", namespace);
    cluster->is_wanted = is_wanted;
    cluster->wanted_data = data;
    vr_kube_list(cluster->kube, vr_cluster_own_path(cluster, jobs, VR_LABEL_RUN), on_jobs, cluster);
}

void vr_cluster_cancel_query(VrCapacityQuery *survey)
{
    if (!survey)
        return;
    vr_kube_cancel(survey->call);
    json_decref(survey->pod);
    json_decref(survey->ceilings);
    g_free(survey);
}

static void add_unknown(VrCapacityQuery *survey, const char *name, const VrKubeReply *reply)
{
    json_array_append_new(
        survey->ceilings,
        json_pack("{ss ss}", "name", name, "detail",
                  reply->status == 403 ? "the cloud's user may not list them" : reply->fault));
}

static void on_nodes(void *data, VrKubeReply *reply)
{
    VrCapacityQuery *survey = data;
    VrCapacityQuery done = *survey;
    json_auto_t *ceilings = json_incref(survey->ceilings);
    survey->call = NULL;
    if (reply->fault)
        add_unknown(survey, "nodes", reply);
    else
        vr_kube_node_ceiling(json_object_get(reply->body, "items"), survey->pod, ceilings);
    vr_cluster_cancel_query(survey);
    done.callback(done.data, ceilings);
}

static void on_quotas(void *data, VrKubeReply *reply)
{
    VrCapacityQuery *survey = data;
    if (reply->fault)
        add_unknown(survey, "ResourceQuotas", reply);
    else
        vr_kube_quota_ceilings(json_object_get(reply->body, "items"), survey->pod, survey->running,
                               survey->ceilings);
    survey->call =
        vr_kube_list(survey->cluster->kube, g_strdup("/api/v1/nodes?pretty=false"), on_nodes, survey);
}

VrCapacityQuery *vr_cluster_query_capacity(VrCluster *cluster, const json_t *settings,
                                           const json_t *container_spec, int64_t running,
                                           VrCapacityQueryCallback callback, void *data)
{
    VrCapacityQuery *survey = g_new(VrCapacityQuery, 1);
    char *path = g_strdup_printf("/api/v1/namespaces/%s/resourcequotas?pretty=false",
                                 vr_json_text(container_spec, "namespace"));
    *survey = (VrCapacityQuery){cluster, vr_kube_pod_spec(settings, container_spec),           json_array(),
                                running, vr_kube_list(cluster->kube, path, on_quotas, survey), callback,
                                data};
    return survey;
}

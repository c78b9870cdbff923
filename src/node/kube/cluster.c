#include "kube_private.h"
#include "varroa/base/log.h"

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
            !cluster->owner->handlers->wants_run(cluster->owner->data, run))
            vr_cluster_delete_job(cluster, vr_json_text(job, "metadata.namespace"),
                                  vr_json_text(job, "metadata.name"));
    }
}

char *vr_cluster_own_path(const VrCluster *cluster, const char *collection, const char *label)
{
    return g_strdup_printf("%s?labelSelector=%s," VR_LABEL_INSTALLATION "%%3D%s", collection, label,
                           cluster->owner->installation);
}

void vr_cluster_sweep(VrCloud *cloud)
{
    VrCluster *cluster = (VrCluster *)cloud;
    const GPtrArray *namespaces = cluster->owner->config->namespaces;
    for (guint i = 0; i < namespaces->len; i++) {
        g_autofree char *jobs =
            g_strconcat("/apis/batch/v1/namespaces/", namespaces->pdata[i], "/jobs", NULL);
        vr_kube_list(cluster->kube, vr_cluster_own_path(cluster, jobs, VR_LABEL_RUN), on_jobs, cluster);
        vr_cluster_sweep_stores(cluster, namespaces->pdata[i]);
    }
}

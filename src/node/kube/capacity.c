/* The ceilings come from the namespace's quotas, and then from the nodes. */
#include "kube_private.h"
#include "varroa/kube/diagnosis.h"

typedef struct {
    VrCloudCall base; /* first */
    VrCluster *cluster;
    json_t *pod, *ceilings;
    int64_t running;
    VrKubeCall *call;
    VrCapacityCallback callback;
    void *data;
} Query;

static void cancel(VrCloudCall *base)
{
    Query *query = (Query *)base;
    vr_kube_cancel(query->call);
    json_decref(query->pod);
    json_decref(query->ceilings);
    g_free(query);
}

static void add_unknown(Query *query, const char *name, const VrKubeReply *reply)
{
    json_array_append_new(
        query->ceilings,
        json_pack("{ss ss}", "name", name, "detail",
                  reply->status == 403 ? "the cloud's user may not list them" : reply->fault));
}

static void on_nodes(void *data, VrKubeReply *reply)
{
    Query *query = data;
    Query done = *query;
    json_auto_t *ceilings = json_incref(query->ceilings);
    query->call = NULL;
    if (reply->fault)
        add_unknown(query, "nodes", reply);
    else
        vr_kube_node_ceiling(json_object_get(reply->body, "items"), query->pod, ceilings);
    cancel(&query->base);
    done.callback(done.data, ceilings);
}

static void on_quotas(void *data, VrKubeReply *reply)
{
    Query *query = data;
    if (reply->fault)
        add_unknown(query, "ResourceQuotas", reply);
    else
        vr_kube_quota_ceilings(json_object_get(reply->body, "items"), query->pod, query->running,
                               query->ceilings);
    query->call = vr_kube_list(query->cluster->kube, g_strdup("/api/v1/nodes?pretty=false"), on_nodes, query);
}

VrCloudCall *vr_cluster_measure_capacity(VrCloud *cloud, const VrContainerSpec *container_spec,
                                         int64_t running, VrCapacityCallback callback, void *data)
{
    VrCluster *cluster = (VrCluster *)cloud;
    char *path =
        g_strdup_printf("/api/v1/namespaces/%s/resourcequotas?pretty=false", container_spec->namespace ?: "");
    Query *query = g_new(Query, 1);
    *query = (Query){.base = {cancel},
                     .cluster = cluster,
                     .pod = vr_kube_pod_spec(cluster->owner->config->settings, container_spec),
                     .ceilings = json_array(),
                     .running = running,
                     .call = vr_kube_list(cluster->kube, path, on_quotas, query),
                     .callback = callback,
                     .data = data};
    return &query->base;
}

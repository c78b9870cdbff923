#include "kube_private.h"
#include "varroa/base/clock.h"

/* Without a kubeconfig of the cloud's own, only the context tells one cluster from another. */
static char *locate(const VrCloudConfig *config)
{
    const char *context = vr_json_str(config->settings, "context");
    g_autofree char *server = vr_kubeconfig_server(
        &(VrKubeconfig){.text = json_string_value(config->credential), .context = context});
    return g_strconcat("\n\n", server ?: context, NULL);
}

static VrCloud *open_cluster(const VrCloudOwner *owner)
{
    VrCluster *cluster = g_new(VrCluster, 1);
    *cluster =
        (VrCluster){.cloud = {&vr_kubernetes_cloud_driver},
                    .kube = vr_kube_new(owner->loop),
                    .owner = owner,
                    .pods = g_hash_table_new_full(NULL, NULL, vr_pod_free, NULL),
                    .namespaces = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                    .removals = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_kube_removal_free)};
    return &cluster->cloud;
}

static void free_cluster(VrCloud *cloud)
{
    VrCluster *cluster = (VrCluster *)cloud;
    g_hash_table_unref(cluster->pods);
    vr_kube_free(cluster->kube);
    g_hash_table_unref(cluster->namespaces);
    g_hash_table_unref(cluster->removals);
    g_free(cluster);
}

static void configure(VrCloud *cloud)
{
    VrCluster *cluster = (VrCluster *)cloud;
    const VrCloudConfig *config = cluster->owner->config;
    cloud->sweep_interval_ms = vr_json_int(config->settings, "orphanCleanupIntervalSeconds") * VR_SECOND;
    cloud->transfer_limit_ms = vr_json_int(config->settings, "resultCollectionTimeoutSeconds") * VR_SECOND;
    for (guint i = 0; i < config->namespaces->len; i++)
        g_hash_table_add(cluster->namespaces, g_strdup(config->namespaces->pdata[i]));
}

static void connect_cluster(VrCloud *cloud, VrEndpoint *tunnel)
{
    const VrCluster *cluster = (VrCluster *)cloud;
    const VrCloudConfig *config = cluster->owner->config;
    vr_kube_configure(cluster->kube, &(VrKubeconfig){.text = json_string_value(config->credential),
                                                     .path = cluster->owner->kubeconfig,
                                                     .context = vr_json_str(config->settings, "context")});
}

/* Why this API will not do, or NULL. */
static const char *judge_version(const VrKubeReply *reply)
{
    if (reply->status == 401)
        return "the Kubernetes API refuses the kubeconfig's credentials; renew them";
    if (reply->fault)
        return reply->fault;
    if (!vr_json_str(reply->body, "gitVersion"))
        return "what answers there is not a Kubernetes API";
    return NULL;
}

static void on_version(void *data, VrKubeReply *reply)
{
    VrCluster *cluster = data;
    json_auto_t *about =
        json_pack("{ss ss ss}", "kind", "Kubernetes", "version", vr_json_text(reply->body, "gitVersion"),
                  "platform", vr_json_text(reply->body, "platform"));
    const char *fault = judge_version(reply);
    cluster->checking = NULL;
    cluster->owner->handlers->checked(cluster->owner->data, fault ? NULL : about, fault);
}

static void check(VrCloud *cloud)
{
    VrCluster *cluster = (VrCluster *)cloud;
    vr_kube_cancel(cluster->checking);
    cluster->checking = vr_kube_call(cluster->kube, "GET", g_strdup("/version"), NULL, on_version, cluster);
}

const VrCloudDriver vr_kubernetes_cloud_driver = {
    .type = "kubernetes",
    .makes_only_pods = true,
    .locate = locate,
    .open = open_cluster,
    .free = free_cluster,
    .configure = configure,
    .connect = connect_cluster,
    .check = check,
    .start_node = vr_pod_start,
    .link_into = vr_pod_link_into,
    .examine = vr_pod_examine,
    .store_of = vr_pod_store,
    .may_have_pulled = vr_pod_may_have_pulled,
    .sweep = vr_cluster_sweep,
    .keep_service = vr_cluster_keep_service,
    .sweep_services = vr_cluster_sweep_services,
    .measure_capacity = vr_cluster_measure_capacity,
};

#include "cell/core/core.h"
#include "clouds_private.h"
#include "varroa/base/text.h"

typedef struct {
    const VrCellCloud *cloud;
    char *id;
    VrCapacityQuery *asking;
    VrFetch *answer;
} CapacityQuery;

void vr_capacity_query_free(void *data)
{
    CapacityQuery *query = data;
    vr_cluster_cancel_query(query->asking);
    vr_fetch_cancel(query->answer);
    g_free(query->id);
    g_free(query);
}

static void on_answered(void *data, const VrResponse *response)
{
    ((CapacityQuery *)data)->answer = NULL;
}

static void on_surveyed(void *data, json_t *ceilings)
{
    CapacityQuery *query = data;
    g_autofree char *path = g_strconcat("/api/v1/roles/cell/surveys/", query->id, NULL);
    json_auto_t *body = json_pack("{sO}", "ceilings", ceilings);
    query->asking = NULL;
    query->answer = vr_api_post(query->cloud->cell->api, path, body, on_answered, query);
}

void vr_capacity_query_update(VrCell *cell, const char *id, const json_t *entry)
{
    g_hash_table_remove(cell->clouds->capacity_queries, id);
    const VrCellCloud *cloud = g_hash_table_lookup(cell->clouds->by_uid, vr_json_text(entry, "cloud"));
    const json_t *settings = cloud ? json_object_get(cloud->entry, "kubernetes") : NULL;
    if (!settings)
        return;
    CapacityQuery *query = g_new(CapacityQuery, 1);
    *query = (CapacityQuery){cloud, g_strdup(id),
                             vr_cluster_query_capacity(cloud->cluster, settings,
                                                       json_object_get(entry, "container"),
                                                       vr_json_int(entry, "running"), on_surveyed, query)};
    g_hash_table_insert(cell->clouds->capacity_queries, query->id, query);
}

static gboolean is_of_cloud(void *id, void *query, void *cloud)
{
    return ((CapacityQuery *)query)->cloud == cloud;
}

void vr_capacity_queries_leave_cloud(const VrCellCloud *cloud)
{
    g_hash_table_foreach_remove(cloud->cell->clouds->capacity_queries, is_of_cloud, (void *)cloud);
}

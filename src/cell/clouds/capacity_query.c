/* The operator asks how many builds of some size would fit on a cloud. */
#include "clouds_private.h"

typedef struct {
    const VrCellCloud *cloud;
    char *id;
    VrCloudCall *measuring;
    VrFetch *answer;
} CapacityQuery;

void vr_capacity_query_free(void *data)
{
    CapacityQuery *query = data;
    if (query->measuring)
        query->measuring->cancel(query->measuring);
    vr_fetch_cancel(query->answer);
    g_free(query->id);
    g_free(query);
}

static void on_answered(void *data, const VrResponse *response)
{
    ((CapacityQuery *)data)->answer = NULL;
}

static void on_measured(void *data, json_t *ceilings)
{
    CapacityQuery *query = data;
    g_autofree char *path = g_strconcat("/api/v1/roles/cell/surveys/", query->id, NULL);
    json_auto_t *body = json_pack("{sO}", "ceilings", ceilings);
    query->measuring = NULL;
    query->answer = vr_api_post(query->cloud->cell->api, path, body, on_answered, query);
}

/* The operator gives up on a question that gets no answer. */
void vr_capacity_query_update(VrCell *cell, const char *id, const json_t *entry)
{
    g_hash_table_remove(cell->clouds->capacity_queries, id);
    const VrCellCloud *cloud = vr_cell_cloud_find(cell, vr_json_text(entry, "cloud"));
    if (!cloud || !cloud->backend->driver->measure_capacity)
        return;
    g_autoptr(VrContainerSpec) spec = vr_container_spec_from_json(json_object_get(entry, "container"), NULL);
    if (!spec)
        return;
    CapacityQuery *query = g_new(CapacityQuery, 1);
    *query = (CapacityQuery){.cloud = cloud, .id = g_strdup(id)};
    query->measuring = cloud->backend->driver->measure_capacity(
        cloud->backend, spec, vr_json_int(entry, "running"), on_measured, query);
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

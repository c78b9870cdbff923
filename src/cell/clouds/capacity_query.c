#include "cell/core/cell_private.h"
#include "varroa/base/text.h"

typedef struct {
    const VrCellCloud *cloud;
    char *id;
    VrSurvey *asking;
    VrFetch *answer;
} Survey;

void vr_survey_free(void *data)
{
    Survey *survey = data;
    vr_survey_cancel(survey->asking);
    vr_fetch_cancel(survey->answer);
    g_free(survey->id);
    g_free(survey);
}

static void on_answered(void *data, const VrResponse *response)
{
    ((Survey *)data)->answer = NULL;
}

static void on_surveyed(void *data, json_t *ceilings)
{
    Survey *survey = data;
    g_autofree char *path = g_strconcat("/api/v1/roles/cell/surveys/", survey->id, NULL);
    json_auto_t *body = json_pack("{sO}", "ceilings", ceilings);
    survey->asking = NULL;
    survey->answer = vr_api_post(survey->cloud->cell->api, path, body, on_answered, survey);
}

void vr_survey_update(VrCell *cell, const char *id, const json_t *entry)
{
    g_hash_table_remove(cell->surveys, id);
    const VrCellCloud *cloud = g_hash_table_lookup(cell->clouds, vr_json_text(entry, "cloud"));
    const json_t *settings = cloud ? json_object_get(cloud->entry, "kubernetes") : NULL;
    if (!settings)
        return;
    Survey *survey = g_new(Survey, 1);
    *survey = (Survey){cloud, g_strdup(id),
                       vr_cluster_survey(cloud->cluster, settings, json_object_get(entry, "container"),
                                         vr_json_int(entry, "running"), on_surveyed, survey)};
    g_hash_table_insert(cell->surveys, survey->id, survey);
}

static gboolean is_of_cloud(void *id, void *survey, void *cloud)
{
    return ((Survey *)survey)->cloud == cloud;
}

void vr_surveys_leave_cloud(const VrCellCloud *cloud)
{
    g_hash_table_foreach_remove(cloud->cell->surveys, is_of_cloud, (void *)cloud);
}

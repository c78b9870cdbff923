#include "pipeline_source.h"
#include "varroa/base/text.h"

static json_t *take(json_t *object, const char *key)
{
    json_t *value = json_incref(json_object_get(object, key));
    json_object_del(object, key);
    return value;
}

void vr_cell_pipeline_report_source(VrPipeline *pipeline)
{
    json_t *first = json_array_get(pipeline->commits, 0);
    if (!first)
        return;
    json_object_del(first, "since");
    json_object_del(first, "mergeTarget");
    json_object_del(first, "isUntrusted");
    pipeline->changes = take(first, "comparison");
    json_t *listed = pipeline->changes ? json_array() : NULL, *change;
    size_t index;
    json_array_foreach (json_object_get(pipeline->changes, "changes"), index, change) {
        const char *message = vr_json_text(change, "message");
        g_autofree char *subject = vr_text_printable(message, (gssize)strcspn(message, "\n"), 300);
        json_array_append_new(listed,
                              json_pack("{ss ss ss}", "commit", vr_json_text(change, "commit"), "author",
                                        vr_json_text(change, "author"), "message", subject));
    }
    vr_uplink_post(pipeline->uplink, "source",
                   json_pack("{so* so* sO}", "defaultBranch", take(first, "defaultBranch"), "changes", listed,
                             "repositories", pipeline->commits));
}

/* Scripts compare BRANCH_NAME with "main", and whoever may not push to that branch may often push a tag. */
static void name_ref(json_t *environment, const json_t *source)
{
    const char *tag = vr_json_str(source, "tag");
    if (vr_json_bool(source, "tagIsAmbiguous") &&
        vr_str_equal(vr_json_str(environment, "BRANCH_NAME") ?: tag, tag))
        vr_json_put(environment, "BRANCH_NAME", json_sprintf("refs/tags/%s", tag));
    json_object_update_missing_new(
        environment,
        json_pack("{ss* ss*}", "BRANCH_NAME", vr_json_str(source, "branch") ?: tag, "TAG_NAME", tag));
}

void vr_cell_pipeline_describe_source(const VrPipeline *pipeline, json_t *start)
{
    const json_t *first = json_array_get(pipeline->commits, 0);
    vr_json_put_str(start, "source.commit", vr_json_str(first, "commit"));
    json_object_update(start, pipeline->changes);
    if (json_array_size(pipeline->commits) > 1) {
        json_auto_t *reason = json_string("only the first of the run's repositories is compared");
        json_object_update_missing_new(
            start, json_pack("{sO sO}", "missingCommits", reason, "missingPaths", reason));
    }
    if (!vr_json_at(start, "jobKey"))
        return;
    json_t *environment = json_copy(json_object_get(start, "environment"));
    name_ref(environment, first);
    vr_json_put(start, "environment", environment);
}

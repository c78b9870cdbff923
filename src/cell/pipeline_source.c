/* What the checkout of a pipeline's own source tells the operator and the interpreter. */
#include "pipeline_private.h"
#include "varroa/base/text.h"

static json_t *take(json_t *object, const char *key)
{
    json_t *value = json_incref(json_object_get(object, key));
    json_object_del(object, key);
    return value;
}

void vr_pipeline_report_source(VrPipeline *pipeline)
{
    json_t *first = json_array_get(pipeline->commits, 0);
    if (!first)
        return;
    json_object_del(first, "since");
    pipeline->changes = take(first, "changes");
    json_t *listed = pipeline->changes ? json_array() : NULL, *change;
    size_t index;
    json_array_foreach (pipeline->changes, index, change) {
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

void vr_pipeline_describe_source(const VrPipeline *pipeline, json_t *start)
{
    const json_t *first = json_array_get(pipeline->commits, 0);
    const char *tag = vr_json_str(first, "tag");
    if (!vr_json_at(start, "jobKey"))
        return;
    json_t *environment =
        json_pack("{ss* ss*}", "BRANCH_NAME", vr_json_str(first, "branch") ?: tag, "TAG_NAME", tag);
    json_object_update(environment, json_object_get(start, "environment"));
    vr_json_put(start, "environment", environment);
    vr_json_put(start, "changes", json_incref(pipeline->changes) ?: json_array());
}

/* A pipeline's ask for a node. The answer is the part's own entry in the feed, unless it fails. */
#include "step_requests.h"
#include "pipelines.h"
#include "operator/core/registry.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"

#define MAX_LISTED_NODES 100

static bool begin(VrAsk *ask, GError **error)
{
    const json_t *whole = ask->pipeline->request;
    json_t *pod = json_object_get(ask->request, "pod");
    json_auto_t *wish = json_pack(
        "{sO* sO* sO* sO* sO*}", "label", json_object_get(ask->request, "label"), "image",
        json_object_get(ask->request, "image"), "imageCredential",
        json_object_get(ask->request, "registryCredential"), "priority", json_object_get(whole, "priority"),
        "timeout", json_object_get(whole, "timeout") ?: json_object_get(ask->request, "timeout"));
    json_auto_t *request = vr_run_request_pick(wish, error);
    if (!request)
        return false;
    if (pod && json_dumpb(pod, NULL, 0, JSON_COMPACT) > VR_RUN_MAX_BYTES)
        return vr_fail(error, VR_ERROR_TOO_LARGE, "the pod template is larger than the limit of %zu KiB",
                       VR_RUN_MAX_BYTES >> 10);
    vr_json_put(request, "pod", json_incref(pod));
    ask->part = vr_run_add_part(ask, request);
    if (ask->part->node)
        return true;
    vr_run_record(ask->part);
    vr_ask_note_wait(ask);
    return true;
}

static void drop(VrAsk *ask)
{
    if (ask->part)
        vr_run_finish(ask->part, NULL, NULL, -1);
}

static VrWaitReason explain(const VrAsk *ask, bool advise)
{
    const VrRun *part = ask->part;
    return part && (!part->node || part->phase || !part->node->view.online) ? vr_run_explain(part, advise)
                                                                            : (VrWaitReason){0};
}

const VrAskKind vr_ask_node = {"node", begin, drop, explain};

void vr_part_granted(const VrRun *part)
{
    json_t *whole = vr_run_whole(part)->document, *node = json_object_get(part->document, "node");
    vr_ask_tell(part->ask, json_pack("{ss}", "part", vr_run_attempt_id(part)));
    if (!vr_json_str(whole, "node"))
        json_object_update_new(whole, json_pack("{sO s[]}", "node", node, "nodes"));
    json_t *nodes = json_object_get(whole, "nodes");
    if (json_array_size(nodes) < MAX_LISTED_NODES && !vr_json_contains(nodes, json_string_value(node))) {
        json_array_append(nodes, node);
        vr_run_save(vr_run_whole(part));
    }
}

void vr_part_record(const VrRun *part, json_t *record)
{
    json_object_set(record, "document", part->document);
    json_object_set(record, "request", part->request);
    vr_json_put(part->ask->record, "part", json_incref(record));
    vr_ask_save(part->ask);
}

void vr_part_describe(const VrRun *part, json_t *entry)
{
    const VrFleetNode *node = part->node;
    const json_t *object = vr_registry_get(part->op, node->owner->kind, NULL, node->owner->name);
    json_auto_t *labels = vr_json_from_strv((const char *const *)node->view.labels);
    for (char **alias = node->view.aliases; alias && *alias; alias++)
        json_array_append_new(labels, json_string(*alias));
    json_object_set_new(entry, "part",
                        json_pack("{ss ss sO so}", "of", vr_run_attempt_id(vr_run_whole(part)), "ask",
                                  part->ask->id, "labels", labels, "tools",
                                  json_incref(vr_json_at(object, "spec.tools")) ?: json_object()));
    /* Otherwise only its pipeline's limit holds. A cluster ends a pod by itself. */
    if (vr_json_at(object, "spec.limits.timeout") || vr_json_at(object, "spec.kubernetes"))
        vr_json_put(entry, "part.isLimited", json_true());
    json_object_del(entry, "variables");
}

void vr_part_add_delay(const VrRun *part, json_t *view)
{
    json_t *own = json_copy(json_object_get(view, "startDelay")), *spent;
    const char *phase;
    json_object_foreach (
        vr_json_int(part->document, "part") == 1 ? json_object_get(part->document, "startDelay") : NULL,
        phase, spent)
        vr_json_put(own, phase, json_integer(vr_json_int(own, phase) + json_integer_value(spent)));
    vr_json_put(view, "startDelay", own);
}

void vr_part_ended(VrRun *part)
{
    vr_part_add_delay(part, vr_run_whole(part)->document);
    part->ask->part = NULL;
    json_object_del(part->ask->record, "part");
    vr_json_put(part->ask->record, "served", json_true());
    vr_ask_save(part->ask);
    if (vr_json_str(part->document, "result"))
        vr_ask_fail(part->ask, vr_json_text(part->document, "reason"));
    part->ask = NULL;
}

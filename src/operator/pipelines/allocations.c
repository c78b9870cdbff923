/* A pipeline's ask for a node. The answer is the node allocation's own entry in the feed, unless it fails. */
#include "operator/fleet/fleet.h"
#include "pipeline.h"
#include "step_requests.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"

#define MAX_LISTED_NODES 100

static bool begin(VrStepRequest *step_request, GError **error)
{
    const json_t *whole = step_request->pipeline->request;
    json_t *pod = json_object_get(step_request->request, "pod");
    json_auto_t *wish =
        json_pack("{sO* sO* sO* sO* sO*}", "label", json_object_get(step_request->request, "label"), "image",
                  json_object_get(step_request->request, "image"), "imageCredential",
                  json_object_get(step_request->request, "registryCredential"), "priority",
                  json_object_get(whole, "priority"), "timeout",
                  json_object_get(whole, "timeout") ?: json_object_get(step_request->request, "timeout"));
    json_auto_t *request = vr_run_request_pick(wish, error);
    if (!request)
        return false;
    if (pod && json_dumpb(pod, NULL, 0, JSON_COMPACT) > VR_RUN_MAX_BYTES)
        return vr_fail(error, VR_ERROR_TOO_LARGE, "the pod template is larger than the limit of %zu KiB",
                       VR_RUN_MAX_BYTES >> 10);
    vr_json_put(request, "pod", json_incref(pod));
    step_request->allocation = vr_run_add_allocation(step_request, request);
    if (step_request->allocation->node)
        return true;
    vr_run_record(step_request->allocation);
    vr_step_request_note_wait(step_request);
    return true;
}

static void drop(VrStepRequest *step_request)
{
    if (step_request->allocation)
        vr_run_finish(step_request->allocation, NULL, NULL, -1);
}

static VrWaitReason explain(const VrStepRequest *step_request, bool advise)
{
    const VrRun *allocation = step_request->allocation;
    return allocation && (!allocation->node || allocation->phase || !allocation->node->view.online)
               ? vr_run_explain(allocation, advise)
               : (VrWaitReason){0};
}

const VrStepRequestKind vr_step_request_node = {"node", begin, drop, explain};

void vr_allocation_granted(const VrRun *allocation)
{
    json_t *whole = vr_run_whole(allocation)->document, *node = json_object_get(allocation->document, "node");
    vr_step_request_tell(allocation->step_request, json_pack("{ss}", "part", vr_run_attempt_id(allocation)));
    if (!vr_json_str(whole, "node"))
        json_object_update_new(whole, json_pack("{sO s[]}", "node", node, "nodes"));
    json_t *nodes = json_object_get(whole, "nodes");
    if (json_array_size(nodes) < MAX_LISTED_NODES && !vr_json_contains(nodes, json_string_value(node))) {
        json_array_append(nodes, node);
        vr_run_save(vr_run_whole(allocation));
    }
}

void vr_allocation_record(const VrRun *allocation, json_t *record)
{
    json_object_set(record, "document", allocation->document);
    json_object_set(record, "request", allocation->request);
    vr_json_put(allocation->step_request->record, "part", json_incref(record));
    vr_step_request_save(allocation->step_request);
}

void vr_allocation_describe(const VrRun *allocation, json_t *entry)
{
    const VrFleetNode *node = allocation->node;
    const json_t *object = vr_registry_get(allocation->op, node->owner->kind, NULL, node->owner->name);
    json_auto_t *labels = vr_json_from_strv((const char *const *)node->view.labels);
    for (char **alias = node->view.aliases; alias && *alias; alias++)
        json_array_append_new(labels, json_string(*alias));
    json_object_set_new(entry, "part",
                        json_pack("{ss ss sO so}", "of", vr_run_attempt_id(vr_run_whole(allocation)), "ask",
                                  allocation->step_request->id, "labels", labels, "tools",
                                  json_incref(vr_json_at(object, "spec.tools")) ?: json_object()));
    /* Otherwise only its pipeline's limit holds. A cluster ends a pod by itself. */
    if (vr_json_at(object, "spec.limits.timeout") || vr_json_at(object, "spec.kubernetes"))
        vr_json_put(entry, "part.isLimited", json_true());
    json_object_del(entry, "variables");
}

void vr_allocation_add_delay(const VrRun *allocation, json_t *view)
{
    json_t *own = json_copy(json_object_get(view, "startDelay")), *spent;
    const char *phase;
    json_object_foreach (vr_json_int(allocation->document, "part") == 1
                             ? json_object_get(allocation->document, "startDelay")
                             : NULL,
                         phase, spent)
        vr_json_put(own, phase, json_integer(vr_json_int(own, phase) + json_integer_value(spent)));
    vr_json_put(view, "startDelay", own);
}

void vr_allocation_ended(VrRun *allocation)
{
    vr_allocation_add_delay(allocation, vr_run_whole(allocation)->document);
    allocation->step_request->allocation = NULL;
    json_object_del(allocation->step_request->record, "part");
    vr_json_put(allocation->step_request->record, "served", json_true());
    vr_step_request_save(allocation->step_request);
    if (vr_json_str(allocation->document, "result"))
        vr_step_request_fail(allocation->step_request, vr_json_text(allocation->document, "reason"));
    allocation->step_request = NULL;
}

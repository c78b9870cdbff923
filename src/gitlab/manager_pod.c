#include "plan_private.h"
#include "varroa/base/text.h"
#include "varroa/model/cloud.h"

/* The fields that are a piece of a pod as they stand. */
static const struct {
    const char *field, *key;
    bool is_containers;
} pieces[] = {
    {"runner_resources", "resources", true},
    {"runner_env", "env", true},
    {"runner_security_context", "securityContext", true},
    {"runner_node_selector", "nodeSelector"},
    {"runner_tolerations", "tolerations"},
    {"runner_affinity", "affinity"},
    {"runner_priority_class_name", "priorityClassName"},
};

static json_t *container_of(const json_t *pod)
{
    return json_array_get(vr_json_at(pod, "spec.containers"), 0);
}

static json_t *usual_pod(const char *image)
{
    json_auto_t *probe = json_pack("{s{si} si}", "tcpSocket", "port", VR_METRICS_PORT, "periodSeconds", 5);
    json_t *container = json_pack("{ss ss s[{ss si}] so so}", "name", "runner", "image", image, "ports",
                                  "name", "metrics", "containerPort", VR_METRICS_PORT, "readinessProbe",
                                  json_deep_copy(probe), "livenessProbe", json_deep_copy(probe));
    vr_json_put(container, "livenessProbe.failureThreshold", json_integer(12));
    vr_json_put(container, "resources",
                json_pack("{s{ss ss} s{ss}}", "requests", "cpu", "100m", "memory", "128Mi", "limits",
                          "memory", "256Mi"));
    vr_json_put(container, "securityContext",
                json_pack("{sb s{s[s]}}", "allowPrivilegeEscalation", false, "capabilities", "drop", "ALL"));
    return json_pack("{s{s[o] s{} s[]}}", "spec", "containers", container, "nodeSelector", "tolerations");
}

/* Every pod gets the Cloud's anyway, so asking for one of them needs no allowance. */
static void drop_given(json_t *tolerations, const json_t *given)
{
    for (size_t i = 0; i < json_array_size(given); i++) {
        for (size_t at = json_array_size(tolerations); at-- > 0;) {
            if (json_equal(json_array_get(tolerations, at), json_array_get(given, i)))
                json_array_remove(tolerations, at);
        }
    }
}

static void add_clouds_settings(const VrGitLabSite *site, const json_t *spec, json_t *pod)
{
    const json_t *settings = json_object_get(site->cloud, "kubernetes"),
                 *logins = json_object_get(settings, "imagePullSecrets");
    const char *policy = vr_json_text(settings, "imagePullPolicy");
    vr_json_put_str(container_of(pod), "imagePullPolicy",
                    vr_str_equal(policy, "IfNotPresent")
                        ? vr_json_str(spec, "runner_image_pull_policy") ?: policy
                        : policy);
    json_object_update(vr_json_at(pod, "spec.nodeSelector"), json_object_get(settings, "nodeSelector"));
    json_array_extend(vr_json_at(pod, "spec.tolerations"), json_object_get(settings, "tolerations"));
    vr_json_put(pod, "spec.imagePullSecrets", json_array());
    for (size_t i = 0; i < json_array_size(logins); i++)
        json_array_append_new(vr_json_at(pod, "spec.imagePullSecrets"),
                              json_pack("{sO}", "name", json_array_get(logins, i)));
    vr_json_put_str(pod, "spec.securityContext.seccompProfile.type", "RuntimeDefault");
    vr_json_put(pod, "spec.enableServiceLinks", json_false());
}

json_t *vr_plan_manager_pod(const VrGitLabSite *site, const json_t *spec, const char *image, json_t *notes,
                            GError **error)
{
    json_auto_t *pod = usual_pod(image), *lowered = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(pieces); i++) {
        json_t *piece = json_deep_copy(json_object_get(spec, pieces[i].field));
        if (!piece)
            continue;
        drop_given(vr_str_equal(pieces[i].key, "tolerations") ? piece : NULL,
                   vr_json_at(site->cloud, "kubernetes.tolerations"));
        json_object_set_new(pieces[i].is_containers ? container_of(pod) : json_object_get(pod, "spec"),
                            pieces[i].key, piece);
        if (!vr_plan_judge(site, pieces[i].field, json_incref(pod), error))
            return NULL;
    }
    if (!vr_pod_limit(site->cloud, pod, lowered, error)) {
        g_prefix_error(error, "runner_resources: ");
        return NULL;
    }
    if (json_array_size(lowered) > 0 && vr_json_at(spec, "runner_resources"))
        json_array_append_new(notes, json_string("runner_resources: lowered to the cloud's limits"));
    add_clouds_settings(site, spec, pod);
    return json_pack("{sO}", "pod", pod);
}

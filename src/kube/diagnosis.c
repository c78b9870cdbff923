#include "varroa/kube/diagnosis.h"

#include <string.h>

#include "varroa/base/text.h"
#include "varroa/model/cloud.h"
#include "varroa/model/side_service.h"

/* The first match wins. The scheduler counts the nodes that each reason ruled out, so the reasons that a node
 * meets last come first: they are about the nodes that came nearest. */
static const struct {
    const char *pattern;
    VrKubeAdvice advice;
} causes[] = {
    {"exceeded quota|failed quota",
     {"QuotaExceeded", "wait for other pods to end, ask for less with --cpu and --memory, or have the "
                       "namespace's ResourceQuota raised; \"varroactl capacity\" shows what fits"}},
    {"cannot (create|get|list|watch|delete) resource|forbidden without|^Unauthorized",
     {"Forbidden", "ask a cluster admin to bind the Role in deploy/kubernetes/builds.yaml to the cloud's "
                   "user, in that namespace"}},
    {"failed calling webhook|admission webhook may|did not complete within",
     {"WebhookStalled",
      "ask a cluster admin to check that webhook's service: kubectl get validatingwebhookconfigurations,"
      "mutatingwebhookconfigurations"}},
    {"violates PodSecurity",
     {"PodSecurity",
      "builds need the Pod Security level baseline, and --network none needs privileged; ask a "
      "cluster admin to label the namespace pod-security.kubernetes.io/enforce so"}},
    {"namespaces \"[^\"]*\" not found|serviceaccount \"[^\"]*\" not found",
     {"NotSetUp", "ask a cluster admin to create it, as deploy/kubernetes/builds.yaml does"}},
    {"denied (the )?request|is forbidden|is invalid",
     {"AdmissionRefused",
      "change what the message names, in the run or in the cloud, or ask a cluster admin for an exception"}},
    {"from the helperImage .*Image",
     {"ImagePullFailed",
      "ask an admin to build deploy/kubernetes/Dockerfile, and name it in the cloud's helperImage"}},
    {"ErrImage|ImagePull|InvalidImageName",
     {"ImagePullFailed",
      "check the image's name; a private one needs --image-credential, or the cloud's imagePullSecrets"}},
    {"ReadWriteOncePod|Multi-Attach|volume node affinity|PersistentVolume's node affinity|no available "
     "volume zone",
     {"VolumeOnOneNode", "the volume serves one node or pod at a time; give the cloud a ReadWriteMany claim, "
                         "or lower its maxConcurrent"}},
    {"unbound .*PersistentVolumeClaim|persistentvolumeclaim \"[^\"]*\" not found|available persistent "
     "volumes|MountVolume",
     {"VolumeUnbound",
      "ask a cluster admin to bind the claim in the cloud's volumeClaims: kubectl describe pvc"}},
    {"Insufficient |Too many pods",
     {"InsufficientResources", "ask for less with --cpu and --memory, lower the cloud's defaultResources, "
                               "or add nodes; \"varroactl capacity\" shows what fits"}},
    {"node affinity/selector.*untolerated taint|untolerated taint.*node affinity/selector",
     {"NodeSelector", "label a node to match the cloud's nodeSelector, or if the tainted nodes are the ones "
                      "meant, add to its tolerations"}},
    {"node affinity/selector",
     {"NodeSelector", "label a node to match the cloud's nodeSelector, or correct that"}},
    {"untolerated taint|were unschedulable|no nodes available",
     {"Tainted", "add the taint to the cloud's tolerations, or give the cluster a ready node without it"}},
    {"^cannot reach|kubeconfig|API answered",
     {"ApiUnreachable", "check the cluster's API and the cloud's kubeconfig; \"varroactl describe cloud\" "
                        "shows the latest word"}},
};

VrKubeAdvice vr_kube_advise(const char *message)
{
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        if (g_regex_match_simple(causes[i].pattern, message, 0, 0))
            return causes[i].advice;
    }
    return (VrKubeAdvice){"PodPending",
                          "ask a cluster admin to look at the pod's events: kubectl describe pod"};
}

static const json_t *condition_of(const json_t *pod, const char *type)
{
    return vr_pod_find(vr_json_at(pod, "status.conditions"), "type", type);
}

static char *words_of(const json_t *state)
{
    const char *message = vr_json_text(state, "message");
    return g_strconcat(vr_json_text(state, "reason"), *message ? ": " : "", message, NULL);
}

/* One container, as it was asked for and as it is. */
typedef struct {
    const json_t *spec, *status;
    const char *name;
    bool must_end; /* an init container that is no sidecar */
    bool is_helper, in_template, is_service;
} Container;

static char *describe_end(const Container *container, const json_t *end)
{
    g_autofree char *said = words_of(end);
    int code = (int)vr_json_int(end, "exitCode");
    if (vr_str_equal(vr_json_str(end, "reason"), "OOMKilled"))
        return g_strdup_printf("out of memory: the container %s was OOM-killed at its limit of %s; raise %s",
                               container->name, vr_json_text(container->spec, "resources.limits.memory"),
                               container->in_template ? "that in the pod template" : "--memory");
    return g_strdup_printf("the container %s %s with exit code %d (%.400s); %s", container->name,
                           code ? "crashed" : "ended", code, g_strchomp(said),
                           container->is_helper  ? "check the cloud's helperImage"
                           : container->must_end ? "an init container has to succeed"
                           : container->in_template
                               ? "give it a command that keeps running, such as sleep 99d"
                               : "the image needs a working sh and sleep, for the node's architecture");
}

static VrPodVerdict judge_container(const Container *container)
{
    const json_t *status = container->status, *end = vr_json_at(status, "state.terminated");
    const char *reason = vr_json_text(status, "state.waiting.reason");
    VrPodState failure = container->is_helper ? VR_POD_INTERRUPTED : VR_POD_FAILED;
    /* Whoever waits for a service looks at how that has ended. */
    if (end && (container->is_service || (container->must_end && vr_json_int(end, "exitCode") == 0)))
        return (VrPodVerdict){.state = VR_POD_RUNNING};
    bool is_oom = vr_str_equal(vr_json_str(end, "reason"), "OOMKilled");
    if (end)
        return (VrPodVerdict){is_oom ? VR_POD_FAILED : failure, NULL, describe_end(container, end),
                              .may_be_eviction = !is_oom};
    if (vr_json_at(status, "state.running") && !container->must_end) {
        bool is_probed =
            vr_json_at(container->spec, "readinessProbe") || vr_json_at(container->spec, "startupProbe");
        return is_probed && !vr_json_bool(status, "ready") ? (VrPodVerdict){VR_POD_COMING, "start"}
                                                           : (VrPodVerdict){VR_POD_RUNNING};
    }
    if (!*reason || vr_str_equal(reason, "ContainerCreating") || vr_str_equal(reason, "PodInitializing"))
        return (VrPodVerdict){VR_POD_COMING, "start"};

    g_autofree char *said = words_of(vr_json_at(status, "state.waiting"));
    bool is_hopeless = vr_str_equal(reason, "InvalidImageName") || vr_str_equal(reason, "ErrImageNeverPull");
    bool is_image = strstr(reason, "Image") != NULL;
    return (VrPodVerdict){is_hopeless ? failure : VR_POD_HELD_UP, is_image ? "pull" : "start",
                          g_strdup_printf("the container %s, from %s%s: %s", container->name,
                                          container->is_helper ? "the helperImage " : "",
                                          vr_json_text(container->spec, "image"), said),
                          container->is_helper};
}

/* When a container dies, the others may follow, so the run's own fault is the one to tell. */
static int gravity(VrPodState state)
{
    static const int ranks[] = {[VR_POD_RUNNING] = 0,
                                [VR_POD_COMING] = 1,
                                [VR_POD_HELD_UP] = 2,
                                [VR_POD_INTERRUPTED] = 3,
                                [VR_POD_FAILED] = 4};
    return ranks[state];
}

static VrPodVerdict judge_containers(const json_t *pod, const json_t *asked)
{
    bool in_template = vr_pod_find(json_object_get(asked, "containers"), "name", VR_POD_AGENT) != NULL;
    VrPodVerdict worst = {.state = VR_POD_RUNNING};
    for (int is_init = 0; is_init < 2; is_init++) {
        const json_t *statuses =
            vr_json_at(pod, is_init ? "status.initContainerStatuses" : "status.containerStatuses");
        size_t index;
        json_t *spec;
        json_array_foreach (json_object_get(asked, is_init ? "initContainers" : "containers"), index, spec) {
            const char *name = vr_json_text(spec, "name");
            bool is_service = !in_template && g_str_has_prefix(name, VR_SIDE_SERVICE_PREFIX);
            bool is_teams = in_template
                                ? !vr_str_equal(name, VR_POD_AGENT) && !vr_str_equal(name, VR_POD_STORE)
                                : is_service || vr_str_equal(name, VR_POD_BUILDER);
            VrPodVerdict verdict = judge_container(&(Container){
                spec, vr_pod_find(statuses, "name", name), name,
                is_init && !vr_json_at(spec, "restartPolicy"), !is_teams, in_template, is_service});
            bool is_worse = gravity(verdict.state) > gravity(worst.state);
            g_free(is_worse ? worst.message : verdict.message);
            worst = is_worse ? verdict : worst;
        }
    }
    return worst;
}

VrPodVerdict vr_kube_judge_eviction(const json_t *word)
{
    g_autofree char *said = g_strchomp(words_of(word));
    bool outgrew = strstr(said, "exceeds the") || strstr(said, "exceeded its local ephemeral");
    return (VrPodVerdict){
        outgrew ? VR_POD_FAILED : VR_POD_INTERRUPTED, NULL,
        g_strdup_printf(
            "the pod was %s: %s%s", strstr(said, "Evict") ? "evicted" : "ended by the cluster", said,
            outgrew ? " Write less, or have the cloud's workspaceSizeLimit and ephemeralStorage raised"
                    : "")};
}

VrPodVerdict vr_kube_judge_pod(const json_t *pod, const json_t *asked)
{
    const json_t *status = json_object_get(pod, "status"),
                 *disruption = condition_of(pod, "DisruptionTarget");
    bool is_disrupted = vr_str_equal(vr_json_str(disruption, "status"), "True");
    if (vr_json_at(status, "reason") || is_disrupted)
        return vr_kube_judge_eviction(vr_json_at(status, "reason") ? status : disruption);
    if (vr_json_at(pod, "metadata.deletionTimestamp"))
        return (VrPodVerdict){VR_POD_INTERRUPTED, NULL, g_strdup("the pod was deleted from under the build")};
    if (vr_json_at(pod, "spec.nodeName"))
        return judge_containers(pod, asked);
    const char *message = vr_json_str(condition_of(pod, "PodScheduled"), "message");
    if (!message)
        return (VrPodVerdict){VR_POD_COMING, "schedule"};
    /* What follows says only that freeing devices, or preempting, would not help either. */
    g_auto(GStrv) parts = g_regex_split_simple(" (no new claims to deallocate|preemption:)", message, 0, 0);
    return (VrPodVerdict){VR_POD_HELD_UP, "schedule", g_strdup(parts[0] ?: message)};
}

#include <string.h>

#include "kube_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/kube/diagnosis.h"

#define LAST_WORD_MS (3 * VR_SECOND)
#define SUSPICION_MS (4 * VR_SECOND)

void vr_pod_free(void *data)
{
    VrPod *pod = data;
    vr_kube_cancel(pod->creating);
    vr_kube_watch_free(pod->pods);
    vr_kube_watch_free(pod->events);
    vr_timer_free(pod->deadline);
    vr_timer_free(pod->retry);
    vr_timer_free(pod->suspicion);
    json_decref(pod->settings);
    vr_container_spec_unref(pod->container_spec);
    json_decref(pod->spec);
    json_decref(pod->seen);
    g_free(pod->store);
    g_free(pod->links);
    g_free(pod->job);
    g_free(pod->name);
    g_free(pod->obstacle);
    g_free(pod);
}

static void stop_looking(VrPod *pod)
{
    pod->over = true;
    g_clear_pointer(&pod->pods, vr_kube_watch_free);
    g_clear_pointer(&pod->events, vr_kube_watch_free);
    vr_timer_stop(pod->deadline);
    vr_timer_stop(pod->retry);
    vr_timer_stop(pod->suspicion);
}

void vr_pod_release(VrLink *link)
{
    VrPod *pod = ((VrPodLink *)link)->pod;
    pod->handlers = NULL;
    stop_looking(pod);
    /* A deletion that overtook the creation would find nothing. */
    if (pod->creating)
        return;
    vr_cluster_delete_job(pod->cluster, pod->namespace, pod->job);
    g_hash_table_remove(pod->cluster->pods, pod);
}

/* Takes @cause. */
static void fail(VrPod *pod, char *cause, bool is_engine_fault)
{
    stop_looking(pod);
    pod->handlers->failed(pod->data, cause, is_engine_fault);
    g_free(cause);
}

static char *with_advice(const char *before, const char *cause)
{
    return g_strdup_printf("%s%.600s; %s", before, cause, vr_kube_advise(cause).next_step);
}

void vr_pod_refuse(VrPod *pod, const char *cause)
{
    if (!pod->over)
        fail(pod, with_advice("", cause), false);
}

static void enter(VrPod *pod, const char *phase)
{
    static const struct {
        const char *phase, *code, *message;
    } phases[] = {{"create", "CreatingPod", "its Job is being created"},
                  {"schedule", "Scheduling", "its pod waits for the scheduler"},
                  {"pull", "PullingImage", "its node is pulling an image"},
                  {"start", "StartingPod", "its containers are starting"}};
    g_clear_pointer(&pod->obstacle, g_free);
    pod->is_helpers_obstacle = false;
    pod->phase = phase;
    for (size_t i = 0; i < G_N_ELEMENTS(phases); i++) {
        if (vr_str_equal(phases[i].phase, phase))
            pod->handlers->progressed(pod->data,
                                      &(VrProgress){phase, phases[i].code, phases[i].message, NULL});
    }
}

static void show_obstacle(VrPod *pod, const char *phase, const char *message)
{
    VrKubeAdvice advice = vr_kube_advise(message);
    pod->phase = phase;
    vr_str_set(&pod->obstacle, message);
    pod->handlers->progressed(pod->data, &(VrProgress){phase, advice.code, message, advice.next_step});
}

static bool is_held_up_by(const VrPod *pod, const char *code)
{
    return pod->obstacle && vr_str_equal(vr_kube_advise(pod->obstacle).code, code);
}

/* The log gets each kind of obstacle once, and "why" the latest words. */
static void hold_up(VrPod *pod, const char *phase, const char *message)
{
    bool is_known = is_held_up_by(pod, vr_kube_advise(message).code);
    /* Between pulls, an older cluster says only that it is waiting. */
    if (pod->ready || vr_str_equal(message, pod->obstacle) ||
        (is_known && strstr(message, "ImagePullBackOff")))
        return;
    g_autofree char *printable = vr_text_printable(message, -1, 700),
                    *line = g_strconcat("Waiting: ", printable, NULL);
    if (!is_known)
        pod->handlers->note(pod->data, line);
    show_obstacle(pod, phase, printable);
}

static void on_last_event(VrPod *pod, json_t *event)
{
    if (!vr_str_equal(vr_json_str(event, "reason"), "Evicted"))
        return;
    VrPodVerdict verdict = vr_kube_judge_eviction(event);
    fail(pod, verdict.message, verdict.state != VR_POD_FAILED);
}

static void on_event(void *data, json_t *event, bool deleted)
{
    VrPod *pod = data;
    const char *reason = vr_json_text(event, "reason");
    bool tells_more_than_pod = g_strv_contains(
        (const char *[]){"FailedCreate", "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", NULL},
        reason);
    if (deleted)
        return;
    if (pod->ready)
        on_last_event(pod, event);
    else if (tells_more_than_pod)
        hold_up(pod, pod->name ? "start" : "create", vr_json_text(event, "message"));
    else if (vr_str_equal(reason, "Pulling") && !(pod->obstacle && vr_str_equal(pod->phase, "pull")))
        enter(pod, "pull");
    else if (vr_str_equal(reason, "Pulled") && vr_str_equal(pod->phase, "pull") && !pod->obstacle)
        enter(pod, "start");
}

static void watch_events(VrPod *pod, const char *kind, const char *name)
{
    static const VrKubeWatchHandlers handlers = {.changed = on_event};
    vr_kube_watch_free(pod->events);
    pod->events = vr_kube_watch(
        pod->cluster->kube,
        g_strdup_printf(
            "/api/v1/namespaces/%s/events?fieldSelector=involvedObject.kind%%3D%s,involvedObject.name%%3D%s",
            pod->namespace, kind, name),
        &handlers, pod);
}

static void become_ready(VrPod *pod)
{
    pod->ready = true;
    g_clear_pointer(&pod->events, vr_kube_watch_free);
    vr_timer_stop(pod->deadline);
    pod->handlers->ready(
        pod->data, vr_pod_link_into(&pod->links->link,
                                    pod->container_spec->grant.pod ? VR_POD_AGENT : VR_POD_HELPER, NULL));
}

/* Only a pod with one image of the run's own can be sure. */
static bool has_failed_to_pull(const VrPod *pod, const json_t *object)
{
    const json_t *builder =
        vr_pod_find(vr_json_at(object, "status.containerStatuses"), "name", VR_POD_BUILDER);
    return !pod->container_spec->grant.pod && strstr(vr_json_text(builder, "state.waiting.reason"), "Image");
}

/* A pod's status tells of an eviction long after its containers have ended. Its events tell at once. */
static void await_last_word(VrPod *pod, const VrPodVerdict *verdict)
{
    if (vr_timer_pending(pod->deadline))
        return;
    vr_str_set(&pod->obstacle, verdict->message);
    pod->is_helpers_end = verdict->state == VR_POD_INTERRUPTED;
    vr_timer_start(pod->deadline, LAST_WORD_MS);
    watch_events(pod, "Pod", pod->name);
}

static void on_pod(void *data, json_t *object, bool deleted)
{
    VrPod *pod = data;
    if (!pod->name) {
        pod->name = g_uri_escape_string(vr_json_text(object, "metadata.name"), NULL, FALSE);
        vr_timer_stop(pod->suspicion);
        /* The Job is there, but its login may still have to be made. */
        if (!vr_kube_needs_secret(pod->container_spec))
            vr_timer_stop(pod->retry);
        watch_events(pod, "Pod", pod->name);
    }
    if (!vr_str_equal(pod->name, vr_json_str(object, "metadata.name")))
        return;
    vr_json_replace(&pod->seen, object);
    VrPodVerdict verdict = vr_kube_judge_pod(object, pod->spec);
    pod->is_helpers_obstacle = verdict.is_about_helper;
    pod->may_have_pulled = !has_failed_to_pull(pod, object);
    /* A pod's status does not show a pull that goes well; its events do. */
    bool is_pulling = vr_str_equal(pod->phase, "pull") && !pod->obstacle;
    if (verdict.may_be_eviction && pod->ready && !deleted)
        await_last_word(pod, &verdict);
    else if (verdict.state >= VR_POD_FAILED)
        fail(pod, g_steal_pointer(&verdict.message), verdict.state != VR_POD_FAILED);
    else if (deleted)
        fail(pod, g_strdup("the pod was deleted from under the build"), true);
    else if (verdict.state == VR_POD_HELD_UP)
        hold_up(pod, verdict.phase, verdict.message);
    else if (verdict.state == VR_POD_RUNNING && !pod->ready)
        become_ready(pod);
    else if (!pod->ready && !is_pulling && !vr_str_equal(verdict.phase, pod->phase))
        enter(pod, verdict.phase);
    g_free(verdict.message);
}

static void on_trouble(void *data, const VrKubeReply *reply)
{
    VrPod *pod = data;
    if (reply && !(pod->obstacle && pod->refusals > 0 && !pod->name))
        hold_up(pod, pod->phase, reply->fault);
    else if (!reply && !pod->ready && is_held_up_by(pod, "ApiUnreachable"))
        enter(pod, pod->phase);
}

static void on_suspicion(void *data)
{
    VrPod *pod = data;
    if (!pod->obstacle)
        show_obstacle(pod, "create",
                      pod->creating
                          ? "the API has not accepted the Job yet; an admission webhook may be slow to answer"
                          : "the Job has no pod yet; an admission webhook may be slow to answer");
}

static void on_deadline(void *data)
{
    VrPod *pod = data;
    if (pod->ready) {
        fail(pod, g_strdup(pod->obstacle), pod->is_helpers_end);
        return;
    }
    g_autofree char *before = g_strdup_printf(
        "the pod did not start within the cloud's podStartTimeoutSeconds of %d, in the phase %s: ",
        (int)vr_json_int(pod->settings, "podStartTimeoutSeconds"), pod->phase);
    bool is_clouds_fault = pod->is_helpers_obstacle || is_held_up_by(pod, "ApiUnreachable");
    fail(pod,
         pod->obstacle ? with_advice(before, pod->obstacle)
                       : g_strconcat(before, "it was only slow; have that raised", NULL),
         is_clouds_fault);
}

/* Takes the answer to a call that makes something. False if the pod has meanwhile ended or been released. */
static bool is_still_wanted(VrPod *pod)
{
    pod->creating = NULL;
    if (pod->handlers)
        return !pod->over;
    vr_pod_release(&pod->links->link);
    return false;
}

static void on_secret_made(void *data, VrKubeReply *reply)
{
    VrPod *pod = data;
    if (!is_still_wanted(pod) || !reply->fault || reply->status == 409)
        return;
    if (reply->status / 100 == 4)
        vr_pod_refuse(pod, reply->fault);
    else
        vr_timer_start(pod->retry, VR_SECOND);
}

static void on_created(void *data, VrKubeReply *reply);

static void find_job(VrPod *pod)
{
    pod->creating =
        vr_kube_call(pod->cluster->kube, "GET",
                     g_strdup_printf("/apis/batch/v1/namespaces/%s/jobs/%s", pod->namespace, pod->job), NULL,
                     on_created, pod);
}

static bool is_invalid(const VrKubeReply *reply)
{
    if (reply->status == 400)
        return !strstr(reply->fault, "admission webhook");
    return reply->status == 422 && strstr(reply->fault, " is invalid");
}

static void follow_job(VrPod *pod, const json_t *job)
{
    if (!pod->name && pod->refusals > 0)
        enter(pod, "create");
    pod->refusals = 0;
    if (!pod->name)
        watch_events(pod, "Job", pod->job);
    if (vr_kube_needs_secret(pod->container_spec))
        pod->creating = vr_kube_call(pod->cluster->kube, "POST",
                                     g_strdup_printf("/api/v1/namespaces/%s/secrets", pod->namespace),
                                     vr_kube_run_secret(job, pod->container_spec), on_secret_made, pod);
}

static void on_created(void *data, VrKubeReply *reply)
{
    VrPod *pod = data;
    if (!is_still_wanted(pod))
        return;
    if (reply->status == 409) {
        find_job(pod); /* an earlier try made it */
        return;
    }
    bool is_gone = reply->status == 404 || vr_json_int(reply->body, "status.failed") > 0;
    if (is_gone && pod->origin == VR_NODE_MUST_EXIST) {
        fail(pod, g_strdup("the pod ended or was deleted while the cell was away"), true);
        return;
    }
    if (is_invalid(reply)) {
        fail(pod, g_strconcat("Kubernetes refuses the pod: ", reply->fault, NULL), false);
        return;
    }
    if (reply->fault) {
        vr_timer_start(pod->retry, vr_backoff_ms(pod->refusals++, 500, 5 * VR_SECOND));
        hold_up(pod, "create", reply->fault);
        return;
    }
    follow_job(pod, reply->body);
}

static void create(void *data);

static void on_store(void *data, VrKubeReply *reply)
{
    VrPod *pod = data;
    if (!is_still_wanted(pod))
        return;
    pod->creating = vr_pod_take_store(pod, reply, on_store);
    if (!pod->creating)
        create(pod);
}

static void create(void *data)
{
    VrPod *pod = data;
    if (!pod->obstacle && !pod->name)
        enter(pod, "create");
    if (!pod->has_asked_for_store && pod->origin != VR_NODE_MUST_EXIST) {
        pod->has_asked_for_store = true;
        pod->creating = vr_pod_find_store(pod, on_store);
        if (pod->creating)
            return;
    }
    if (pod->origin == VR_NODE_MUST_EXIST)
        find_job(pod);
    else
        pod->creating = vr_kube_call(pod->cluster->kube, "POST",
                                     g_strdup_printf("/apis/batch/v1/namespaces/%s/jobs", pod->namespace),
                                     vr_kube_job(pod), on_created, pod);
}

VrLink *vr_pod_start(VrCloud *cloud, VrContainerSpec *container_spec, VrNodeOrigin origin,
                     const VrContainerHandlers *handlers, void *data)
{
    static const VrKubeWatchHandlers watching = {on_pod, on_trouble};
    VrCluster *cluster = (VrCluster *)cloud;
    json_t *settings = cluster->owner->config->settings;
    VrLoop *loop = vr_kube_loop(cluster->kube);
    VrPod *pod = g_new(VrPod, 1);
    *pod = (VrPod){.cluster = cluster,
                   .spec = vr_kube_pod_spec(settings, container_spec),
                   .phase = "create",
                   .may_have_pulled = true,
                   .settings = json_incref(settings),
                   .container_spec = vr_container_spec_ref(container_spec),
                   .origin = origin,
                   .namespace = container_spec->namespace ?: "",
                   .job = vr_kube_job_name(container_spec),
                   .deadline = vr_timer_new(loop, on_deadline, pod),
                   .retry = vr_timer_new(loop, create, pod),
                   .suspicion = vr_timer_new(loop, on_suspicion, pod),
                   .handlers = handlers,
                   .data = data};
    const json_t *containers = json_object_get(pod->spec, "containers");
    pod->links = g_new(VrPodLink, json_array_size(containers));
    for (size_t i = 0; i < json_array_size(containers); i++)
        pod->links[i] =
            (VrPodLink){{&vr_pod_link_driver}, pod, vr_json_text(json_array_get(containers, i), "name")};
    g_hash_table_add(cluster->pods, pod);
    vr_timer_start(pod->retry, 0);
    vr_timer_start(pod->suspicion, SUSPICION_MS);
    vr_timer_start(pod->deadline, vr_json_int(settings, "podStartTimeoutSeconds") * VR_SECOND);
    pod->pods =
        vr_kube_watch(cluster->kube,
                      g_strdup_printf("/api/v1/namespaces/%s/pods?labelSelector=" VR_LABEL_RUN "%%3D%s",
                                      pod->namespace, container_spec->run_id),
                      &watching, pod);
    return vr_pod_link_into(&pod->links->link, container_spec->grant.pod ? VR_POD_AGENT : VR_POD_BUILDER,
                            NULL);
}

bool vr_pod_may_have_pulled(const VrLink *link)
{
    return ((const VrPodLink *)link)->pod->may_have_pulled;
}

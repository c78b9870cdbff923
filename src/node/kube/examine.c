#include <string.h>

#include "kube_private.h"
#include "varroa/base/text.h"

#define MAX_LOG_BYTES 262144

typedef struct {
    VrCloudCall base; /* first */
    const VrPodLink *link;
    VrTimer *timer;
    VrKubeCall *call;
    VrExamineCallback callback;
    void *data;
} Examination;

static void cancel(VrCloudCall *base)
{
    g_autofree Examination *examination = (Examination *)base;
    vr_timer_free(examination->timer);
    vr_kube_cancel(examination->call);
}

static char *describe_end(const VrPodLink *link)
{
    const json_t *status =
        vr_pod_find(vr_json_at(link->pod->seen, "status.containerStatuses"), "name", link->container);
    const json_t *spec = vr_pod_find(json_object_get(link->pod->spec, "containers"), "name", link->container);
    const json_t *end = vr_json_at(status, "state.terminated");
    if (!end)
        return NULL;
    if (vr_str_equal(vr_json_str(end, "reason"), "OOMKilled"))
        return g_strconcat("was OOM-killed at its limit of ", vr_json_text(spec, "resources.limits.memory"),
                           NULL);
    if (vr_str_equal(vr_json_str(end, "reason"), "StartError"))
        return g_strdup_printf("could not start (%.400s)", vr_json_text(end, "message"));
    return g_strdup_printf("ended with exit code %d", (int)vr_json_int(end, "exitCode"));
}

static void finish(Examination *examination, const char *log)
{
    Examination done = *examination;
    g_autofree char *end = describe_end(done.link);
    cancel(&examination->base);
    done.callback(done.data, end, log);
}

static void on_due(void *examination)
{
    finish(examination, NULL);
}

static void on_log(void *data, VrKubeReply *reply)
{
    Examination *examination = data;
    g_autofree char *excuse = NULL;
    examination->call = NULL;
    if (reply->status != 200)
        excuse = g_strdup_printf("(it cannot be read: %s)", reply->fault);
    else if (strlen(reply->text) >= MAX_LOG_BYTES)
        excuse = g_strdup("(its last lines are larger than the limit of 256 KiB)");
    finish(examination, excuse ?: reply->text);
}

VrCloudCall *vr_pod_examine(VrLink *base, bool reads_log, VrExamineCallback callback, void *data)
{
    const VrPodLink *link = (VrPodLink *)base;
    VrKube *kube = link->pod->cluster->kube;
    Examination *examination = g_new(Examination, 1);
    *examination = (Examination){.base = {cancel},
                                 .link = link,
                                 .timer = vr_timer_new(vr_kube_loop(kube), on_due, examination),
                                 .callback = callback,
                                 .data = data};
    if (reads_log)
        examination->call = vr_kube_call(
            kube, "GET",
            g_strdup_printf("/api/v1/namespaces/%s/pods/%s/log?container=%s&tailLines=%d&limitBytes=%d",
                            link->pod->namespace, link->pod->name, link->container, VR_CONTAINER_LOG_LINES,
                            MAX_LOG_BYTES),
            NULL, on_log, examination);
    else
        vr_timer_start(examination->timer, 0);
    return &examination->base;
}

#include "docker_private.h"
#include "frames.h"
#include "varroa/model/quantity.h"

#define MAX_LOG_BYTES ((size_t)256 << 10)

typedef struct {
    VrCloudCall base; /* first */
    VrContainer *container;
    VrEngineCall *call;
    bool reads_log, has_terminal;
    char *end;
    VrDockerFrames frames;
    GString *log;
    VrExamineCallback callback;
    void *data;
} Examination;

static void cancel(VrCloudCall *base)
{
    g_autofree Examination *examination = (Examination *)base;
    vr_engine_cancel(examination->call);
    g_free(examination->end);
    g_string_free(examination->log, TRUE);
}

static void finish(Examination *examination, const char *log)
{
    Examination done = *examination;
    g_autofree char *end = g_steal_pointer(&examination->end), *kept = g_strdup(log);
    cancel(&examination->base);
    done.callback(done.data, end, kept);
}

/* Only a terminal's output comes without frames. */
static bool on_log_data(void *data, const char *bytes, size_t length)
{
    Examination *examination = data;
    while (length > 0 && !examination->has_terminal) {
        VrDockerPiece piece = vr_docker_frames_next(&examination->frames, &bytes, &length);
        g_string_append_len(examination->log, piece.bytes, (gssize)piece.length);
    }
    return g_string_append_len(examination->log, bytes, (gssize)length)->len <= MAX_LOG_BYTES;
}

static void on_log(void *data, const VrEngineReply *reply)
{
    Examination *examination = data;
    examination->call = NULL;
    if (examination->log->len > MAX_LOG_BYTES)
        g_string_assign(examination->log, "(its last lines are larger than the limit of 256 KiB)");
    else if (reply->fault)
        g_string_printf(examination->log, "(it cannot be read: %s)", reply->fault);
    finish(examination, examination->log->str);
}

char *vr_container_describe_end(const json_t *description)
{
    int64_t memory = vr_json_int(description, "HostConfig.Memory");
    g_autofree char *limit = vr_bytes_format(memory);
    if (vr_json_bool(description, "State.OOMKilled"))
        return g_strconcat("was OOM-killed", memory ? " at its limit of " : NULL, limit, NULL);
    return g_strdup_printf("ended with exit code %d", (int)vr_json_int(description, "State.ExitCode"));
}

static void on_described(void *data, const VrEngineReply *reply)
{
    Examination *examination = data;
    examination->call = NULL;
    if (reply->status == 404)
        examination->end = g_strdup("was removed");
    else if (!reply->fault && !vr_json_bool(reply->body, "State.Running"))
        examination->end = vr_container_describe_end(reply->body);
    if (!examination->reads_log) {
        finish(examination, NULL);
        return;
    }
    examination->has_terminal = vr_json_bool(reply->body, "Config.Tty");
    g_autofree char *path =
        vr_engine_path("/containers/", examination->container->name,
                       "/logs?stdout=true&stderr=true&tail=" G_STRINGIFY(VR_CONTAINER_LOG_LINES));
    examination->call =
        vr_engine_fetch(examination->container->engine, (VrFetchSpec){.path = path, .on_data = on_log_data},
                        on_log, examination);
}

VrCloudCall *vr_container_examine(VrLink *link, bool reads_log, VrExamineCallback callback, void *data)
{
    VrContainer *container = (VrContainer *)link;
    Examination *examination = g_new(Examination, 1);
    *examination =
        (Examination){.base = {cancel},
                      .container = container,
                      .call = vr_engine_call(container->engine, "GET",
                                             vr_engine_path("/containers/", container->name, "/json"), NULL,
                                             on_described, examination),
                      .reads_log = reads_log,
                      .log = g_string_new(NULL),
                      .callback = callback,
                      .data = data};
    return &examination->base;
}

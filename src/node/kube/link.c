/* A process is an exec. Each WebSocket message starts with its channel: 0 in, 1 out, 2 error, 3 status.
 * Nothing here needs to close the input, which is all that version 5 adds to version 4. */
#include <string.h>

#include "kube_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/base/websocket.h"

#define MESSAGE_BYTES 32768
#define PING_MS (15 * VR_SECOND)
#define SILENT_PINGS 4
/* containerd closes the input when either output ends, and the dialect redirects standard error. */
#define KEEP_ERROR_OPEN "exec 5>&2; "
#define AWAIT_BUILDER "until [ -e " VR_POD_OWNER_FILE " ]; do sleep 0.05; done; "

typedef struct {
    VrProcess base;
    VrLink *link;
    VrPod *pod;
    VrKubeCall *call;
    VrWebSocket *socket;
    VrTimer *ping;
    GByteArray *early_input;
    bool held;
    int64_t listening_since;
    GString *error_tail;
    const VrProcessHandlers *handlers;
    void *data;
} Exec;

static void hang_up(Exec *exec)
{
    g_clear_pointer(&exec->call, vr_kube_cancel);
    g_clear_pointer(&exec->socket, vr_websocket_free);
    vr_timer_stop(exec->ping);
}

static void on_closed(void *data, const char *cause)
{
    Exec *exec = data;
    g_autofree char *detail = g_strdup(exec->error_tail->len > 0 ? exec->error_tail->str : cause);
    hang_up(exec);
    exec->handlers->ended(exec->data, -1, detail);
}

static void on_message(void *data, const uint8_t *bytes, size_t length)
{
    Exec *exec = data;
    if (length < 2)
        return;
    json_auto_t *status = bytes[0] == 3 ? vr_json_parse(bytes + 1, length - 1, NULL) : NULL;
    if (bytes[0] == 1)
        exec->handlers->output(exec->data, (const char *)bytes + 1, length - 1);
    else if (bytes[0] == 2)
        vr_process_note_error_output(exec->error_tail, bytes + 1, length - 1);
    else if (status)
        on_closed(exec, vr_json_text(status, "message"));
}

static void on_drained(void *data)
{
    Exec *exec = data;
    exec->handlers->drained(exec->data);
}

/* Also keeps a load balancer from cutting a quiet build off. */
static void on_ping_due(void *data)
{
    Exec *exec = data;
    int64_t since = MAX(vr_websocket_last_heard(exec->socket), exec->listening_since);
    if (!exec->held && vr_monotonic_ms() - since > SILENT_PINGS * PING_MS) {
        on_closed(exec, "the Kubernetes API stopped answering");
        return;
    }
    vr_websocket_ping(exec->socket);
    vr_timer_start(exec->ping, PING_MS);
}

static void process_write(VrProcess *process, const void *bytes, size_t length)
{
    Exec *exec = (Exec *)process;
    if (!exec->socket)
        g_byte_array_append(exec->early_input, bytes, (guint)length);
    for (size_t done = 0, count; exec->socket && done < length; done += count) {
        uint8_t message[1 + MESSAGE_BYTES];
        count = MIN(length - done, MESSAGE_BYTES);
        message[0] = 0;
        memcpy(message + 1, (const uint8_t *)bytes + done, count);
        vr_websocket_send(exec->socket, message, 1 + count);
    }
}

static void on_opened(void *data, VrKubeReply *reply)
{
    static const VrWebSocketHandlers handlers = {on_message, on_closed, on_drained};
    Exec *exec = data;
    exec->call = NULL;
    vr_link_note_answer(exec->link, reply->fault ? reply->status : 101);
    if (reply->status == 403 && !exec->pod->over) {
        vr_pod_refuse(exec->pod, reply->fault);
    } else if (reply->fault) {
        on_closed(exec, reply->fault);
    } else {
        exec->socket = vr_websocket_client(vr_kube_loop(exec->pod->cluster->kube),
                                           g_steal_pointer(&reply->stream), &handlers, exec);
        vr_websocket_hold(exec->socket, exec->held);
        vr_timer_start(exec->ping, PING_MS);
        process_write(&exec->base, exec->early_input->data, exec->early_input->len);
        g_byte_array_set_size(exec->early_input, 0);
    }
}

static void append_word(GString *path, const char *word)
{
    g_string_append_uri_escaped(g_string_append(path, "&command="), word, NULL, FALSE);
}

static const char *preparation_for(const VrPodLink *link)
{
    if (link->pod->container_spec->grant.pod)
        return vr_str_equal(link->container, VR_POD_AGENT) ? VR_POD_SHARE VR_POD_MAKE_SHARED_ROOT
                                                           : VR_POD_SHARE;
    return vr_str_equal(link->container, VR_POD_HELPER) ? AWAIT_BUILDER : "";
}

static VrProcess *process_start(VrLink *base, const char *const *argv, bool urgent,
                                const VrProcessHandlers *handlers, void *data)
{
    const VrPodLink *link = (VrPodLink *)base;
    VrPod *pod = link->pod;
    GString *path = g_string_new(NULL);
    g_string_printf(path,
                    "/api/v1/namespaces/%s/pods/%s/"
                    "exec?container=%s&stdin=true&stdout=true&stderr=true&command=sh&command=-c",
                    pod->namespace, pod->name, link->container);
    g_autofree char *script = g_strconcat(KEEP_ERROR_OPEN, preparation_for(link), VR_LEAD_A_GROUP, NULL);
    append_word(path, script);
    append_word(path, "sh");
    for (; *argv; argv++)
        append_word(path, *argv);

    Exec *exec = g_new(Exec, 1);
    *exec = (Exec){.base = {base->driver},
                   .link = base,
                   .pod = pod,
                   .call = vr_kube_exec(pod->cluster->kube, g_string_free(path, FALSE), on_opened, exec),
                   .ping = vr_timer_new(vr_kube_loop(pod->cluster->kube), on_ping_due, exec),
                   .early_input = g_byte_array_new(),
                   .error_tail = g_string_new(NULL),
                   .handlers = handlers,
                   .data = data};
    return &exec->base;
}

static size_t process_backlog(const VrProcess *process)
{
    const Exec *exec = (const Exec *)process;
    return exec->socket ? vr_websocket_backlog(exec->socket) : exec->early_input->len;
}

static void process_hold(VrProcess *process, bool held)
{
    Exec *exec = (Exec *)process;
    exec->listening_since = exec->held ? vr_monotonic_ms() : exec->listening_since;
    exec->held = held;
    if (exec->socket)
        vr_websocket_hold(exec->socket, held);
}

static void process_close(VrProcess *process)
{
    Exec *exec = (Exec *)process;
    hang_up(exec);
    vr_timer_free(exec->ping);
    g_byte_array_unref(exec->early_input);
    g_string_free(exec->error_tail, TRUE);
    g_free(exec);
}

const VrLinkDriver vr_pod_link_driver = {.start = process_start,
                                         .write = process_write,
                                         .backlog = process_backlog,
                                         .hold = process_hold,
                                         .close = process_close,
                                         .free = vr_pod_release};

VrLink *vr_pod_link_into(VrLink *link, const char *container, GError **error)
{
    const VrPod *pod = ((VrPodLink *)link)->pod;
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(json_object_get(pod->spec, "containers")); i++) {
        if (vr_str_equal(pod->links[i].container, container))
            return &pod->links[i].link;
        g_string_append_printf(names, "%s%s", i ? ", " : "", pod->links[i].container);
    }
    vr_fail(error, VR_ERROR_NOT_FOUND, "the pod has no container \"%.63s\"; it has %s", container,
            names->str);
    return NULL;
}

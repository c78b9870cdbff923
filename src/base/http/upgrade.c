#include "varroa/base/upgrade.h"

#include <string.h>

#include "varroa/base/address.h"
#include "varroa/base/clock.h"

#define DEADLINE_MS (30 * VR_SECOND)
#define MAX_HEAD_BYTES 16384

struct VrUpgrade {
    VrLoop *loop;
    VrEndpoint *endpoint;
    VrFetch *connecting;
    VrStream *stream;
    VrWatch *watch;
    VrTimer *deadline;
    GByteArray *request;
    GString *received;
    VrUpgradeCallback callback;
    void *data;
};

void vr_upgrade_cancel(VrUpgrade *upgrade)
{
    if (!upgrade)
        return;
    vr_fetch_cancel(upgrade->connecting);
    vr_watch_free(upgrade->watch);
    vr_stream_free(upgrade->stream);
    vr_timer_free(upgrade->deadline);
    vr_endpoint_unref(upgrade->endpoint);
    g_clear_pointer(&upgrade->request, g_byte_array_unref);
    g_string_free(upgrade->received, TRUE);
    g_free(upgrade);
}

static void finish(VrUpgrade *upgrade, VrUpgradeResult result)
{
    VrUpgradeCallback callback = upgrade->callback;
    void *data = upgrade->data;
    vr_upgrade_cancel(upgrade);
    callback(data, &result);
    vr_stream_free(result.stream);
    g_clear_error(&result.error);
}

static void give_up(VrUpgrade *upgrade, int code, const char *cause)
{
    finish(upgrade, (VrUpgradeResult){.error = g_error_new(VR_ERROR, code, "cannot reach %s: %s",
                                                           upgrade->endpoint->origin, cause)});
}

static void deliver_head(VrUpgrade *upgrade, size_t length)
{
    const GString *received = upgrade->received;
    g_autofree char *head = g_strndup(received->str, length);
    if (length < 12 || !g_str_has_prefix(head, "HTTP/1.")) {
        give_up(upgrade, VR_ERROR_UNAVAILABLE, "the answer is not HTTP");
        return;
    }
    VrUpgradeResult result = {.status = (unsigned)g_ascii_strtoull(head + 9, NULL, 10), .head = head};
    if (result.status == 101) {
        vr_stream_unread(upgrade->stream, received->str + length, received->len - length);
        result.stream = g_steal_pointer(&upgrade->stream);
    }
    finish(upgrade, result);
}

static void on_ready(void *data, uint32_t events)
{
    VrUpgrade *upgrade = data;
    g_autoptr(GError) error = NULL;
    int secured = vr_stream_handshake(upgrade->stream, &error);
    if (secured == VR_STREAM_BROKEN)
        give_up(upgrade, error->code, error->message);
    if (secured != 1)
        return;

    char chunk[4096];
    ssize_t count = VR_STREAM_BROKEN;
    bool sent = vr_stream_flush(upgrade->stream, &upgrade->request);
    while (sent && upgrade->received->len < MAX_HEAD_BYTES &&
           (count = vr_stream_read(upgrade->stream, chunk, sizeof chunk)) > 0) {
        const char *text = g_string_append_len(upgrade->received, chunk, count)->str;
        const char *blank_line = strstr(text, "\r\n\r\n");
        if (blank_line) {
            deliver_head(upgrade, (size_t)(blank_line + 4 - text));
            return;
        }
    }
    if (count != VR_STREAM_AGAIN)
        give_up(upgrade, VR_ERROR_UNAVAILABLE, "the connection closed without an HTTP answer");
}

static SSL *new_session(VrEndpoint *endpoint)
{
    SSL *tls = SSL_new(vr_endpoint_tls(endpoint));
    VrAddress address;
    SSL_set_connect_state(tls);
    if (!vr_address_parse(endpoint->host, &address))
        SSL_set_tlsext_host_name(tls, endpoint->host);
    if (!endpoint->trust.fingerprint && !endpoint->trust.server_name)
        SSL_set1_host(tls, endpoint->host);
    return tls;
}

static void on_connected(void *data, const VrResponse *response)
{
    VrUpgrade *upgrade = data;
    upgrade->connecting = NULL;
    if (response->error) {
        finish(upgrade, (VrUpgradeResult){.error = g_error_copy(response->error)});
        return;
    }
    vr_socket_tune(response->socket);
    upgrade->stream =
        vr_stream_new(response->socket, upgrade->endpoint->secure ? new_session(upgrade->endpoint) : NULL);
    upgrade->watch = vr_watch_new(upgrade->loop, response->socket, VR_WATCH_EDGES, on_ready, upgrade);
}

static void on_deadline(void *upgrade)
{
    give_up(upgrade, VR_ERROR_UNAVAILABLE, "no answer within 30 seconds");
}

/* Takes @request. */
static VrUpgrade *start(VrHttpClient *client, VrEndpoint *endpoint, char *request, VrUpgradeCallback callback,
                        void *data)
{
    VrUpgrade *upgrade = g_new(VrUpgrade, 1);
    VrLoop *loop = vr_http_client_loop(client);
    *upgrade = (VrUpgrade){
        .loop = loop,
        .endpoint = vr_endpoint_ref(endpoint),
        .connecting = vr_fetch_connect(
            client, &(VrFetchSpec){.endpoint = endpoint, .on_done = on_connected, .data = upgrade}),
        .deadline = vr_timer_new(loop, on_deadline, upgrade),
        .request = g_byte_array_new_take((guint8 *)request, strlen(request)),
        .received = g_string_new(NULL),
        .callback = callback,
        .data = data,
    };
    vr_timer_start(upgrade->deadline, DEADLINE_MS);
    return upgrade;
}

VrUpgrade *vr_upgrade_start(VrHttpClient *client, VrEndpoint *endpoint, const char *path, const char *headers,
                            VrUpgradeCallback callback, void *data)
{
    return start(client, endpoint,
                 g_strdup_printf(
                     "GET %s%s HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n%s\r\n",
                     endpoint->prefix, path, endpoint->authority, headers),
                 callback, data);
}

VrUpgrade *vr_upgrade_start_raw(VrHttpClient *client, VrEndpoint *endpoint, const char *path,
                                const char *json, VrUpgradeCallback callback, void *data)
{
    return start(client, endpoint,
                 g_strdup_printf("POST %s%s HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n"
                                 "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                                 endpoint->prefix, path, endpoint->authority, strlen(json), json),
                 callback, data);
}

char *vr_head_value(const char *head, const char *name)
{
    size_t length = strlen(name);
    for (const char *line = head; (line = strchr(line, '\n'));) {
        line++;
        if (g_ascii_strncasecmp(line, name, length) == 0 && line[length] == ':')
            return g_strstrip(g_strndup(line + length + 1, strcspn(line + length + 1, "\r\n")));
    }
    return NULL;
}

void vr_head_append(GString *head, const char *name, const char *value)
{
    for (const char *at = value; at && *at; at++) {
        if (g_ascii_iscntrl(*at))
            return;
    }
    if (value)
        g_string_append_printf(head, "%s: %s\r\n", name, value);
}

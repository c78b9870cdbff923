#include "varroa/node/inbound.h"

#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/node/wire.h"

#define TICKS_PER_HEARTBEAT 30

typedef struct {
    VrLink base;
    VrWebSocket *socket;
    GHashTable *channels; /* by id */
    uint32_t last_id;
    bool greeted;
    int64_t heartbeat_ms, opened_at;
    VrTimer *heartbeat;
    const VrLinkHandlers *handlers;
    void *data;
} Link;

typedef struct {
    VrProcess base;
    Link *link;
    uint32_t id;
    GByteArray *input; /* waiting for credit */
    size_t credit, owed;
    bool held, ended;
    GString *error_tail;
    const VrProcessHandlers *handlers;
    void *data;
} Channel;

static void send_input(Channel *channel)
{
    size_t sent = 0;
    for (size_t count; (count = MIN(MIN(channel->input->len - sent, channel->credit), VR_WIRE_CHUNK)) > 0;
         sent += count) {
        vr_wire_send(channel->link->socket, VR_WIRE_INPUT, channel->id, channel->input->data + sent, count);
        channel->credit -= count;
    }
    /* An array never shrinks, and thousands of shells may be idle. */
    if (sent == channel->input->len)
        g_free(g_byte_array_steal(channel->input, NULL));
    else if (sent > 0)
        g_byte_array_remove_range(channel->input, 0, (guint)sent);
}

static VrProcess *process_start(VrLink *base, const char *const *argv, bool urgent,
                                const VrProcessHandlers *handlers, void *data)
{
    Link *link = (Link *)base;
    Channel *channel = g_new(Channel, 1);
    *channel = (Channel){.base = {base->driver},
                         .link = link,
                         .id = ++link->last_id,
                         .input = g_byte_array_new(),
                         .credit = VR_WIRE_WINDOW,
                         .error_tail = g_string_new(NULL),
                         .handlers = handlers,
                         .data = data};
    g_hash_table_insert(link->channels, GUINT_TO_POINTER(channel->id), channel);
    vr_wire_send_json(link->socket, VR_WIRE_START, channel->id,
                      json_pack("{so}", "argv", vr_json_from_strv(argv)));
    return &channel->base;
}

static void process_write(VrProcess *process, const void *bytes, size_t length)
{
    Channel *channel = (Channel *)process;
    g_byte_array_append(channel->input, bytes, (guint)length);
    send_input(channel);
}

static size_t process_backlog(const VrProcess *process)
{
    return ((const Channel *)process)->input->len;
}

static void process_hold(VrProcess *process, bool held)
{
    Channel *channel = (Channel *)process;
    channel->held = held;
    if (!held)
        vr_wire_repay(channel->link->socket, channel->id, &channel->owed);
}

static void process_close(VrProcess *process)
{
    Channel *channel = (Channel *)process;
    vr_wire_send(channel->link->socket, VR_WIRE_CLOSE, channel->id, NULL, 0);
    g_hash_table_remove(channel->link->channels, GUINT_TO_POINTER(channel->id));
    g_byte_array_unref(channel->input);
    g_string_free(channel->error_tail, TRUE);
    g_free(channel);
}

static void link_free(VrLink *base)
{
    Link *link = (Link *)base;
    vr_websocket_free(link->socket);
    vr_timer_free(link->heartbeat);
    g_hash_table_unref(link->channels);
    g_free(link);
}

static void on_closed(void *data, const char *cause)
{
    Link *link = data;
    link->handlers->down(link->data, cause);
}

static void on_hello(Link *link, const VrWireMessage *message)
{
    json_auto_t *hello = vr_json_parse(message->payload, message->length, NULL);
    if (vr_json_int(hello, "protocol") < VR_WIRE_PROTOCOL) {
        on_closed(link, "the agent does not speak Varroa's protocol; run \"varroa agent\" on the machine");
        return;
    }
    link->greeted = true;
    link->base.windows = vr_str_equal(vr_json_str(hello, "os"), "Windows");
    g_strlcpy(link->base.version, vr_json_text(hello, "version"), sizeof link->base.version);
    vr_wire_send_json(
        link->socket, VR_WIRE_WELCOME, 0,
        json_pack("{si sI}", "protocol", VR_WIRE_PROTOCOL, "heartbeatMs", (json_int_t)link->heartbeat_ms));
    link->handlers->up(link->data);
}

static void on_output(Channel *channel, const VrWireMessage *message)
{
    channel->owed += message->length;
    if (channel->owed > VR_WIRE_WINDOW) {
        on_closed(channel->link, "the agent sent more than it had credit for");
        return;
    }
    process_hold(&channel->base, channel->held);
    if (message->type == VR_WIRE_ERROR_OUTPUT)
        vr_process_note_error_output(channel->error_tail, message->payload, message->length);
    else
        channel->handlers->output(channel->data, (const char *)message->payload, message->length);
}

static void on_exit_message(Channel *channel, const VrWireMessage *message)
{
    json_auto_t *outcome = vr_json_parse(message->payload, message->length, NULL);
    g_autofree char *detail = g_strdup(vr_json_str(outcome, "error") ?: channel->error_tail->str);
    channel->ended = true;
    channel->handlers->ended(channel->data,
                             vr_json_at(outcome, "code") ? (int)vr_json_int(outcome, "code") : -1, detail);
}

static void on_message(void *data, const uint8_t *bytes, size_t length)
{
    Link *link = data;
    VrWireMessage message = {0};
    vr_wire_parse(bytes, length, &message);
    if (!link->greeted) {
        on_hello(link, &message);
        return;
    }
    Channel *channel = g_hash_table_lookup(link->channels, GUINT_TO_POINTER(message.channel));
    if (!channel || channel->ended)
        return;
    if (message.type == VR_WIRE_OUTPUT || message.type == VR_WIRE_ERROR_OUTPUT) {
        on_output(channel, &message);
    } else if (message.type == VR_WIRE_EXIT) {
        on_exit_message(channel, &message);
    } else if (message.type == VR_WIRE_CREDIT) {
        channel->credit += vr_wire_credit(&message);
        send_input(channel);
        if (channel->input->len == 0)
            channel->handlers->drained(channel->data);
    }
}

static void on_heartbeat(void *data)
{
    Link *link = data;
    int64_t since = link->greeted ? vr_websocket_last_heard(link->socket) : link->opened_at;
    int64_t time_left = since + 3 * link->heartbeat_ms - vr_monotonic_ms();
    if (time_left <= 0) {
        g_autofree char *span = vr_duration_format(3 * link->heartbeat_ms);
        g_autofree char *cause = g_strdup_printf("the agent answered no heartbeat for %s", span);
        on_closed(link, cause);
        return;
    }
    vr_websocket_ping(link->socket);
    /* Pings that share a tick share their wake-ups, which are most of an idle fleet's cost. */
    int64_t past_tick =
        (vr_monotonic_ms() + link->heartbeat_ms) % (link->heartbeat_ms / TICKS_PER_HEARTBEAT + 1);
    vr_timer_start(link->heartbeat, MIN(link->heartbeat_ms - past_tick, time_left));
}

VrLink *vr_inbound_link_new(VrLoop *loop, VrStream *stream, const char *key, const char *headers,
                            int64_t heartbeat_ms, const VrLinkHandlers *handlers, void *data)
{
    static const VrLinkDriver driver = {process_start, process_write, process_backlog,
                                        process_hold,  process_close, link_free};
    static const VrWebSocketHandlers socket_handlers = {on_message, on_closed};
    Link *link = g_new(Link, 1);
    *link = (Link){.base = {&driver},
                   .socket = vr_websocket_server(loop, stream, key, headers, &socket_handlers, link),
                   .channels = g_hash_table_new(NULL, NULL),
                   .heartbeat_ms = heartbeat_ms,
                   .opened_at = vr_monotonic_ms(),
                   .heartbeat = vr_timer_new(loop, on_heartbeat, link),
                   .handlers = handlers,
                   .data = data};
    vr_timer_start(link->heartbeat, heartbeat_ms);
    return &link->base;
}

void vr_inbound_link_ping(VrLink *link)
{
    vr_websocket_ping(((Link *)link)->socket);
}

int64_t vr_inbound_link_last_heard(const VrLink *link)
{
    return vr_websocket_last_heard(((const Link *)link)->socket);
}

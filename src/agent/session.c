#include "session.h"

#include <sys/utsname.h>

#include "children.h"
#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/log.h"
#include "varroa/base/signals.h"
#include "varroa/base/text.h"
#include "varroa/base/upgrade.h"

#define FIRST_HEARTBEAT_MS (15 * VR_SECOND)
#define LONGEST_RETRY_MS (10 * VR_SECOND)
#define STEADY_MS (5 * VR_SECOND) /* a connection that lasted this long resets the backoff */

typedef struct {
    VrLoop *loop;
    VrHttpClient *http;
    VrEndpoint *door;
    const char *node;
    const char *const *environment;
    char *cookie; /* tells this process from another with the same token */

    VrUpgrade *upgrade;
    char *key;
    VrWebSocket *socket;
    VrChildren *children;
    int64_t heartbeat_ms, connected_at;
    VrTimer *retry, *silence;
    unsigned failures;
    char *last_failure;
} Agent;

static void disconnect(Agent *agent)
{
    g_clear_pointer(&agent->upgrade, vr_upgrade_cancel);
    g_clear_pointer(&agent->children, vr_children_free);
    g_clear_pointer(&agent->socket, vr_websocket_free);
    vr_timer_stop(agent->silence);
}

static void retry_after(void *data, const char *failure)
{
    Agent *agent = data;
    if (agent->socket && vr_monotonic_ms() - agent->connected_at >= STEADY_MS)
        agent->failures = 0;
    if (!vr_str_equal(failure, agent->last_failure))
        vr_log("agent", "%s; trying again", failure);
    vr_str_set(&agent->last_failure, failure);
    disconnect(agent);
    vr_timer_start(agent->retry, vr_backoff_ms(agent->failures++, 250, LONGEST_RETRY_MS));
}

static void check_silence(void *data)
{
    Agent *agent = data;
    int64_t left = vr_websocket_last_heard(agent->socket) + 3 * agent->heartbeat_ms - vr_monotonic_ms();
    if (left > 0)
        vr_timer_start(agent->silence, left);
    else
        retry_after(agent, "the cell's heartbeats stopped");
}

static void on_message(void *data, const uint8_t *bytes, size_t length)
{
    Agent *agent = data;
    VrWireMessage message;
    if (!vr_wire_parse(bytes, length, &message))
        return;
    if (message.type != VR_WIRE_WELCOME) {
        vr_children_handle(agent->children, &message);
        return;
    }
    json_auto_t *welcome = vr_json_parse(message.payload, message.length, NULL);
    agent->heartbeat_ms = CLAMP(vr_json_int(welcome, "heartbeatMs"), 100, VR_HOUR);
    vr_timer_start(agent->silence, 0);
    g_clear_pointer(&agent->last_failure, g_free);
    vr_log("agent", "connected to %s as %s", agent->door->origin, agent->node);
}

static char *explain_refusal(const Agent *agent, const VrUpgradeResult *result)
{
    if (result->error)
        return g_strconcat(result->error->message,
                           result->error->code == VR_ERROR_FORBIDDEN
                               ? "; give the server's CA with -caFingerprint or -cert"
                               : NULL,
                           NULL);
    const char *origin = agent->door->origin;
    g_autofree char *reason = vr_head_value(result->head, "X-Varroa-Reason");
    if (result->status == 401)
        return g_strdup_printf(
            "%s refused the token: it is mistyped, or was rotated, or its runner was deleted", origin);
    if (reason)
        return g_strdup_printf("%s answered %u: %s", origin, result->status, reason);
    return g_strdup_printf(
        "%s answered %u; check -url, and that any proxy in front passes WebSocket upgrades", origin,
        result->status);
}

static void on_upgraded(void *data, VrUpgradeResult *result)
{
    static const VrWebSocketHandlers handlers = {on_message, retry_after};
    Agent *agent = data;
    agent->upgrade = NULL;
    g_autofree char *expected = vr_websocket_accept_key(agent->key);
    g_autofree char *accepted = result->stream ? vr_head_value(result->head, "Sec-WebSocket-Accept") : NULL;
    if (!vr_str_equal(accepted, expected)) {
        g_autofree char *failure = explain_refusal(agent, result);
        retry_after(agent, failure);
        return;
    }

    struct utsname system;
    uname(&system);
    agent->socket = vr_websocket_client(agent->loop, g_steal_pointer(&result->stream), &handlers, agent);
    agent->children = vr_children_new(agent->loop, agent->socket, agent->environment);
    agent->connected_at = vr_monotonic_ms();
    agent->heartbeat_ms = FIRST_HEARTBEAT_MS;
    check_silence(agent);
    vr_wire_send_json(agent->socket, VR_WIRE_HELLO, 0,
                      json_pack("{si ss ss ss}", "protocol", VR_WIRE_PROTOCOL, "version", VR_VERSION, "os",
                                system.sysname, "arch", system.machine));
}

static void dial(void *data)
{
    Agent *agent = data;
    guchar nonce[16];
    vr_random_bytes(nonce, sizeof nonce);
    g_free(agent->key);
    agent->key = g_base64_encode(nonce, sizeof nonce);

    g_autoptr(GString) headers =
        g_string_new("Sec-WebSocket-Version: 13\r\nUser-Agent: varroa/" VR_VERSION "\r\n");
    vr_head_append(headers, "Sec-WebSocket-Key", agent->key);
    vr_head_append(headers, "Connection-Cookie", agent->cookie);
    agent->upgrade =
        vr_upgrade_start(agent->http, agent->door, "/wsagents/", headers->str, on_upgraded, agent);
}

static void on_child_ended(void *data)
{
    Agent *agent = data;
    vr_children_reap(agent->children);
}

void vr_agent_run(VrEndpoint *door, const char *node, const char *const *environment)
{
    g_autoptr(VrLoop) loop = vr_loop_new("agent");
    Agent agent = {.loop = loop, .door = door, .node = node, .environment = environment};
    G_GNUC_UNUSED g_autoptr(VrSignals) signals = vr_signals_new(loop, on_child_ended, &agent);
    agent.http = vr_http_client_new(loop);
    agent.cookie = vr_random_hex(32);
    agent.retry = vr_timer_new(loop, dial, &agent);
    agent.silence = vr_timer_new(loop, check_silence, &agent);

    dial(&agent);
    vr_loop_run(loop);

    disconnect(&agent);
    vr_timer_free(agent.retry);
    vr_timer_free(agent.silence);
    vr_http_client_free(agent.http);
    g_free(agent.cookie);
    g_free(agent.key);
    g_free(agent.last_failure);
}

/* Hundreds of idle agents in one process. Each has its own TLS connection, answers pings, and dials again
 * with the real agent's backoff. It starts no shell, and answers the cell's check of its machine as one
 * would. Usage: bench-agents URL TOKENS_FILE */
#include <signal.h>
#include <string.h>

#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/upgrade.h"
#include "varroa/node/wire.h"

#define KEY "dGhlIHNhbXBsZSBub25jZQ=="

typedef struct {
    VrHttpClient *http;
    VrEndpoint *door;
    char *path, *headers;
    VrWebSocket *socket;
    VrTimer *retry;
    unsigned failures;
} Agent;

static void retry(void *data, const char *cause)
{
    Agent *agent = data;
    g_clear_pointer(&agent->socket, vr_websocket_free);
    vr_timer_start(agent->retry, vr_backoff_ms(agent->failures++, 250, 10 * VR_SECOND));
}

static void on_message(void *data, const uint8_t *bytes, size_t length)
{
    Agent *agent = data;
    VrWireMessage message;
    if (!vr_wire_parse(bytes, length, &message) || message.type != VR_WIRE_START)
        return;
    json_auto_t *start = vr_json_parse(message.payload, message.length, NULL);
    const char *tag = json_string_value(json_array_get(json_object_get(start, "argv"), 2));
    g_autofree char *marks =
        g_strdup_printf("\036%s ready\n\036%s platform Linux x86_64\n\036%s finished\n", tag, tag, tag);
    vr_wire_send(agent->socket, VR_WIRE_OUTPUT, message.channel, marks, strlen(marks));
    agent->failures = 0;
}

static void on_upgraded(void *data, VrUpgradeResult *result)
{
    static const VrWebSocketHandlers handlers = {on_message, retry};
    Agent *agent = data;
    if (!result->stream) {
        retry(agent, NULL);
        return;
    }
    agent->socket = vr_websocket_client(vr_http_client_loop(agent->http), g_steal_pointer(&result->stream),
                                        &handlers, agent);
    vr_wire_send_json(
        agent->socket, VR_WIRE_HELLO, 0,
        json_pack("{si ss ss}", "protocol", VR_WIRE_PROTOCOL, "version", VR_VERSION, "os", "Linux"));
}

static void dial(void *data)
{
    Agent *agent = data;
    vr_upgrade_start(agent->http, agent->door, agent->path, agent->headers, on_upgraded, agent);
}

int main(int argc, char **argv)
{
    g_autofree char *text = NULL;
    /* Checking certificates is the agents' own cost, which real ones spend on machines of their own. */
    g_autoptr(VrEndpoint) door =
        argc == 3 ? vr_endpoint_new(argv[1], &(VrTrust){.believes_anyone = true}, NULL) : NULL;
    if (!door || !g_file_get_contents(argv[2], &text, NULL, NULL))
        g_error("usage: bench-agents URL TOKENS_FILE");
    signal(SIGPIPE, SIG_IGN);

    VrLoop *loop = vr_loop_new("agents");
    VrHttpClient *http = vr_http_client_new(loop);
    g_auto(GStrv) tokens = g_strsplit(g_strstrip(text), "\n", -1);
    g_autofree Agent *agents = g_new(Agent, g_strv_length(tokens));
    for (size_t i = 0; tokens[i]; i++) {
        g_autofree char *cookie = vr_random_hex(32);
        agents[i] = (Agent){.http = http,
                            .door = door,
                            .path = g_strconcat("/runners/", tokens[i], "/wsagents/", NULL),
                            .headers = g_strdup_printf("Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " KEY
                                                       "\r\nConnection-Cookie: %s\r\n",
                                                       cookie),
                            .retry = vr_timer_new(loop, dial, &agents[i])};
        vr_timer_start(agents[i].retry, (int64_t)i);
    }
    vr_loop_run(loop);
    return 0;
}

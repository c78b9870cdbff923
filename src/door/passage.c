#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "door_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/relay.h"
#include "varroa/base/text.h"
#include "varroa/base/upgrade.h"
#include "varroa/client/cell_address.h"

#define PASSAGES_PER_ROUTE 8
#define SILENT_HEARTBEATS 6
#define JENKINS_SILENCE_MS (90 * VR_SECOND) /* three of its pings, whatever our heartbeat is */

typedef struct {
    VrRoute *route;
    VrRequest *request; /* until it is answered */
    VrTurn *turn;       /* the same */
    VrFetch *fetch;
    VrUpgrade *upgrade;
    VrRelay *relay;
    bool secret_is_fresh, to_jenkins;
} Passage;

static void ask_cell(Passage *passage);

static void passage_free(void *data)
{
    Passage *passage = data;
    passage->route->passages = g_list_remove(passage->route->passages, passage);
    if (passage->request)
        vr_door_refuse(passage->request, 503, "the runner changed while the agent was connecting");
    vr_turn_free(passage->turn);
    vr_fetch_cancel(passage->fetch);
    vr_upgrade_cancel(passage->upgrade);
    vr_relay_free(passage->relay);
    g_free(passage);
}

void vr_passages_close(VrRoute *route)
{
    g_list_free_full(g_steal_pointer(&route->passages), passage_free);
}

static void refuse(Passage *passage, unsigned status, const char *reason)
{
    vr_door_refuse(g_steal_pointer(&passage->request), status, reason);
    passage_free(passage);
}

/* The detail stays in our log: the agent has no need of the cell's address. */
static void cell_failed(Passage *passage, const GError *error, unsigned status)
{
    if (error)
        vr_log("door", "%s: %s", passage->route->node, error->message);
    else if (status != 404 && status != 503)
        vr_log("door", "%s: its cell answered %u", passage->route->node, status);
    refuse(passage, 503, "the runner's cell is not ready");
}

static void on_upgraded(void *data, VrUpgradeResult *result)
{
    Passage *passage = data;
    VrDoor *door = passage->route->door;
    passage->upgrade = NULL;
    if (result->stream) {
        int64_t silence_ms =
            passage->to_jenkins
                ? JENKINS_SILENCE_MS
                : SILENT_HEARTBEATS * vr_json_int(vr_feed_get(door->feed, "config", ""), "heartbeatMs");
        passage->relay = vr_relay_new(door->loop, vr_request_take_stream(g_steal_pointer(&passage->request)),
                                      g_steal_pointer(&result->stream), silence_ms, passage_free, passage);
        vr_relay_greet(passage->relay, result->head);
        g_clear_pointer(&passage->turn, vr_turn_free);
    } else if (result->status == 403 && !passage->secret_is_fresh) {
        g_clear_pointer(&passage->route->agent_secret, vr_secret_free);
        ask_cell(passage);
    } else if (result->status == 400 || result->status == 409) {
        g_autofree char *reason = vr_head_value(result->head, "X-Varroa-Reason");
        refuse(passage, result->status, reason ?: "the cell refused the agent");
    } else {
        cell_failed(passage, result->error, result->status);
    }
}

/* A fresh request: which node this is comes from the token, never from the client. */
static void request_upgrade(Passage *passage, const VrCellAddress *cell)
{
    static const char *const copied[] = {"Sec-WebSocket-Key", "Sec-WebSocket-Version",
                                         "X-Remoting-Capability"};
    g_autoptr(GString) headers = g_string_new(NULL);
    vr_head_append(headers, "Node-Name", passage->route->node);
    vr_head_append(headers, "Secret-Key", passage->route->agent_secret);
    vr_head_append(headers, "Connection-Cookie", vr_door_cookie(passage->request));
    vr_head_append(headers, "X-Forwarded-For", vr_request_peer(passage->request));
    for (size_t i = 0; i < G_N_ELEMENTS(copied); i++) {
        g_autofree char *name = g_ascii_strdown(copied[i], -1);
        vr_head_append(headers, copied[i], vr_request_header(passage->request, name));
    }
    passage->to_jenkins = cell->is_jenkins;
    passage->upgrade = vr_upgrade_start(passage->route->door->api->http, cell->endpoint, "/wsagents/",
                                        headers->str, on_upgraded, passage);
}

/* The secret is the document's first argument: 64 hex digits. */
static char *secret_in(const char *document)
{
    const char *start = strstr(document, "<argument>");
    start = start ? start + strlen("<argument>") : "";
    return strspn(start, "0123456789abcdef") == 64 && start[64] == '<' ? g_strndup(start, 64) : NULL;
}

static void on_secret(void *data, const VrResponse *response)
{
    Passage *passage = data;
    char *secret = response->status == 200 ? secret_in((const char *)response->body->data) : NULL;
    passage->fetch = NULL;
    if (!secret) {
        cell_failed(passage, response->error, response->status);
        return;
    }
    vr_secret_free(passage->route->agent_secret);
    passage->route->agent_secret = secret;
    passage->secret_is_fresh = true;
    ask_cell(passage);
}

static void on_jar(void *data, const VrResponse *response)
{
    Passage *passage = data;
    passage->fetch = NULL;
    if (response->error || (response->status != 200 && response->status != 404)) {
        cell_failed(passage, response->error, response->status);
        return;
    }
    vr_request_reply(g_steal_pointer(&passage->request), response->status,
                     response->status == 200 ? "application/java-archive" : "text/plain",
                     g_bytes_new(response->body->data, response->body->len));
    passage_free(passage);
}

/* The two engines' agents do not speak each other's protocol, and Jenkins' own shows no reason, so we log it.
 */
static void refuse_other_agent(Passage *passage, const VrCellAddress *cell)
{
    const char *reason = cell->is_jenkins ? "the runner is on a Jenkins cell, which takes only Jenkins' "
                                            "agent; fetch agent.jar through the door, and run that"
                                          : "the runner is on an embedded cell, which does not take Jenkins' "
                                            "agent; fetch agent.jar through the door again";
    if (!passage->route->was_told)
        vr_log("door", "%s: %s", passage->route->node, reason);
    passage->route->was_told = true;
    refuse(passage, 400, reason);
}

static void ask_cell(Passage *passage)
{
    VrRoute *route = passage->route;
    const VrCellAddress *cell = g_hash_table_lookup(route->door->cells, route->cell);
    bool wants_jar = g_str_has_suffix(vr_request_path(passage->request), VR_AGENT_JAR_PATH);
    if (!cell || !cell->endpoint) {
        cell_failed(passage, NULL, 503);
    } else if (!wants_jar &&
               cell->is_jenkins != (vr_request_header(passage->request, "x-remoting-capability") != NULL)) {
        refuse_other_agent(passage, cell);
    } else if (wants_jar || !route->agent_secret) {
        g_autofree char *secret_path = g_strdup_printf("/computer/%s/jenkins-agent.jnlp", route->node);
        passage->fetch = vr_fetch_start(
            route->door->api->http, &(VrFetchSpec){.endpoint = cell->endpoint,
                                                   .path = wants_jar ? VR_AGENT_JAR_PATH : secret_path,
                                                   .authorization = wants_jar ? NULL : cell->authorization,
                                                   .timeout_ms = 20 * VR_SECOND,
                                                   .on_done = wants_jar ? on_jar : on_secret,
                                                   .data = passage});
    } else {
        request_upgrade(passage, cell);
    }
}

/* The last eighth is kept for the store, for builds, and for whoever comes to see what is wrong. The kernel
 * gives out the lowest free descriptor, so a high one means that few are left. */
static bool lacks_descriptors(void)
{
    long limit = sysconf(_SC_OPEN_MAX);
    int lowest = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (lowest < 0)
        return errno == EMFILE;
    close(lowest);
    return lowest >= limit - limit / 8;
}

static void refuse_for_lack_of_descriptors(Passage *passage)
{
    static const char reason[] =
        "the door is short of open files; raise its limit (ulimit -Hn), or add a door";
    VrDoor *door = passage->route->door;
    if (vr_monotonic_ms() >= door->quiet_until) {
        door->quiet_until = vr_monotonic_ms() + VR_MINUTE;
        vr_log("door", "%s was turned away: %s", passage->route->node, reason);
    }
    refuse(passage, 503, reason);
}

static void on_turn(void *data, bool admitted)
{
    Passage *passage = data;
    if (!admitted)
        refuse(passage, 503, "the runner's cell is busy with other agents that are connecting");
    else if (lacks_descriptors())
        refuse_for_lack_of_descriptors(passage);
    else
        ask_cell(passage);
}

void vr_passage_open(VrRoute *route, VrRequest *request)
{
    if (g_list_length(route->passages) >= PASSAGES_PER_ROUTE) {
        vr_door_refuse(request, 429, "too many connections use this runner's token");
        return;
    }
    Passage *passage = g_new(Passage, 1);
    *passage = (Passage){.route = route, .request = request};
    route->passages = g_list_prepend(route->passages, passage);
    passage->turn = vr_turn_new(route->door, route->cell, on_turn, passage);
}

/* The machine's agent calls in, through the door. */
#include "launcher.h"
#include "runners_private.h"
#include "takeover.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/base/upgrade.h"
#include "varroa/node/inbound.h"

#define EXPIRY_SLACK_MS (2 * VR_SECOND) /* for the door's clock, and the news to arrive */
#define RIVAL_MS (30 * VR_SECOND)       /* how long a refused agent is warned of */

typedef struct {
    char *cookie, *peer;       /* of the agent that holds the link */
    int64_t old_token_expires; /* wall time; outlasts its entry, which may go before the link does */

    VrTakeover *takeover;
    VrRequest *newcomer; /* who waits for it */

    char *rival_warning; /* of another agent with this identity */
    VrTimer *forget_rival;
} Inbound;

void vr_cell_refuse(VrRequest *request, unsigned status, const char *reason)
{
    vr_request_add_header(request, "X-Varroa-Reason", reason);
    vr_request_reply_text(request, status, reason);
}

/* As the door saw it. */
static const char *peer_of(const VrRequest *request)
{
    return vr_request_header(request, "x-forwarded-for") ?: vr_request_peer(request);
}

/* --- The link. */

static void on_link_up(void *node)
{
    vr_cell_node_link_up(node);
}

/* The door cuts an expired token's link without a word, so only the time tells. Caller frees. */
static char *explain(const VrCellNode *node, const char *cause)
{
    const Inbound *inbound = node->launcher_state;
    if (ABS(vr_wall_ms() - inbound->old_token_expires) > EXPIRY_SLACK_MS)
        return g_strdup(cause);
    return g_strdup_printf("the link ended as the old token expired; start the agent with the new one, from: "
                           "varroactl runner command %s",
                           node->config->runner);
}

static void on_link_down(void *data, const char *cause)
{
    VrCellNode *node = data;
    const Inbound *inbound = node->launcher_state;
    g_autofree char *explained = explain(node, cause);
    g_autofree char *message = g_strdup_printf("the agent at %s is gone: %s", inbound->peer, explained);
    vr_cell_node_link_down(node, explained, message);
}

static void accept_agent(VrCellNode *node, VrRequest *request)
{
    static const VrLinkHandlers handlers = {on_link_up, on_link_down};
    Inbound *inbound = node->launcher_state;
    g_autofree char *cookie = g_strdup(vr_request_header(request, "connection-cookie")) ?: vr_random_hex(32);
    g_autofree char *peer = g_strdup(peer_of(request));
    g_autofree char *key = g_strdup(vr_request_header(request, "sec-websocket-key"));
    g_autoptr(GString) headers = g_string_new(NULL);
    vr_head_append(headers, "Connection-Cookie", cookie);

    VrLink *link = vr_inbound_link_new(node->cell->loop, vr_request_take_stream(request), key, headers->str,
                                       vr_cell_heartbeat_ms(node->cell), &handlers, node);
    vr_cell_node_replace_link(node, link, "its link was replaced by a newer one, before it was seen to die",
                              "the agent is connecting again");
    vr_str_set(&inbound->cookie, cookie);
    vr_str_set(&inbound->peer, peer);
}

static void drop_link(VrCellNode *node)
{
    Inbound *inbound = node->launcher_state;
    g_clear_pointer(&inbound->cookie, g_free);
    g_clear_pointer(&inbound->rival_warning, g_free);
}

/* --- Two agents with one token. */

static void refuse_rival(VrCellNode *node, VrRequest *request)
{
    Inbound *inbound = node->launcher_state;
    g_autofree char *warning =
        g_strdup_printf("a second agent, at %s, uses this runner's token and is being refused; "
                        "register a runner for each machine, or rotate the token",
                        peer_of(request));
    if (!vr_str_equal(inbound->rival_warning, warning)) {
        vr_str_set(&inbound->rival_warning, warning);
        vr_log("cell", "%s: refused a second agent with its token, from %s", node->name, peer_of(request));
        vr_listeners_tell(node, VR_RUNNER_CHANGED);
    }
    vr_timer_start(inbound->forget_rival, RIVAL_MS);
    vr_cell_refuse(request, 409,
                   "another agent is already connected with this token; register a runner for each machine");
}

static void forget_rival(void *data)
{
    VrCellNode *node = data;
    Inbound *inbound = node->launcher_state;
    g_clear_pointer(&inbound->rival_warning, g_free);
    vr_listeners_tell(node, VR_RUNNER_CHANGED);
}

static VrRequest *end_takeover(Inbound *inbound)
{
    g_clear_pointer(&inbound->takeover, vr_takeover_free);
    return g_steal_pointer(&inbound->newcomer);
}

static void abandon_takeover(Inbound *inbound)
{
    if (inbound->takeover)
        vr_cell_refuse(end_takeover(inbound), 503, "the runner changed while the agent was connecting");
}

static void on_takeover_decided(VrCellNode *node, bool old_link_is_alive)
{
    VrRequest *request = end_takeover(node->launcher_state);
    if (old_link_is_alive)
        refuse_rival(node, request);
    else
        accept_agent(node, request);
}

void vr_inbound_node_admit(VrCellNode *node, VrRequest *request)
{
    Inbound *inbound = node->launcher_state;
    if (!node->link || vr_secret_equal(inbound->cookie, vr_request_header(request, "connection-cookie"))) {
        abandon_takeover(inbound);
        accept_agent(node, request);
        return;
    }
    if (inbound->takeover) {
        vr_cell_refuse(request, 409, "another agent is connecting with this token");
        return;
    }
    inbound->newcomer = request;
    inbound->takeover = vr_takeover_new(node, on_takeover_decided);
}

VrCellNode *vr_inbound_node_find(const VrCell *cell, const char *name)
{
    VrCellNode *node = name ? vr_cell_node_find(cell, name) : NULL;
    return node && node->launcher == &vr_inbound_launcher ? node : NULL;
}

/* --- The launcher. */

static void open_inbound(VrCellNode *node)
{
    Inbound *inbound = g_new0(Inbound, 1);
    inbound->forget_rival = vr_timer_new(node->cell->loop, forget_rival, node);
    node->launcher_state = inbound;
}

static void close_inbound(VrCellNode *node)
{
    g_autofree Inbound *inbound = g_steal_pointer(&node->launcher_state);
    abandon_takeover(inbound);
    vr_timer_free(inbound->forget_rival);
    g_free(inbound->cookie);
    g_free(inbound->peer);
    g_free(inbound->rival_warning);
}

static void configure(VrCellNode *node, const VrRunnerConfig *before, bool same_link)
{
    Inbound *inbound = node->launcher_state;
    if (node->config->old_token_expires || !same_link)
        inbound->old_token_expires = vr_time_parse(node->config->old_token_expires);
    if (same_link)
        return;
    abandon_takeover(inbound);
    vr_cell_node_reconnect(node, before ? "its settings or token changed, and no agent has connected since"
                                        : "no agent has connected; start \"varroa agent\" on the machine");
}

static bool begin_check(VrCellNode *node, VrCellCheck *check)
{
    const Inbound *inbound = node->launcher_state;
    if (!node->machine) {
        vr_cell_check_fail(check, "agent", node->message,
                           "its own log tells DNS, proxy, TLS and token failures apart");
        return true;
    }
    g_autofree char *message = g_strdup_printf("version %s, at %s", node->link->version, inbound->peer);
    vr_cell_check_pass(check, "agent", message);
    vr_cell_check_use_machine(check, node->machine);
    return true;
}

static VrRunnerDescription describe(const VrCellNode *node)
{
    const Inbound *inbound = node->launcher_state;
    return (VrRunnerDescription){.kind = "Agent", .warning = inbound->rival_warning};
}

static char *address(const VrCellNode *node)
{
    const Inbound *inbound = node->launcher_state;
    return g_strdup(inbound->peer);
}

const VrLauncher vr_inbound_launcher = {
    .open = open_inbound,
    .close = close_inbound,
    .configure = configure,
    .drop_link = drop_link,
    .begin_check = begin_check,
    .describe = describe,
    .address = address,
};

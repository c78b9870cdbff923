/* An agent that arrives while its node has a link is either the same machine, back before the old
 * link was seen to die, or a second machine with a copy of the token. The old link is pinged to tell
 * which: a live one keeps its place, so that two machines never evict each other in turn. */
#include "runners_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/node/inbound.h"

#define ANSWER_MS (3 * VR_SECOND)
#define POLL_MS 50

struct VrTakeover {
    VrRequest *request;
    int64_t asked_at;
    VrTimer *poll;
};

void vr_cell_refuse(VrRequest *request, unsigned status, const char *reason)
{
    vr_request_add_header(request, "X-Varroa-Reason", reason);
    vr_request_reply_text(request, status, reason);
}

const char *vr_takeover_peer_address(const VrRequest *request)
{
    return vr_request_header(request, "x-forwarded-for") ?: vr_request_peer(request);
}

static VrRequest *end_admission(VrCellNode *node)
{
    g_autofree VrTakeover *takeover = g_steal_pointer(&node->takeover);
    vr_timer_free(takeover->poll);
    return takeover->request;
}

void vr_takeover_abandon(VrCellNode *node)
{
    if (node->takeover)
        vr_cell_refuse(end_admission(node), 503, "the runner changed while the agent was connecting");
}

static void refuse_rival(VrCellNode *node, VrRequest *request)
{
    if (!vr_str_equal(node->rival, vr_takeover_peer_address(request))) {
        vr_str_set(&node->rival, vr_takeover_peer_address(request));
        vr_log("cell", "%s: refused a second agent with its token, from %s", node->name, node->rival);
        vr_listeners_tell(node, VR_RUNNER_CHANGED);
    }
    vr_timer_start(node->forget_rival, 30 * VR_SECOND);
    vr_cell_refuse(request, 409,
                   "another agent is already connected with this token; register a runner for each machine");
}

static void poll_incumbent(void *data)
{
    VrCellNode *node = data;
    int64_t asked_at = node->takeover->asked_at;
    if (node->link && vr_inbound_link_last_heard(node->link) >= asked_at)
        refuse_rival(node, end_admission(node));
    else if (!node->link || vr_monotonic_ms() - asked_at >= ANSWER_MS)
        vr_cell_node_accept(node, end_admission(node));
    else
        vr_timer_start(node->takeover->poll, POLL_MS);
}

void vr_takeover_admit(VrCellNode *node, VrRequest *request)
{
    if (!node->link || vr_secret_equal(node->cookie, vr_request_header(request, "connection-cookie"))) {
        vr_takeover_abandon(node);
        vr_cell_node_accept(node, request);
    } else if (node->takeover) {
        vr_cell_refuse(request, 409, "another agent is connecting with this token");
    } else {
        node->takeover = g_new(VrTakeover, 1);
        *node->takeover =
            (VrTakeover){request, vr_monotonic_ms(), vr_timer_new(node->cell->loop, poll_incumbent, node)};
        vr_inbound_link_ping(node->link);
        vr_timer_start(node->takeover->poll, POLL_MS);
    }
}

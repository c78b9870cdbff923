#include "takeover.h"

#include "varroa/base/clock.h"
#include "varroa/node/inbound.h"

#define ANSWER_MS (3 * VR_SECOND)
#define POLL_MS 50

struct VrTakeover {
    VrCellNode *node;
    int64_t asked_at;
    VrTimer *poll;
    VrTakeoverCallback callback;
};

static void poll_old_link(void *data)
{
    VrTakeover *takeover = data;
    const VrLink *link = takeover->node->link;
    if (link && vr_inbound_link_last_heard(link) >= takeover->asked_at)
        takeover->callback(takeover->node, true);
    else if (!link || vr_monotonic_ms() - takeover->asked_at >= ANSWER_MS)
        takeover->callback(takeover->node, false);
    else
        vr_timer_start(takeover->poll, POLL_MS);
}

VrTakeover *vr_takeover_new(VrCellNode *node, VrTakeoverCallback callback)
{
    VrTakeover *takeover = g_new(VrTakeover, 1);
    *takeover = (VrTakeover){.node = node,
                             .asked_at = vr_monotonic_ms(),
                             .poll = vr_timer_new(node->cell->loop, poll_old_link, takeover),
                             .callback = callback};
    vr_inbound_link_ping(node->link);
    vr_timer_start(takeover->poll, POLL_MS);
    return takeover;
}

void vr_takeover_free(VrTakeover *takeover)
{
    vr_timer_free(takeover->poll);
    g_free(takeover);
}

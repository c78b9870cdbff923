/* A kept connection would hide a wrong key until the day that it broke, and dropping it to find out would put
 * running builds at risk. So a changed login is tried on a second one. */
#include "cell/core/cell_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/node/ssh.h"

struct VrTrial {
    VrLink *link;
    VrTimer *retry;
    unsigned failures;
    bool same_user; /* as the open connection's */
};

static void hang_up(VrTrial *trial)
{
    if (trial->link)
        trial->link->driver->free(trial->link);
    trial->link = NULL;
}

void vr_trial_end(VrCellNode *node)
{
    g_autofree VrTrial *trial = g_steal_pointer(&node->trial);
    if (!trial)
        return;
    hang_up(trial);
    vr_timer_free(trial->retry);
    g_clear_pointer(&node->trial_fault, g_free);
    vr_cell_node_changed(node);
}

static void on_up(void *data)
{
    VrCellNode *node = data;
    bool same_user = node->trial->same_user;
    vr_trial_end(node);
    if (same_user)
        vr_ssh_link_set_login(node->link, vr_json_at(node->entry, "ssh.login"));
    else
        vr_cell_node_reconnect(node, "the cell is dialling it as another user");
}

static void on_down(void *data, const char *cause)
{
    VrCellNode *node = data;
    g_autofree char *explained = vr_cell_node_explain(node, node->trial->link, cause);
    g_free(node->trial_fault);
    node->trial_fault = g_strconcat(
        "its changed Secret does not work, and builds go on only while the old connection lasts: ", explained,
        NULL);
    vr_cell_node_changed(node);
    hang_up(node->trial);
    /* Slowly, since a host may lock out an address that keeps failing. */
    vr_timer_start(node->trial->retry, vr_backoff_ms(node->trial->failures++, 2 * VR_SECOND, 5 * VR_MINUTE));
}

static void dial(void *data)
{
    static const VrLinkHandlers handlers = {on_up, on_down};
    VrCellNode *node = data;
    node->trial->link = vr_cell_node_dial(node, &handlers, node);
}

void vr_trial_start(VrCellNode *node, bool same_user)
{
    same_user &= !node->trial || node->trial->same_user;
    vr_trial_end(node);
    node->trial = g_new(VrTrial, 1);
    *node->trial = (VrTrial){.retry = vr_timer_new(node->cell->loop, dial, node), .same_user = same_user};
    dial(node);
}

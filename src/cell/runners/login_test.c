/* A kept connection would hide a wrong key until the day that it broke, and dropping it to find out would put
 * running builds at risk. So a changed login is tried on a second one. */
#include "runners_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/node/ssh.h"

struct VrLoginTest {
    VrLink *link;
    VrTimer *retry;
    unsigned failures;
    bool same_user; /* as the open connection's */
};

static void hang_up(VrLoginTest *login_test)
{
    if (login_test->link)
        login_test->link->driver->free(login_test->link);
    login_test->link = NULL;
}

void vr_login_test_end(VrCellNode *node)
{
    g_autofree VrLoginTest *login_test = g_steal_pointer(&node->login_test);
    if (!login_test)
        return;
    hang_up(login_test);
    vr_timer_free(login_test->retry);
    g_clear_pointer(&node->login_test_fault, g_free);
    vr_listeners_tell(node, VR_RUNNER_CHANGED);
}

static void on_up(void *data)
{
    VrCellNode *node = data;
    bool same_user = node->login_test->same_user;
    vr_login_test_end(node);
    if (same_user)
        vr_ssh_link_set_login(node->link, vr_json_at(node->entry, "ssh.login"));
    else
        vr_cell_node_reconnect(node, "the cell is dialling it as another user");
}

static void on_down(void *data, const char *cause)
{
    VrCellNode *node = data;
    g_autofree char *explained = vr_cell_node_explain(node, node->login_test->link, cause);
    g_free(node->login_test_fault);
    node->login_test_fault = g_strconcat(
        "its changed Secret does not work, and builds go on only while the old connection lasts: ", explained,
        NULL);
    vr_listeners_tell(node, VR_RUNNER_CHANGED);
    hang_up(node->login_test);
    /* Slowly, since a host may lock out an address that keeps failing. */
    vr_timer_start(node->login_test->retry,
                   vr_backoff_ms(node->login_test->failures++, 2 * VR_SECOND, 5 * VR_MINUTE));
}

static void dial(void *data)
{
    static const VrLinkHandlers handlers = {on_up, on_down};
    VrCellNode *node = data;
    node->login_test->link = vr_cell_node_dial(node, &handlers, node);
}

void vr_login_test_start(VrCellNode *node, bool same_user)
{
    same_user &= !node->login_test || node->login_test->same_user;
    vr_login_test_end(node);
    node->login_test = g_new(VrLoginTest, 1);
    *node->login_test =
        (VrLoginTest){.retry = vr_timer_new(node->cell->loop, dial, node), .same_user = same_user};
    dial(node);
}

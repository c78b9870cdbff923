#include "login_test.h"

#include "varroa/base/clock.h"

struct VrLoginTest {
    VrCellNode *node;
    const VrLoginTestHandlers *handlers;
    VrLink *link;
    VrTimer *retry;
    unsigned failures;
};

static void hang_up(VrLoginTest *test)
{
    if (test->link)
        test->link->driver->free(test->link);
    test->link = NULL;
}

static void on_up(void *data)
{
    const VrLoginTest *test = data;
    test->handlers->passed(test->node);
}

static void on_down(void *data, const char *cause)
{
    VrLoginTest *test = data;
    test->handlers->failed(test->node, test->link, cause);
    hang_up(test);
    /* Slowly, since a host may lock out an address that keeps failing. */
    vr_timer_start(test->retry, vr_backoff_ms(test->failures++, 2 * VR_SECOND, 5 * VR_MINUTE));
}

static void dial(void *data)
{
    static const VrLinkHandlers handlers = {on_up, on_down};
    VrLoginTest *test = data;
    test->link = test->handlers->dial(test->node, &handlers, test);
}

VrLoginTest *vr_login_test_new(VrCellNode *node, const VrLoginTestHandlers *handlers)
{
    VrLoginTest *test = g_new(VrLoginTest, 1);
    *test = (VrLoginTest){
        .node = node, .handlers = handlers, .retry = vr_timer_new(node->cell->loop, dial, test)};
    dial(test);
    return test;
}

void vr_login_test_free(VrLoginTest *test)
{
    hang_up(test);
    vr_timer_free(test->retry);
    g_free(test);
}

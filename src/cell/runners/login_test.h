/* login_test.h: a kept connection would hide a wrong key until the day that it broke, and dropping it to find
 * out would put running builds at risk. So a changed login is tried on a second one, until it works. */
#pragma once

#include "runner.h"

typedef struct VrLoginTest VrLoginTest;

typedef struct {
    VrLink *(*dial)(const VrCellNode *node, const VrLinkHandlers *handlers, void *data);
    /* These fire from the loop. The first must free the test, and the second must not. */
    void (*passed)(VrCellNode *node);
    void (*failed)(VrCellNode *node, const VrLink *link, const char *cause);
} VrLoginTestHandlers;

/* It dials at once. */
VrLoginTest *vr_login_test_new(VrCellNode *node, const VrLoginTestHandlers *handlers);
void vr_login_test_free(VrLoginTest *test);

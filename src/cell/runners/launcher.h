/* launcher.h: one way of getting a link to a runner. runner.c does the rest: checking the machine, backing
 * off and retiring. */
#pragma once

#include "check.h"
#include "runner.h"

struct VrLauncher {
    /* Whether its link can outlast the feed's entry, to stop the builds of a runner that was removed. */
    bool can_retire;

    /* These make and free node->launcher_state. */
    void (*open)(VrCellNode *node);
    void (*close)(VrCellNode *node);

    /* Whether the node's link, if it has one, is still good for @config of the same revision. May be NULL. */
    bool (*can_keep_link)(const VrCellNode *node, const VrRunnerConfig *config);
    /* node->config has replaced @before, which is NULL at first and may be another launcher's. Unless it is
     * for the @same_link, this must call vr_cell_node_reconnect(). */
    void (*configure)(VrCellNode *node, const VrRunnerConfig *before, bool same_link);
    /* Sets node->link, which is NULL, if it can yet. NULL for a launcher whose machines call in. */
    void (*connect)(VrCellNode *node);
    /* The node's link, if it has one, is about to be freed. */
    void (*drop_link)(VrCellNode *node);

    /* Takes @check as far as the machine; see check.h. False if it cannot begin yet. */
    bool (*begin_check)(VrCellNode *node, VrCellCheck *check);

    VrRunnerDescription (*describe)(const VrCellNode *node);
    /* Of the other end of the node's link. Caller frees. */
    char *(*address)(const VrCellNode *node);
};

extern const VrLauncher vr_inbound_launcher, vr_ssh_launcher;

/* For the handlers of node->link. Once it is down, the @message says why the node is offline, and the @cause
 * is kept as its last disconnect. The link is freed, and "connect" is called after a back-off. */
void vr_cell_node_link_up(VrCellNode *node);
void vr_cell_node_link_down(VrCellNode *node, const char *cause, const char *message);
/* Gives up its link, if it has one, and calls "connect" from the loop. */
void vr_cell_node_reconnect(VrCellNode *node, const char *message);
/* Takes @link in place of any that it has, for which @cause and @message are as above. */
void vr_cell_node_replace_link(VrCellNode *node, VrLink *link, const char *cause, const char *message);

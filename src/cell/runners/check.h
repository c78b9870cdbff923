/* check.h: trying each step of reaching a runner, for "varroactl runner check". Its launcher takes the steps
 * that lead to the machine, and check.c those on it. */
#pragma once

#include "runner.h"

typedef struct VrCellCheck VrCellCheck;

void vr_cell_check_update(VrCell *cell, const char *id, const json_t *entry);
void vr_cell_check_free(void *check);
/* Call before a node's machine is freed. */
void vr_cell_checks_lose_machine(const VrCellNode *node);

/* --- For launchers. */

/* Offers "begin_check" again those of @node that it could not begin. */
void vr_cell_checks_begin_waiting(VrCellNode *node);
/* NULL once the runner has left the feed. */
VrCellNode *vr_cell_check_node(const VrCellCheck *check);

/* The @message and the @fix may be NULL. A failure ends the check. */
void vr_cell_check_pass(VrCellCheck *check, const char *step, const char *message);
void vr_cell_check_fail(VrCellCheck *check, const char *step, const char *cause, const char *fix);

/* It goes on over the node's own @machine. */
void vr_cell_check_use_machine(VrCellCheck *check, VrMachine *machine);

/* Or it takes a @link that is still down, whose handlers end with the calls below. */
void vr_cell_check_take_link(VrCellCheck *check, VrLink *link);
const VrLink *vr_cell_check_link(const VrCellCheck *check);
void vr_cell_check_link_up(VrCellCheck *check);
bool vr_cell_check_link_was_up(const VrCellCheck *check);
/* Only for one that was up. Otherwise the launcher knows which step to fail. */
void vr_cell_check_link_down(VrCellCheck *check, const char *cause);

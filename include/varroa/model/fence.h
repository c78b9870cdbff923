/* fence.h: the one rule that keeps teams off each other's machines, and other runs off protected ones. The
 * scheduler asks before it grants a node, and the cell asks again before it uses one. */
#pragma once

#include <stdbool.h>

#define VR_PROTECTED_LABEL "varroa-protected" /* on the node of a protected Runner or Cloud */

bool vr_labels_are_protected(const char *const *node_labels);

/* True only if the NULL-terminated @node_labels hold exactly one reserved label, and it is @team's; and if
 * they are protected, only for a run that @is_protected. */
bool vr_fence_allows(const char *team, bool is_protected, const char *const *node_labels);

/* True if @label could pass for a reserved label, in any letter case. */
bool vr_label_is_reserved(const char *label);

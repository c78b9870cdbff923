/* fence.h: the one rule that keeps teams off each other's machines. The scheduler asks before it
 * grants a node, and the cell asks again before it uses one. */
#pragma once

#include <stdbool.h>

/* True only if the NULL-terminated @node_labels hold exactly one reserved label, and it is @team's. */
bool vr_fence_allows(const char *team, const char *const *node_labels);

/* True if @label could pass for a reserved label, in any letter case. */
bool vr_label_is_reserved(const char *label);

/* change_sets.h: what has changed in the repositories that a run has checked out so far. Each has a change
 * set in the flow's "changes": the CHANGES of protocol/interpreter.h, and "tried", how many of its oldest
 * commits an earlier build had, and did not pass with. */
#pragma once

#include "flow.h"

/* Adds the set of the run's own source, if it has one. */
void vr_changes_begin(VrFlow *flow);
/* Adds the set in the @answer to a "checkout" or a "library", unless that repository has one already. */
void vr_changes_add(VrFlow *flow, json_t *answer);
/* Notes whether a script's @text may look at the paths of currentBuild.changeSets. */
void vr_changes_scan(VrFlow *flow, const char *text);
/* As the pipeline ends: one that would pass is unstable if it has read paths of which some were missing. */
void vr_changes_conclude(VrFlow *flow);
/* The addresses of the commits' authors. Caller owns. */
json_t *vr_change_authors(const VrFlow *flow);
/* Why some are unknown, or NULL. @kind is "missingCommits" or "missingPaths". */
const char *vr_changes_missing(const VrFlow *flow, const char *kind);

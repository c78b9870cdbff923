/* gitlab.h: from each GitLab Runner and MultiRunner come its runners in GitLab, its config Secret, its
 * manager's entry in a cell's feed, and its status. These stage changes, which the caller commits. */
#pragma once

#include "operator/core/core.h"

extern const VrReconciler vr_gitlab_reconciler;

/* Call once the clouds are known. */
bool vr_gitlab_load(VrOperator *op, GError **error);

/* Whether an object of this name has been deleted, and GitLab is not yet rid of its runners. That ends, at
 * the latest, when they are named as possibly orphaned. */
bool vr_gitlab_is_cleaning_up(const VrOperator *op, const char *namespace, const char *name);

/* @reports are {"revision", "paused", "reason"?, "message"?}, by the uid of each manager's object. */
void vr_gitlab_take_cell_report(VrOperator *op, const char *cell, json_t *reports);

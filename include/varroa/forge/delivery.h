/* delivery.h: a webhook's request from GitHub, GitLab, Gitea or Forgejo, and the event that it announces. */
#pragma once

#include "varroa/base/json.h"

typedef struct {
    const char *(*header)(const void *request, const char *lower_case_name);
    const void *request;
    const char *body;
    size_t length;
} VrDelivery;

/* Checks the signature in constant time, and only then reads the body. A NULL @secret fails as a wrong one
 * does, with VR_ERROR_UNAUTHORIZED. A malformed body is VR_ERROR_USAGE.
 *
 * Returns {"forge", "event", "digest", "id"?, "urls": [...], "defaultBranch"?, "user"?}, in which a
 * redelivery has the same digest. If it matters to builds, it also has a "ref", which is a full name, and an
 * "action":
 *   "update"   with a "commit", and for a pull request a "change", as a run's "pullRequest", and an
 *              "occasion": "open", "update" (new commits), "edit" or "approve"
 *   "remove"   the branch or tag is deleted, or the pull request closed. One that was merged has "merge":
 *              {"ref", "commit", "sourceBranch"}, which tells of its target
 * Where the forge says so, it has the commit "before", "forced" and "asksToSkip", and a pull request's
 * "changedAt", "draft", "wasDraft", "labels" and "addedLabels". */
json_t *vr_delivery_read(const VrDelivery *delivery, const char *secret, GError **error);

/* Whether @url is another spelling of one of the event's. */
bool vr_event_is_about(const json_t *event, const char *url);

/* The update of its target that a merged pull request's @event stands for, with the occasion "merge"; or
 * NULL. Caller owns. */
json_t *vr_event_of_merge(const json_t *event);

/* cloud_private.h: the parts of a Cloud.
 *
 *   cloud.c             the kind, and its Docker fields
 *   cloud_kubernetes.c  its Kubernetes fields
 *   cloud_container.c   what a request gets
 *   pod_merge.c         one pod from a template's layers
 *   pod_rules.c         what may be in that pod
 *   pod_limits.c        how much it may use */
#pragma once

#include "varroa/model/cloud.h"
#include "varroa/model/schema.h"

#define VR_POD_MAX_BYTES ((size_t)256 << 10)

extern const VrField vr_kubernetes_fields[];
bool vr_check_kubernetes(const json_t *spec, GError **error);
bool vr_check_pull_policy(const char *text, GError **error);

/* Each takes a Cloud's @spec. Errors name a field of the pod. Lines for the log are appended to @notes. */
json_t *vr_pod_merge(const json_t *spec, const json_t *template, json_t *notes, GError **error);
/* Also gives each value the type that Kubernetes wants. A NULL @team is allowed whatever a team could be. */
bool vr_pod_judge(const json_t *spec, const char *team, json_t *pod, GError **error);
bool vr_pod_limit(const json_t *spec, json_t *pod, json_t *notes, GError **error);

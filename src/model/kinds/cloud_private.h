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
bool vr_check_host_path(const char *text, GError **error);

/* Its arguments are as for vr_pod_limit(). */
json_t *vr_pod_merge(const json_t *spec, const json_t *template, json_t *notes, GError **error);

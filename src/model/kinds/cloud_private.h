/* cloud_private.h: what the files of the Cloud kind share.
 *
 *   cloud.c             the kind, and the table of its types
 *   cloud_docker.c      the Docker type
 *   cloud_kubernetes.c  the Kubernetes type
 *   cloud_container.c   what a request gets
 *   pod_merge.c         one pod from a template's layers
 *   pod_rules.c         what may be in that pod
 *   pod_limits.c        how much it may use */
#pragma once

#include "varroa/model/cloud.h"
#include "varroa/model/schema.h"

#define VR_POD_MAX_BYTES ((size_t)256 << 10)

extern const VrCloudType vr_cloud_type_docker, vr_cloud_type_kubernetes;
extern const VrField vr_docker_fields[], vr_kubernetes_fields[];
bool vr_check_host_path(const char *text, GError **error);

/* Its arguments are as for vr_pod_limit(). */
json_t *vr_pod_merge(const json_t *spec, const json_t *template, json_t *notes, GError **error);

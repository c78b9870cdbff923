/* cloud_private.h: what the files of the Cloud kind share.
 *
 *   cloud.c             the kind, and the table of its types
 *   cloud_docker.c      the Docker type
 *   cloud_kubernetes.c  the Kubernetes type
 *   cloud_container.c   what a request gets
 *   pod_merge.c         one pod from a template's layers
 *   pod_rules.c         what may be in that pod
 *   pod_docker.c        what of it a Docker engine can run
 *   pod_limits.c        how much it may use
 *   side_service.c      the containers beside a command's */
#pragma once

#include "varroa/base/clock.h"
#include "varroa/model/cloud.h"
#include "varroa/model/schema.h"

#define VR_POD_MAX_BYTES ((size_t)256 << 10)
#define VR_READINESS_TIMEOUT (2 * VR_MINUTE)
#define VR_DOCKER_HELPER_IMAGE "buildpack-deps:bookworm-scm"

extern const VrCloudType vr_cloud_type_docker, vr_cloud_type_kubernetes;
extern const VrField vr_docker_fields[], vr_kubernetes_fields[], vr_pod_template_fields[];
/* For a Cloud's whole @spec. */
bool vr_pod_templates_check(const json_t *spec, GError **error);
bool vr_check_host_path(const char *text, GError **error);

/* Its arguments are as for vr_pod_limit(). */
json_t *vr_pod_merge(const json_t *spec, const json_t *template, json_t *notes, GError **error);
/* Makes the @grant's merged pod one that an engine can run, or refuses it. */
bool vr_pod_fit_engine(const json_t *spec, VrContainerGrant *grant, json_t *notes, GError **error);
/* Adds the @request's services to @grant, whose amounts they then share. */
bool vr_side_services_grant(const json_t *spec, const json_t *request, VrContainerGrant *grant, json_t *notes,
                            GError **error);

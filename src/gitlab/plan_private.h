/* plan_private.h: the parts of a plan.
 *
 *   plan.c         config.toml, and what holds on any Cloud
 *   pod_jobs.c     [runners.kubernetes] under a Cloud's rules
 *   manager_pod.c  the manager's own pod
 *   docker_jobs.c  the manager's container, and [runners.docker]
 *
 * Errors and notes begin with the field that they are about. */
#pragma once

#include "varroa/gitlab/plan.h"

#define VR_METRICS_PORT 9090

/* Turns @executor, a copy of an entry's executor_config, into its table. */
bool vr_plan_pod_jobs(const VrGitLabSite *site, json_t *executor, json_t *notes, GError **error);
/* Sets the "executor" of @runner, and its table. */
bool vr_plan_docker_jobs(const VrGitLabSite *site, const json_t *executor, bool in_containers, json_t *runner,
                         json_t *notes, GError **error);
/* Each takes the object's @spec, and gives the plan's "manager". */
json_t *vr_plan_manager_pod(const VrGitLabSite *site, const json_t *spec, const char *image, json_t *notes,
                            GError **error);
json_t *vr_plan_manager_container(const VrGitLabSite *site, const json_t *spec, const char *image,
                                  json_t *notes, GError **error);

/* Judges the @pod that the tenant's @field amounts to. Steals @pod. */
bool vr_plan_judge(const VrGitLabSite *site, const char *field, json_t *pod, GError **error);
/* Whether several teams use the Cloud, so that an image on its machines may be another's secret. */
bool vr_plan_is_shared(const VrGitLabSite *site);
/* Sets the pull policies in an executor's @table, where the Cloud's @policy leaves a job no choice. */
void vr_plan_pull_policy(const VrGitLabSite *site, const char *policy, json_t *table);

/* plan.h: from a Runner or a MultiRunner, and the Cloud of its manager, to what that manager is given. On a
 * Cloud, it and its jobs get nothing that a pod template or a run would not. No I/O. */
#pragma once

#include "varroa/model/gitlab.h"

#define VR_GITLAB_CONFIG_DIRECTORY "/etc/gitlab-runner"

/* Where the manager runs. */
typedef struct {
    const json_t *cloud; /* its spec; NULL if the user runs the manager */
    const char *team;
    const char *namespace; /* for pods */
    const char *network;   /* the team's, on an engine */
} VrGitLabSite;

typedef struct {
    json_t *config;      /* without tokens */
    json_t *manager;     /* on a cluster {"pod"}, and on an engine {"image", "environment", "binds"} and its
                            amounts */
    json_t *notes;       /* what was lowered or left out */
    const char *refusal; /* the Ready reason that goes with an error */
} VrGitLabPlan;

void vr_gitlab_plan_clear(VrGitLabPlan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrGitLabPlan, vr_gitlab_plan_clear)

/* @plan must be cleared afterwards, even if this fails. */
bool vr_gitlab_plan(const json_t *object, const VrGitLabSite *site, VrGitLabPlan *plan, GError **error);
/* The config.toml of those entries that have one of the @tokens, which are by name; NULL if none has. */
char *vr_gitlab_config(const VrGitLabPlan *plan, const json_t *tokens, bool has_ca);
/* What the manager of the object @uid calls itself to GitLab. Caller frees. */
char *vr_gitlab_system_id(const char *uid);

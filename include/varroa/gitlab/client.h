/* client.h: GitLab's API for runners. A call is tried once, under the destination policy, and follows no
 * redirect. What it says never holds a token. */
#pragma once

#include "varroa/base/http_client.h"

typedef enum {
    VR_GITLAB_CREATE, /* with the access token */
    VR_GITLAB_VERIFY, /* these three with the runner's token */
    VR_GITLAB_ROTATE,
    VR_GITLAB_DELETE,
    VR_GITLAB_DELETE_BY_ID, /* with the access token */
} VrGitLabVerb;

/* All of it is copied. */
typedef struct {
    VrGitLabVerb verb;
    const json_t *policy;
    const char *url, *ca_pem;
    const char *token;
    const json_t *options; /* to create with */
    const char *system_id; /* the manager's, to verify with */
    int64_t id;            /* to delete by */
    int64_t timeout_ms;
} VrGitLabRequest;

typedef enum {
    VR_GITLAB_DONE,
    VR_GITLAB_REFUSED, /* by GitLab itself, which would refuse again */
    VR_GITLAB_FAILED,  /* without any effect; it may work later */
    VR_GITLAB_UNKNOWN, /* it may or may not have had its effect */
} VrGitLabOutcome;

typedef struct {
    VrGitLabOutcome outcome;
    unsigned status;   /* 0 if no answer came */
    const char *fault; /* unless it is done */
    int64_t retry_after_ms;
    int64_t id;
    const char *token;  /* after creating and rotating */
    int64_t expires_at; /* 0 for never, and -1 if GitLab did not say */
} VrGitLabReply;

typedef struct VrGitLabCall VrGitLabCall;
/* Called once, from the loop. The VrGitLabCall is gone by then. */
typedef void (*VrGitLabCallback)(void *data, const VrGitLabReply *reply);

/* The URL and the certificates must have been checked. */
VrGitLabCall *vr_gitlab_call(VrHttpClient *http, const VrGitLabRequest *request, VrGitLabCallback callback,
                             void *data);
void vr_gitlab_cancel(VrGitLabCall *call); /* accepts NULL */

/* @url without its final slashes and a legacy "/ci". Caller frees. */
char *vr_gitlab_base_url(const char *url);

/* access.h: where a Kubernetes API is and how to sign in to it, found as kubectl finds that. */
#pragma once

#include <stdatomic.h>

#include "varroa/base/endpoint.h"

typedef struct {
    VrEndpoint *endpoint;
    char *authorization; /* NULL if a client certificate does it */
    int64_t lifetime_ms; /* after which it should be found again */
} VrKubeAccess;

/* Each may be NULL. With neither of the first two, it is the pod's service account, or else the files in
 * $KUBECONFIG, or else ~/.kube/config. */
typedef struct {
    const char *text, *path; /* of a kubeconfig; the first wins */
    const char *context;
} VrKubeconfig;

/* The server that the text of @config names, or NULL. It reads no file. Caller frees. */
char *vr_kubeconfig_server(const VrKubeconfig *config);

/* Blocks, since it reads files and may run an exec plugin. Errors quote no credential. */
bool vr_kube_access_find(const VrKubeconfig *config, const atomic_bool *cancelled, VrKubeAccess *access,
                         GError **error);
void vr_kube_access_clear(VrKubeAccess *access);
/* Whether this process has a pod's service account. */
bool vr_kube_is_in_pod(void);

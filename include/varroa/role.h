/* role.h: what the appliance needs to know of a role. Each role runs on a loop of its own, and reaches
 * the operator only through its HTTP API, in one process too. */
#pragma once

#include "varroa/base/endpoint.h"
#include "varroa/base/http_server.h"

/* Borrowed while the role is being made. */
typedef struct {
    VrLoop *loop;
    VrHttpServer *server;
    VrEndpoint *operator_endpoint;
    const char *token;
    const char *data_directory, *ca_directory;
    const char *cell_name;
    /* Where others reach this process, and the certificate they will meet there. NULL beside the
     * operator, whose address they already have. */
    const char *url, *fingerprint, *key_pin;
    const char *kubeconfig;     /* a path, or NULL */
    const char *admission_host; /* NULL unless the webhook role is to answer admission reviews */
    unsigned admission_port;
    const struct VrCloneProxy *clone_proxy; /* or NULL; it outlives the role and its loop */
} VrRoleSetup;

typedef struct {
    const char *name;
    bool listens; /* it serves more than health checks */
    /* Both are called while the loop is stopped. Every request is finished by the time free returns. */
    void *(*create)(const VrRoleSetup *setup, GError **error);
    void (*free)(void *role);
    /* From any thread. */
    bool (*is_ready)(void *role);
    /* On its loop: the fingerprint that it was set up with has changed. May be NULL. */
    void (*repin)(void *role, const char *fingerprint);
} VrRole;

extern const VrRole vr_role_cell, vr_role_door, vr_role_probe, vr_role_webhook;

/* Every process's /metrics begins with this. */
#define VR_BUILD_INFO_METRIC                                                                                 \
    "# HELP varroa_build_info The running version.\n# TYPE varroa_build_info gauge\n"                        \
    "varroa_build_info{version=\"" VR_VERSION "\"} 1\n"
#define VR_METRICS_TYPE "text/plain; version=0.0.4"

/* cloud.h: the driver of a type of cloud. It makes single-use nodes, removes what is left over, and keeps
 * services running. Callbacks fire from the loop, never from inside a call, and may make any of these calls.
 *
 * A service is a program that outlives the cell, such as a GitLab runner's manager. Its spec has "id",
 * "name", "revision", "cloud", "team", "teamUid", "placement", "labels", "paused", "graceSeconds" for a stop,
 * and "files", by name, to put in its "directory". For a type that runs pods it also has "namespace", a "pod"
 * of one container, and the "role" that the pod's own account is given. For any other it also has
 * "environment", "binds", and the image, amounts and login of an encoded VrContainerSpec. */
#pragma once

#include "varroa/base/endpoint.h"
#include "varroa/node/container.h"
#include "varroa/protocol/cloud_config.h"

typedef struct VrCloudDriver VrCloudDriver;

typedef struct {
    /* The answer to a check: {"kind", "version", "platform"}, or a @fault. */
    void (*checked)(void *data, const json_t *about, const char *fault);
    /* A sweep leaves what these want. */
    bool (*wants_run)(void *data, const char *id);
    bool (*wants_team)(void *data, const char *uid);
    /* Whether this very cloud still serves the team. */
    bool (*serves_team)(void *data, const char *uid);
    /* The spec of the service @id, borrowed; NULL if it is not wanted anywhere. */
    const json_t *(*find_service)(void *data, const char *id);
    /* A sweep of services has found something. Removing one takes several sweeps. */
    void (*services_remain)(void *data);
} VrCloudHandlers;

/* Whom a driver works for. What it makes carries the installation and the cell in labels, and nothing else is
 * ever removed. */
typedef struct {
    VrLoop *loop;
    char *installation;
    const char *cell;
    char *cloud_uid;        /* as a service's spec names the cloud */
    VrCloudConfig *config;  /* replaced between callbacks, so a driver references what it keeps of it */
    char *record_path;      /* a file for the driver's own use, which goes with the cloud */
    const char *kubeconfig; /* the path that the cell was started with, or NULL */
    const VrCloudHandlers *handlers;
    void *data;
} VrCloudOwner;

/* Each driver's own state begins with this. Its configure sets the times. */
typedef struct {
    const VrCloudDriver *driver;
    int64_t sweep_interval_ms;       /* above 0 */
    int64_t image_sweep_interval_ms; /* if it has sweep_images */
    int64_t transfer_limit_ms;       /* for each transfer over a node's second link, if nodes have one */
} VrCloud;

/* Work that ends in one callback, and is gone by then. */
typedef struct VrCloudCall {
    void (*cancel)(struct VrCloudCall *call); /* no callback fires afterwards */
} VrCloudCall;

/* @reason is NULL if the service runs as specified, and otherwise Starting, RBACFailed, ConfigSecretFailed or
 * DeploymentFailed. */
typedef void (*VrServiceCallback)(void *data, const char *reason, const char *message);
/* Gets [{"name", "builds"?, "detail"}]. */
typedef void (*VrCapacityCallback)(void *data, json_t *ceilings);

/* @end says how the container has ended, as in "ended with exit code 1", and is NULL while it runs. @log is
 * its last lines, or why they cannot be had; NULL unless it was asked for. */
typedef void (*VrExamineCallback)(void *data, const char *end, const char *log);

struct VrCloudDriver {
    const char *type;     /* the name of its VrCloudType */
    bool makes_only_pods; /* otherwise a node is a pod only if it comes from a pod template */

    /* Text that is the same for two configs only if they lead to the same place. No I/O. Caller frees. */
    char *(*locate)(const VrCloudConfig *config);

    /* Borrows @owner, which has no config yet. */
    VrCloud *(*open)(const VrCloudOwner *owner);
    /* Its nodes must have been freed, and its calls ended. No callback fires again. */
    void (*free)(VrCloud *cloud);
    /* The owner has a new config. */
    void (*configure)(VrCloud *cloud);
    /* Later calls go where that config says, or to @tunnel if it names a runner. References @tunnel. */
    void (*connect)(VrCloud *cloud, VrEndpoint *tunnel);
    /* Asks whether it is well, in place of any such question that is still open. All that follows may be
     * called once this has succeeded. */
    void (*check)(VrCloud *cloud);

    /* See container.h. References @spec. */
    VrLink *(*start_node)(VrCloud *cloud, VrContainerSpec *spec, VrNodeOrigin origin,
                          const VrContainerHandlers *handlers, void *data);
    /* A link into another container of the same node, which is freed with the first. */
    VrLink *(*link_into)(VrLink *node, const char *container, GError **error);
    /* Looks at the container that such a link leads into. It must be cancelled before the node is freed. */
    VrCloudCall *(*examine)(VrLink *container, bool reads_log, VrExamineCallback callback, void *data);
    /* The name of the volume that a ready node has at VR_CONTAINER_STORE, where its files are moved; or NULL.
     */
    const char *(*store_of)(const VrLink *node);
    /* False if the node has certainly brought no new image to the cloud. */
    bool (*may_have_pulled)(const VrLink *node);

    /* Removes what it made for runs and teams that are not wanted. */
    void (*sweep)(VrCloud *cloud);
    /* Removes the images that it pulled and that have long been idle, or with @all, any that is not in use.
     * May be NULL. */
    void (*sweep_images)(VrCloud *cloud, bool all);

    /* These two are NULL unless the type keeps services. */
    /* One look at a service, which puts right what is not as in @spec, and references that. NULL, with no
     * callback, if there is nothing to do until the spec or the config changes. */
    VrCloudCall *(*keep_service)(VrCloud *cloud, json_t *spec, VrServiceCallback callback, void *data);
    /* Stops and removes its services that are not wanted. */
    void (*sweep_services)(VrCloud *cloud);

    /* What there is room for of such nodes, while @running of them are there. NULL unless the type measures
     * capacity. */
    VrCloudCall *(*measure_capacity)(VrCloud *cloud, const VrContainerSpec *spec, int64_t running,
                                     VrCapacityCallback callback, void *data);
};

/* Every type has one. */
const VrCloudDriver *vr_cloud_driver_for(const VrCloudType *type);
/* What the "location" of @config should be. Caller frees. */
char *vr_cloud_driver_locate(const VrCloudConfig *config);

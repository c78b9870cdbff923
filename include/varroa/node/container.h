/* container.h: a single-use node that a cloud makes for one run.
 * Starting one gives a VrLink, which can start processes once it is ready. Freeing that link, at any time,
 * removes the node with whatever runs in it. Handlers fire from the loop, never from inside a call, and only
 * the last two may free the link. */
#pragma once

#include "varroa/node/link.h"
#include "varroa/protocol/container_spec.h"

/* The name under which its steps keep their state. */
#define VR_CONTAINER_NODE "container"

/* As process 1, a shell that waits also reaps whatever the build orphans. */
#define VR_IDLE_SCRIPT "while :; do sleep 86400 & wait $! || [ $? -gt 128 ] || exit 127; done"

/* runc gives an exec a process group of its own. crun leaves it in one that lies outside the container.
 * This script then starts its arguments in one. */
#define VR_LEAD_A_GROUP                                                                                      \
    "read -r _ _ _ _ group _ </proc/$$/stat; [ \"$group\" = $$ ] || ! command -v setsid >/dev/null || "      \
    "exec setsid \"$@\"; exec \"$@\""

/* A pod template's containers may each have another user, so they share files through the agent's group. */
#define VR_POD_AGENT_ID 1000 /* its user and group, as in Jenkins' own agent image */
#define VR_POD_SHARE "umask 002; "
#define VR_POD_MAKE_SHARED_ROOT                                                                              \
    "(cd " VR_CONTAINER_ROOT " && [ ! -e .shared ] && set -- .varroa workspace jobs && "                     \
    "mkdir -p $* && chgrp " G_STRINGIFY(VR_POD_AGENT_ID) " $* && chmod g+s $* && : >>.shared); "

/* How much of a container's log is shown when it fails. */
#define VR_CONTAINER_LOG_LINES 20

/* Whether an earlier process may have made the node. If so, that one is taken if it runs. */
typedef enum {
    VR_NODE_IS_NEW,
    VR_NODE_MAY_EXIST,  /* otherwise it is made afresh */
    VR_NODE_MUST_EXIST, /* otherwise it fails */
} VrNodeOrigin;

typedef struct {
    const char *phase; /* create, schedule, pull or start */
    /* The rest is NULL while there is nothing to tell. */
    const char *code, *message, *next_step;
} VrProgress;

typedef struct {
    /* One line for the build's log. */
    void (*note)(void *data, const char *line);
    void (*progressed)(void *data, const VrProgress *progress);
    /* @files, if not NULL, is a second link to the same files, where the tools for moving them are. It is
     * freed with the first. */
    void (*ready)(void *data, VrLink *files);
    /* The last call, before "ready" or after it. The run's own image or settings are to blame unless
     * @is_engine_fault. */
    void (*failed)(void *data, const char *cause, bool is_engine_fault);
} VrContainerHandlers;

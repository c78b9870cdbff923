/* container.h: what Docker and Kubernetes have in common: a single-use node that is made for one run.
 * Starting one gives a VrLink, which can start processes once it is ready. Freeing that link, at any time,
 * removes the node with whatever runs in it. Handlers fire from the loop, never from inside a call, and only
 * the last two may free the link. */
#pragma once

#include "varroa/model/cloud.h"
#include "varroa/node/link.h"

/* The name under which its steps keep their state. */
#define VR_CONTAINER_NODE "container"

/* As process 1, a shell that waits also reaps whatever the build orphans. */
#define VR_IDLE_SCRIPT "while :; do sleep 86400 & wait $! || [ $? -gt 128 ] || exit 127; done"

/* runc gives an exec a process group of its own. crun leaves it in one that lies outside the container.
 * This script then starts its arguments in one. */
#define VR_LEAD_A_GROUP                                                                                      \
    "read -r _ _ _ _ group _ </proc/$$/stat; [ \"$group\" = $$ ] || ! command -v setsid >/dev/null || "      \
    "exec setsid \"$@\"; exec \"$@\""

/* Whose an engine's or a cluster's nodes are. They carry that in labels, and nothing else is ever removed. */
typedef struct {
    char *installation, *cell;
    json_t *placements; /* the generation of each team's placement on this cell, by its uid */
} VrNodeOwner;

#define VR_LABEL_INSTALLATION "varroa.dev/installation"
#define VR_LABEL_RUN "varroa.dev/run"
#define VR_LABEL_TEAM "varroa.dev/team"
#define VR_LABEL_TEAM_UID "varroa.dev/team-uid"

/* A spec whose "exists" is "perhaps" or "surely" is for a node that an earlier process may have made. That
 * one is taken if it runs. Otherwise it is made afresh, or with "surely" it fails. */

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

/* Gets {"kind", "version", "platform"}, or a @fault. */
typedef void (*VrEngineCallback)(void *data, const json_t *about, const char *fault);
/* @what is "run" or "team". */
typedef bool (*VrIsWanted)(void *data, const char *what, const char *id);

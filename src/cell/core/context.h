/* context.h: the embedded cell. It keeps nothing durable: its nodes and runs come from its feed. */
#pragma once

#include "varroa/base/crypto.h"
#include "varroa/base/request.h"
#include "varroa/client/feed.h"

typedef struct VrCellRunners VrCellRunners;
typedef struct VrCellClouds VrCellClouds;
typedef struct VrCellSources VrCellSources;
typedef struct VrCellAttempts VrCellAttempts;
typedef struct VrCellCommands VrCellCommands;
typedef struct VrCellPipelines VrCellPipelines;

typedef struct {
    VrLoop *loop;
    VrApi *api;
    VrFeed *feed;
    char *name;
    char *directory, *scratch; /* its caches, and its files that last for one run */
    char *kubeconfig;          /* the path that it was started with, or NULL */
    char *instance;            /* names this process in every report */
    VrKey agent_key;           /* agent secrets die with the process, as a rolled controller's do */

    /* Each is its folder's own. */
    VrCellRunners *runners;
    VrCellClouds *clouds;
    VrCellSources *sources;
    VrCellAttempts *attempts;
    VrCellCommands *commands;
    VrCellPipelines *pipelines;

    GHashTable *unreported; /* node names */
    VrFetch *report;
    VrTimer *next_report;
    bool clouds_changed, reports_fail;

    uint64_t version; /* of what /computer/api/json says */
    GList *probes;    /* requests that wait for it to change */
    VrTimer *answer_probes;
} VrCell;

/* Follows the feed's entries whose keys start with @prefix. @id is the rest of the key, and a NULL @entry
 * has gone. */
typedef struct {
    const char *prefix;
    void (*update)(VrCell *cell, const char *id, const json_t *entry);
} VrFeedRoute;

/* One folder's place in the cell's life. Modules open in the order of their folders. Then all stop, and then
 * all close, in the reverse order. Only open and close are required. */
typedef struct {
    void (*open)(VrCell *cell);
    const VrFeedRoute *routes;    /* ended by a NULL prefix */
    void (*synced)(VrCell *cell); /* the feed has told everything, for the first time or again */
    void (*stop)(VrCell *cell);   /* drops its work, while every module's state is still there */
    void (*close)(VrCell *cell);
} VrCellModule;

const json_t *vr_cell_config(const VrCell *cell);
int64_t vr_cell_heartbeat_ms(const VrCell *cell);

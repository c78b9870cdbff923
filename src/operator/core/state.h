/* state.h: the operator's memory, which one thread owns.
 *
 * A change is made here first and queued for the store in the same turn. Nothing that follows from it
 * leaves the process until it is on disk: see call.h. */
#pragma once

#include "varroa/model/claims.h"
#include "varroa/operator.h"
#include "varroa/store/store.h"

typedef struct VrFeedSource VrFeedSource;
typedef struct VrHostResolver VrHostResolver;
typedef struct VrEvents VrEvents;
typedef struct VrShares VrShares;
typedef struct VrKubeSync VrKubeSync;
typedef struct VrStorage VrStorage;

struct VrOperator {
    VrLoop *loop;
    VrStore *store;
    char *door_url, *public_url, *link_url, *fingerprint, *key_pin;
    bool has_door;
    json_t *destinations;
    json_t *smtp;
    VrLimits limits;
    VrTimer *tick;

    /* call.c, shares.c, tokens.c */
    GHashTable *parked_calls;
    VrShares *shares;
    json_t *tokens; /* records, by the hash of their token */
    char *reset_path;
    char *token_directory, *token_fault; /* given_tokens.c */

    /* sessions.c, events.c */
    json_t *sessions;   /* and links, by the hash of their secret */
    json_t *suspension; /* suspension.c; NULL unless a restore is still to be confirmed */
    VrEvents *events;

    /* registry.c, watch.c */
    GHashTable *objects; /* a GTree for each kind */
    VrClaims *claims;
    GPtrArray *staged;
    int64_t revision;
    GQueue history;
    GList *watchers;
    VrKubeSync *kubesync; /* mirror.c; NULL unless objects live in Kubernetes */

    /* fleet.c, clouds.c, cells.c */
    GHashTable *tenants; /* by team name */
    GHashTable *nodes;   /* by node name */
    GHashTable *clouds;  /* by cloud name */
    GHashTable *cells;   /* by cell name */
    VrFeedSource *door_feed, *probe_feed, *webhook_feed;
    VrHostResolver *resolver;
    GHashTable *controllers; /* controllers.c, by cell name */
    VrTimer *replan;
    int64_t login_epoch;
    VrTimer *probe_absence;
    GList *checks;    /* checks.c */
    GList *inquiries; /* capacity.c */

    /* runs.c */
    GHashTable *runs;       /* by id, until their end is on disk */
    GHashTable *keyed_runs; /* those of them with an idempotency key, by team uid and key */
    GHashTable *attempts;   /* the running ones, by the id that their cell knows them by */
    int64_t last_sequence;
    GQueue running;
    GQueue ending; /* the pipelines whose end is not on disk yet */

    /* jobs.c, listings.c */
    GList *listings;

    /* script_checks.c */
    GList *script_checks, *script_writers;

    /* schedules.c, commit_statuses.c */
    VrTimer *alarm;
    int64_t next_due; /* wall time, or 0 */
    struct VrOutbox *outbox;

    /* gitlab.c */
    GHashTable *gitlab_records; /* by the uid of their objects */
    struct VrHttpClient *gitlab_http;

    /* statistics.c, uploads.c, storage.c, assignment.c */
    json_t *statistics; /* by the uid of what they are about */
    json_t *uploads;    /* by id */
    VrStorage *storage;
};

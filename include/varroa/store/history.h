/* history.h: the audit log, and the load of each minute, under the rules of store.h. */
#pragma once

#include "varroa/store/store.h"

/* One page of a filtered list looks at no more rows than this, and so may be short and yet have a next. */
#define VR_MAX_SCANNED_ROWS 10000

/* @entry has "id", "time" and "kind". A team keeps its last 10,000 of each kind, for a year. */
void vr_history_add_audit(VrStore *store, const char *team_uid, const json_t *entry);

typedef struct {
    char team_uid[VR_UID_SIZE];      /* "" for every team's, and those of none */
    const char *after;               /* the "continue" of the page before, or NULL */
    const char *actor, *kind, *name; /* NULL or "" for any */
    int64_t limit;
} VrAuditQuery;

/* {"items", "continue"?}, newest first. For a vr_store_query(). */
json_t *vr_history_audit(VrStore *store, const VrAuditQuery *query, GError **error);

typedef struct {
    int64_t minute;       /* since the epoch */
    int64_t busy, queued; /* the most that were seen */
    int64_t started, wait_ms, longest_wait_ms;
} VrUsage;

/* Merges @usage into what its minute has. */
void vr_history_add_usage(VrStore *store, const char *subject, const VrUsage *usage);
/* Fills in @points, whose minutes are @step apart, with all that falls within each. */
bool vr_history_usage(VrStore *store, const char *subject, int64_t step, VrUsage *points, size_t count,
                      GError **error);
void vr_history_expire_usage(VrStore *store, int64_t before_minute);

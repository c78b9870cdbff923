#pragma once

#include "jobs.h"

struct VrJobs {
    VrFeedSource *webhook_feed;
    GList *listings;
    GList *script_checks, *script_writers;
    VrTimer *alarm;   /* schedules.c */
    int64_t next_due; /* wall time, or 0 */
    VrOutbox *outbox; /* commit_statuses.c */
};

struct VrTenantJobs {
    GHashTable *by_key; /* VrJob */
    json_t *deliveries; /* its latest, oldest first */
};

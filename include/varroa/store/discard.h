/* discard.h: deciding which of a team's finished runs go, or lose their files. No I/O.
 *
 * A run is protected if it is kept, is its job's last success, or is within its job's discarder. Only that
 * discarder removes a protected run: the team's limits fall on the others, oldest first. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Less than 1 is no limit. */
typedef struct {
    int64_t count, days;
} VrJobLimit;

typedef struct {
    VrJobLimit runs, artifacts;
    bool removes_last_success;
} VrDiscarder;

typedef struct {
    int64_t now, max_age_ms, max_runs;
    int64_t most_bytes;       /* that the runs may hold */
    int64_t wanted_bytes;     /* of those, to be left free, unless the protected runs alone rule that out */
    int64_t recent_log_bytes; /* the newest logs stay up to this in any case, so that a refusal can be read */
    /* A VrDiscarder for each of the Pipelines' jobs that exist, by key. NULL for a team that was deleted, of
     * which nothing is protected. A key without a slash is a job that only its runs' names make; nothing ends
     * such a job, so its last success does go by age. */
    GHashTable *jobs;
} VrRetention;

typedef enum {
    VR_RUN_STAYS,
    VR_RUN_LOSES_ARTIFACTS,
    VR_RUN_LOSES_FILES, /* its log and report too */
    VR_RUN_GOES,
} VrFate;

typedef struct {
    int64_t sequence, finished_at, log_bytes, artifact_bytes;
    const char *job; /* its key, or NULL for a command */
    bool has_succeeded, is_kept;

    /* Filled in. */
    bool is_protected;
    VrFate fate;
} VrFinishedRun;

/* @runs has the one that finished last first. Returns the bytes that the protected ones hold. */
int64_t vr_discard_plan(const VrRetention *retention, VrFinishedRun *runs, size_t count);

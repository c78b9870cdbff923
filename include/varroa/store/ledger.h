/* ledger.h: runs and their results, under the rules of store.h. */
#pragma once

#include "varroa/store/store.h"

/* @run is the document that the API shows, and @input what it does not show, which is sealed. */
void vr_ledger_add_run(VrStore *store, const char *team_uid, const json_t *run, const json_t *input);
void vr_ledger_update_run(VrStore *store, const json_t *run);

/* @index is [{"path", "offset", "size", "mode"}], of the run's bundle. A mode is the nine permission bits. */
void vr_ledger_put_artifacts(VrStore *store, const char *run, const json_t *index);
/* Such a list, in order of path and with "executable": all of it, or the one at @path if that is not NULL. */
json_t *vr_ledger_artifacts(VrStore *store, const char *run, const char *path, GError **error);
/* A report is JSON text. Reading gives no bytes if the run has none. */
void vr_ledger_put_report(VrStore *store, const char *run, const void *text, size_t length);
GBytes *vr_ledger_report(VrStore *store, const char *run, GError **error);

/* Sets a finished run's "kept", which spares it from all but vr_ledger_remove_run(). */
void vr_ledger_keep_run(VrStore *store, const char *id, bool kept);
/* With its log, report and artifacts. */
void vr_ledger_remove_run(VrStore *store, const char *id);

/* The uid of each team that has finished runs, or had when it was deleted. */
json_t *vr_ledger_teams(VrStore *store, GError **error);
/* Removes, with their logs and results, up to @most of a team's runs that finished before @before_ms or are
 * not among the @kept that finished last. Returns how many. */
size_t vr_ledger_expire(VrStore *store, const char *team_uid, int64_t before_ms, int64_t kept, size_t most);

/* How many of a job's finished runs are kept, and for how long. Less than 1 is no limit. */
typedef struct {
    int64_t count, days;
} VrJobRetention;
/* The same for one job, whose last success always stays. Runs that are only past @artifacts lose those. */
size_t vr_ledger_expire_job(VrStore *store, const char *team_uid, const char *job, const VrJobRetention *runs,
                            const VrJobRetention *artifacts, size_t most);

/* Each row is {"sequence", "teamUid", "run"}. */
json_t *vr_ledger_find_run(VrStore *store, const char *id, GError **error);
/* The finished ones, newest first. A Pipeline's @job goes by its key. @result may be NULL, and FAILURE also
 * means INTERRUPTED. */
json_t *vr_ledger_job_history(VrStore *store, const char *team_uid, const char *job, const char *result,
                              int64_t limit, GError **error);
/* These two also unseal the row's "input". */
json_t *vr_ledger_find_whole_run(VrStore *store, const char *id, GError **error);
json_t *vr_ledger_find_keyed_run(VrStore *store, const char *team_uid, const char *idempotency_key,
                                 GError **error);
/* The @limit that succeeded last. */
json_t *vr_ledger_successes(VrStore *store, const char *team_uid, int64_t limit, GError **error);
/* Oldest first. Each row also has "input". */
json_t *vr_ledger_unfinished_runs(VrStore *store, GError **error);

typedef struct {
    const char *team_uid; /* NULL for every team */
    const char *after;    /* the "continue" of the page before, or NULL */
    int64_t limit;
    const char *state, *result, *pipeline, *job, *node, *search; /* NULL or "" for any */
} VrRunQuery;

/* {"items", "continue"?}: the runs themselves, newest first. A page also ends at 8 MiB. */
json_t *vr_ledger_list_runs(VrStore *store, const VrRunQuery *query, GError **error);

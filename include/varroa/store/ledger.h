/* ledger.h: runs, their step journals and their logs, under the rules of store.h. */
#pragma once

#include "varroa/store/store.h"

/* @run is the document that the API shows, and @input what it does not show, which is sealed. */
void vr_ledger_add_run(VrStore *store, const char *team_uid, const json_t *run, const json_t *input);
void vr_ledger_update_run(VrStore *store, const json_t *run);

/* One step of a run. The entry is written before the step starts, and again as it advances. */
typedef struct {
    const char *run, *step;
    const char *node, *cell_instance;
    int64_t generation;  /* of the team's placement */
    int64_t node_offset; /* how much of the step's raw output is accounted for in the log */
    int64_t log_length;  /* the stored, masked length that goes with that offset */
    int exit_code;       /* -1 until known */
} VrStepEntry;

void vr_ledger_put_step(VrStore *store, const VrStepEntry *entry);

/* Writes @bytes at @offset, dropping anything beyond. They are synced before the transaction that
 * records them. */
void vr_ledger_append_log(VrStore *store, const char *run, int64_t offset, GBytes *bytes);
GBytes *vr_ledger_read_log(VrStore *store, const char *run, int64_t offset, size_t length, GError **error);

/* Each row is {"sequence", "teamUid", "run"}. */
json_t *vr_ledger_find_run(VrStore *store, const char *id, GError **error);
/* These two also unseal the row's "input". */
json_t *vr_ledger_find_whole_run(VrStore *store, const char *id, GError **error);
json_t *vr_ledger_find_keyed_run(VrStore *store, const char *team_uid, const char *idempotency_key,
                                 GError **error);
/* Newest first, below the sequence number @before. A NULL @team_uid means every team, and a NULL
 * @result any. A page also ends at 8 MiB, and @more says whether anything follows it. */
json_t *vr_ledger_list_runs(VrStore *store, const char *team_uid, int64_t before, int64_t limit,
                            const char *result, bool *more, GError **error);
/* Oldest first. Each row also has "input" and, once started, "step". */
json_t *vr_ledger_unfinished_runs(VrStore *store, GError **error);

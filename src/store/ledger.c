#include "varroa/store/ledger.h"

#include "store_private.h"
#include "varroa/base/clock.h"

#define RUN_COLUMNS "sequence, id, team_uid, body"

typedef struct {
    const VrStore *store;
    json_t *rows;
} Reading;

void vr_ledger_add_run(VrStore *store, const char *team_uid, const json_t *run, const json_t *input)
{
    const char *id = vr_json_text(run, "id");
    vr_store_queue_sql(
        store,
        "INSERT INTO runs (id, team_uid, idempotency_key, job, body, input) VALUES (?, ?, nullif(?, ''), "
        "nullif(?, ''), ?, ?) ON CONFLICT DO NOTHING",
        g_variant_new("(ssss@ay@ay)", id, team_uid, vr_json_text(input, "idempotencyKey"),
                      vr_json_str(input, "names.key") ?: vr_json_text(run, "job"),
                      vr_blob_from_json(run, NULL, NULL), vr_blob_from_json(input, &store->key, id)));
}

void vr_ledger_update_run(VrStore *store, const json_t *run)
{
    vr_store_queue_sql(
        store,
        "UPDATE runs SET result = nullif(?, ''), finished_at = nullif(?, 0), kept = ?, body = ? WHERE id = ?",
        g_variant_new("(sxx@ays)", vr_json_text(run, "result"), vr_time_parse(vr_json_str(run, "finishedAt")),
                      (gint64)vr_json_bool(run, "kept"), vr_blob_from_json(run, NULL, NULL),
                      vr_json_text(run, "id")));
}

static bool read_run(sqlite3_stmt *row, void *data, GError **error)
{
    Reading *reading = data;
    json_t *run = vr_column_json(row, 3, NULL, (const char *)sqlite3_column_text(row, 1), error);
    return run && json_array_append_new(reading->rows,
                                        json_pack("{sI ss so}", "sequence", sqlite3_column_int64(row, 0),
                                                  "teamUid", sqlite3_column_text(row, 2), "run", run)) == 0;
}

static bool read_whole_run(sqlite3_stmt *row, void *data, GError **error)
{
    Reading *reading = data;
    if (!read_run(row, data, error))
        return false;
    json_t *entry = json_array_get(reading->rows, json_array_size(reading->rows) - 1);
    const char *id = (const char *)sqlite3_column_text(row, 1);
    return json_object_set_new(entry, "input", vr_column_json(row, 4, &reading->store->key, id, error)) == 0;
}

static json_t *select_rows(VrStore *store, const char *sql, GVariant *values, VrRowCallback on_row,
                           GError **error)
{
    json_auto_t *rows = json_array();
    return vr_database_run(vr_store_reader(store), sql, values, on_row,
                           &(Reading){.store = store, .rows = rows}, error)
               ? json_incref(rows)
               : NULL;
}

static json_t *select_one(VrStore *store, const char *sql, GVariant *values, VrRowCallback on_row,
                          GError **error)
{
    json_auto_t *rows = select_rows(store, sql, values, on_row, error);
    if (rows && json_array_size(rows) == 0)
        vr_fail(error, VR_ERROR_NOT_FOUND, "there is no such run");
    return json_incref(json_array_get(rows, 0));
}

json_t *vr_ledger_find_run(VrStore *store, const char *id, GError **error)
{
    return select_one(store, "SELECT " RUN_COLUMNS " FROM runs WHERE id = ?", g_variant_new("(s)", id),
                      read_run, error);
}

json_t *vr_ledger_job_history(VrStore *store, const char *team_uid, const char *job, const char *result,
                              int64_t limit, GError **error)
{
    return select_rows(store,
                       "SELECT " RUN_COLUMNS " FROM runs WHERE team_uid = ? AND job = ?"
                       " AND replace(result, 'INTERRUPTED', 'FAILURE') LIKE ? ORDER BY sequence DESC LIMIT ?",
                       g_variant_new("(sssx)", team_uid, job, result ?: "%", limit), read_run, error);
}

json_t *vr_ledger_find_whole_run(VrStore *store, const char *id, GError **error)
{
    return select_one(store, "SELECT " RUN_COLUMNS ", input FROM runs WHERE id = ?", g_variant_new("(s)", id),
                      read_whole_run, error);
}

json_t *vr_ledger_find_keyed_run(VrStore *store, const char *team_uid, const char *key, GError **error)
{
    return select_one(store,
                      "SELECT " RUN_COLUMNS ", input FROM runs WHERE team_uid = ? AND idempotency_key = ?",
                      g_variant_new("(ss)", team_uid, key), read_whole_run, error);
}

json_t *vr_ledger_successes(VrStore *store, const char *team_uid, int64_t limit, GError **error)
{
    return select_rows(store,
                       "SELECT " RUN_COLUMNS " FROM runs WHERE team_uid = ? AND finished_at IS NOT NULL"
                       " AND result = 'SUCCESS' ORDER BY finished_at DESC LIMIT ?",
                       g_variant_new("(sx)", team_uid, limit), read_run, error);
}

json_t *vr_ledger_unfinished_runs(VrStore *store, GError **error)
{
    return select_rows(store,
                       "SELECT " RUN_COLUMNS ", input FROM runs WHERE result IS NULL ORDER BY sequence", NULL,
                       read_whole_run, error);
}

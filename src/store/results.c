/* What finished runs leave in the ledger, and its removal. */
#include "store_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/store/files.h"
#include "varroa/store/ledger.h"

#define ARTIFACTS "SELECT path, start, size, mode FROM artifacts WHERE run = ?"
#define FINISHED "FROM runs WHERE team_uid = ?1 AND finished_at IS NOT NULL AND NOT kept"

/* The checkpoint of a run that began before an upgrade says only whether a file is executable. */
static gint64 mode_of(const json_t *file)
{
    if (vr_json_at(file, "mode"))
        return vr_json_int(file, "mode") & 0777;
    return vr_json_bool(file, "executable") ? 0755 : 0644;
}

void vr_ledger_put_artifacts(VrStore *store, const char *run, const json_t *index)
{
    size_t position;
    json_t *file;
    json_array_foreach (index, position, file)
        vr_store_queue_sql(store, "INSERT OR REPLACE INTO artifacts VALUES (?, ?, ?, ?, ?)",
                           g_variant_new("(ssxxx)", run, vr_json_text(file, "path"),
                                         vr_json_int(file, "offset"), vr_json_int(file, "size"),
                                         mode_of(file)));
}

static bool read_artifact(sqlite3_stmt *row, void *files, GError **error)
{
    int mode = sqlite3_column_int(row, 3);
    json_array_append_new(files, json_pack("{ss sI sI si sb}", "path", sqlite3_column_text(row, 0), "offset",
                                           sqlite3_column_int64(row, 1), "size", sqlite3_column_int64(row, 2),
                                           "mode", mode, "executable", (mode & 0100) != 0));
    return true;
}

static json_t *select_list(VrStore *store, const char *sql, GVariant *values, VrRowCallback on_row,
                           GError **error)
{
    json_auto_t *list = json_array();
    return vr_database_run(store->reader, sql, values, on_row, list, error) ? json_incref(list) : NULL;
}

json_t *vr_ledger_artifacts(VrStore *store, const char *run, const char *path, GError **error)
{
    if (!path)
        return select_list(store, ARTIFACTS " ORDER BY path", g_variant_new("(s)", run), read_artifact,
                           error);
    return g_utf8_validate(path, -1, NULL)
               ? select_list(store, ARTIFACTS " AND path = ?", g_variant_new("(ss)", run, path),
                             read_artifact, error)
               : json_array();
}

void vr_ledger_put_report(VrStore *store, const char *run, const void *text, size_t length)
{
    vr_store_queue_sql(
        store, "INSERT OR REPLACE INTO reports VALUES (?, ?)",
        g_variant_new("(s@ay)", run, g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, text, length, 1)));
}

static bool read_blob(sqlite3_stmt *row, void *bytes, GError **error)
{
    g_byte_array_append(bytes, sqlite3_column_blob(row, 0), (guint)sqlite3_column_bytes(row, 0));
    return true;
}

GBytes *vr_ledger_report(VrStore *store, const char *run, GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    return vr_database_run(store->reader, "SELECT body FROM reports WHERE run = ?", g_variant_new("(s)", run),
                           read_blob, bytes, error)
               ? g_byte_array_free_to_bytes(g_steal_pointer(&bytes))
               : NULL;
}

static bool read_text(sqlite3_stmt *row, void *list, GError **error)
{
    json_array_append_new(list, json_string((const char *)sqlite3_column_text(row, 0)));
    return true;
}

json_t *vr_ledger_teams(VrStore *store, GError **error)
{
    /* Steps from one team to the next in the index, where DISTINCT would read all of it. */
    return select_list(
        store,
        "WITH RECURSIVE teams(uid) AS (SELECT min(team_uid) FROM runs UNION ALL"
        " SELECT (SELECT min(team_uid) FROM runs WHERE team_uid > uid) FROM teams WHERE uid IS NOT NULL)"
        " SELECT uid FROM teams WHERE uid IS NOT NULL",
        NULL, read_text, error);
}

#define PATCH_BODY(patch) "body = CAST(json_patch(CAST(body AS TEXT), " patch ") AS BLOB)"

void vr_ledger_keep_run(VrStore *store, const char *id, bool kept)
{
    vr_store_queue_sql(store,
                       "UPDATE runs SET kept = ?2, " PATCH_BODY(
                           "iif(?2, '{\"kept\": true}', '{\"kept\": null}')") " WHERE id = ?1",
                       g_variant_new("(sx)", id, (gint64)kept));
}

void vr_ledger_remove_run(VrStore *store, const char *id)
{
    static const char *const removals[] = {"DELETE FROM runs WHERE id = ?",
                                           "DELETE FROM reports WHERE run = ?",
                                           "DELETE FROM artifacts WHERE run = ?"};
    vr_store_remove_file(store, VR_FILE_LOG, id);
    vr_store_remove_file(store, VR_FILE_BUNDLE, id);
    for (size_t table = 0; table < G_N_ELEMENTS(removals); table++)
        vr_store_queue_sql(store, removals[table], g_variant_new("(s)", id));
}

static size_t remove_runs(VrStore *store, const json_t *ids)
{
    for (size_t i = 0; i < json_array_size(ids); i++)
        vr_ledger_remove_run(store, json_string_value(json_array_get(ids, i)));
    return json_array_size(ids);
}

size_t vr_ledger_expire(VrStore *store, const char *team_uid, int64_t before_ms, int64_t kept, size_t most)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *ids =
        select_list(store,
                    "SELECT id FROM runs WHERE sequence IN (SELECT * FROM (SELECT sequence " FINISHED
                    " AND finished_at < ?2 LIMIT ?4) UNION SELECT * FROM (SELECT sequence " FINISHED
                    " ORDER BY finished_at DESC LIMIT ?4 OFFSET ?3)) LIMIT ?4",
                    g_variant_new("(sxxx)", team_uid, before_ms, kept, (gint64)most), read_text, &error);
    if (!ids)
        vr_log("store", "cannot look for runs to remove: %s", error->message);
    return remove_runs(store, ids);
}

#define OF_JOB "FROM runs WHERE team_uid = ?1 AND job = ?2 AND result IS NOT NULL"
#define PAST_RETENTION                                                                                       \
    "SELECT id " OF_JOB " AND NOT kept AND (finished_at < ?3 OR sequence NOT IN (SELECT sequence " OF_JOB    \
    " ORDER BY sequence DESC LIMIT ?4)) AND sequence IS NOT (SELECT max(sequence) " OF_JOB                   \
    " AND result = 'SUCCESS')"

static json_t *select_past(VrStore *store, const char *sql, const char *team_uid, const char *job,
                           const VrJobRetention *retention, size_t most)
{
    gint64 before = retention->days > 0 ? vr_wall_ms() - MIN(retention->days, 100000) * VR_DAY : 0;
    gint64 count = retention->count > 0 ? retention->count : -1;
    return before || count > 0
               ? select_list(store, sql, g_variant_new("(ssxxx)", team_uid, job, before, count, (gint64)most),
                             read_text, NULL)
               : NULL;
}

size_t vr_ledger_expire_job(VrStore *store, const char *team_uid, const char *job, const VrJobRetention *runs,
                            const VrJobRetention *artifacts, size_t most)
{
    json_auto_t *removed = select_past(store, PAST_RETENTION " LIMIT ?5", team_uid, job, runs, most);
    json_auto_t *stripped =
        select_past(store, PAST_RETENTION " AND EXISTS (SELECT 1 FROM artifacts WHERE run = id) LIMIT ?5",
                    team_uid, job, artifacts, most);
    for (size_t i = 0; i < json_array_size(stripped); i++) {
        const char *id = json_string_value(json_array_get(stripped, i));
        vr_store_remove_file(store, VR_FILE_BUNDLE, id);
        vr_store_queue_sql(store, "DELETE FROM artifacts WHERE run = ?", g_variant_new("(s)", id));
        vr_store_queue_sql(store,
                           "UPDATE runs SET body = CAST(json_remove(CAST(body AS TEXT), '$.artifacts') AS "
                           "BLOB) WHERE id = ?",
                           g_variant_new("(s)", id));
    }
    return remove_runs(store, removed) + json_array_size(stripped);
}

#include "varroa/store/records.h"

#include "store_private.h"

#define SELECT "SELECT run || ' ' || key, key, body FROM records WHERE run = ? AND "

typedef struct {
    const VrStore *store;
    json_t *records;
} Loading;

void vr_records_put(VrStore *store, const char *run, const char *key, const json_t *record)
{
    g_autofree char *context = g_strconcat(run, " ", key, NULL);
    if (record)
        vr_store_queue_sql(
            store, "INSERT INTO records VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET body = ?3",
            g_variant_new("(ss@ay)", run, key, vr_blob_from_json(record, &store->key, context)));
    else
        vr_store_queue_sql(store, "DELETE FROM records WHERE run = ? AND key = ?",
                           g_variant_new("(ss)", run, key));
}

static bool load_row(sqlite3_stmt *row, void *data, GError **error)
{
    Loading *loading = data;
    json_t *record =
        vr_column_json(row, 2, &loading->store->key, (const char *)sqlite3_column_text(row, 0), error);
    return json_object_set_new(loading->records, (const char *)sqlite3_column_text(row, 1), record) == 0;
}

static json_t *load(VrStore *store, const char *sql, const char *run, const char *key, GError **error)
{
    json_auto_t *records = json_object();
    return vr_database_run(vr_store_reader(store), sql, g_variant_new("(ss)", run, key), load_row,
                           &(Loading){store, records}, error)
               ? json_incref(records)
               : NULL;
}

/* Pages have digits for keys, which sort before letters. */
json_t *vr_records_load(VrStore *store, const char *run, GError **error)
{
    return load(store, SELECT "key >= ?", run, "A", error);
}

void vr_records_put_page(VrStore *store, const char *run, int64_t number, const json_t *page)
{
    g_autofree char *key = g_strdup_printf("%" G_GINT64_FORMAT, number);
    vr_records_put(store, run, key, page);
}

json_t *vr_records_page(VrStore *store, const char *run, int64_t number, GError **error)
{
    g_autofree char *key = g_strdup_printf("%" G_GINT64_FORMAT, number);
    json_auto_t *found = load(store, SELECT "key = ?", run, key, error);
    if (found && json_object_size(found) == 0)
        vr_fail(error, VR_ERROR_NOT_FOUND, "the run's journal has no page %s", key);
    return json_incref(json_object_get(found, key));
}

int64_t vr_records_bytes(VrStore *store, const char *run)
{
    int64_t bytes = 0;
    vr_database_int(vr_store_reader(store),
                    "SELECT (SELECT ifnull(sum(length(body)), 0) FROM records WHERE run = ?1 AND key < 'A')"
                    " + (SELECT ifnull(sum(length(body)), 0) FROM reports WHERE run = ?1)",
                    g_variant_new("(s)", run), &bytes, NULL);
    return bytes;
}

void vr_records_remove(VrStore *store, const char *run)
{
    vr_store_queue_sql(store, "DELETE FROM records WHERE run = ?", g_variant_new("(s)", run));
}

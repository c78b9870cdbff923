#include "store_private.h"

typedef struct {
    const VrStore *store;
    json_t *documents;
} Loading;

void vr_store_put(VrStore *store, const char *kind, const char *key, const json_t *document, bool sealed)
{
    if (!document) {
        vr_store_queue_sql(store, "DELETE FROM documents WHERE kind = ? AND key = ?",
                           g_variant_new("(ss)", kind, key));
        return;
    }
    g_autofree char *context = g_strconcat(kind, " ", key, NULL);
    vr_store_queue_sql(
        store,
        "INSERT INTO documents VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET sealed = ?3, body = ?4",
        g_variant_new("(ssx@ay)", kind, key, (gint64)sealed,
                      vr_blob_from_json(document, sealed ? &store->key : NULL, context)));
}

static bool load_row(sqlite3_stmt *row, void *data, GError **error)
{
    Loading *loading = data;
    const VrKey *key = sqlite3_column_int(row, 1) ? &loading->store->key : NULL;
    const char *context = (const char *)sqlite3_column_text(row, 0);
    return json_array_append_new(loading->documents, vr_column_json(row, 2, key, context, error)) == 0;
}

json_t *vr_store_load(VrStore *store, const char *kind, GError **error)
{
    json_auto_t *documents = json_array();
    bool loaded =
        vr_database_run(vr_store_reader(store),
                        "SELECT kind || ' ' || key, sealed, body FROM documents WHERE kind = ? ORDER BY key",
                        g_variant_new("(s)", kind), load_row, &(Loading){store, documents}, error);
    return loaded ? json_incref(documents) : NULL;
}

void vr_store_set_counter(VrStore *store, const char *name, int64_t value)
{
    json_object_set_new(store->counters, name, json_integer(value));
    vr_store_queue_sql(store, "INSERT OR REPLACE INTO counters VALUES (?, ?)",
                       g_variant_new("(sx)", name, value));
}

int64_t vr_store_counter(VrStore *store, const char *name)
{
    const json_t *latest = json_object_get(store->counters, name);
    if (latest)
        return json_integer_value(latest);
    int64_t value = 0;
    g_autoptr(GError) error = NULL;
    /* Going on from a wrong count would hand out numbers twice. */
    if (!vr_database_int(vr_store_reader(store), "SELECT value FROM counters WHERE name = ?",
                         g_variant_new("(s)", name), &value, &error))
        g_error("cannot read a counter from " VR_DATABASE_FILE ": %s", error->message);
    return value;
}

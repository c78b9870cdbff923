#include "varroa/store/cache.h"

#include <unistd.h>

#include "database.h"
#include "varroa/base/file.h"
#include "varroa/base/log.h"

struct VrCache {
    VrDatabase *database;
    VrKey key;
    json_t *loading;
};

static VrDatabase *open_database(const char *path, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && !vr_file_write(path, "", 0, 0600, error))
        return NULL;
    g_autoptr(VrDatabase) database = vr_database_open(path, SQLITE_OPEN_READWRITE, error);
    bool usable =
        database &&
        vr_database_exec(database,
                         "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
                         "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL);"
                         "SELECT sum(length(value)) FROM entries",
                         error);
    return usable ? g_steal_pointer(&database) : NULL;
}

VrCache *vr_cache_open(const char *path, const char *token, GError **error)
{
    VrDatabase *database = open_database(path, NULL);
    if (!database) {
        g_autofree char *wal = g_strconcat(path, "-wal", NULL);
        unlink(wal);
        unlink(path);
        database = open_database(path, error);
    }
    if (!database) {
        g_prefix_error(error, "cannot open the cache %s: ", path);
        return NULL;
    }
    VrCache *cache = g_new(VrCache, 1);
    *cache = (VrCache){.database = database, .key = vr_key_derive(token, "cache")};
    return cache;
}

void vr_cache_close(VrCache *cache)
{
    if (cache)
        vr_database_close(cache->database);
    g_free(cache);
}

static bool load_row(sqlite3_stmt *row, void *data, GError **error)
{
    VrCache *cache = data;
    const char *key = (const char *)sqlite3_column_text(row, 0);
    return json_object_set_new(cache->loading, key, vr_column_json(row, 1, &cache->key, key, error)) == 0;
}

json_t *vr_cache_load(VrCache *cache)
{
    cache->loading = json_object();
    if (!vr_database_run(cache->database, "SELECT key, value FROM entries", NULL, load_row, cache, NULL)) {
        /* Written under another token. Left there, it could come back to life with that token. */
        json_object_clear(cache->loading);
        vr_database_exec(cache->database, "DELETE FROM entries", NULL);
    }
    return g_steal_pointer(&cache->loading);
}

static bool save_entry(VrCache *cache, const char *key, const json_t *value, GError **error)
{
    if (json_is_null(value))
        return vr_database_run(cache->database, "DELETE FROM entries WHERE key = ?",
                               g_variant_new("(s)", key), NULL, NULL, error);
    return vr_database_run(cache->database, "INSERT OR REPLACE INTO entries VALUES (?, ?)",
                           g_variant_new("(s@ay)", key, vr_blob_from_json(value, &cache->key, key)), NULL,
                           NULL, error);
}

void vr_cache_save(VrCache *cache, json_t *changes)
{
    g_autoptr(GError) error = NULL;
    bool good = vr_database_exec(cache->database, "BEGIN", &error);
    const char *key;
    json_t *value;
    json_object_foreach (changes, key, value)
        good = good && save_entry(cache, key, value, &error);
    if (good && vr_database_exec(cache->database, "COMMIT", &error))
        return;
    vr_log("cache", "cannot write: %s", error->message);
    vr_database_exec(cache->database, "ROLLBACK", NULL);
}

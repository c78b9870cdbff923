#include "varroa/store/files.h"

#include <fcntl.h>
#include <unistd.h>

#include "store_private.h"
#include "varroa/base/file.h"
#include "varroa/model/run.h"
#include "varroa/store/directory.h"

#define REMOVALS "FROM documents WHERE kind = 'removal'"

static const char *const directories[] = {"logs", "artifacts", "uploads"};
static const char *const endings[] = {"log", "bin", "tgz"};

bool vr_files_make_directories(const char *directory, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(directories); i++) {
        g_autofree char *path = g_build_filename(directory, directories[i], NULL);
        if (!vr_directory_make(path, error))
            return false;
    }
    return vr_directory_sync(directory, error);
}

/* Spread over directories by two of the id's random characters. */
static char *name_of(VrFileKind kind, const char *id)
{
    g_assert(vr_run_id_is_valid(id));
    return g_strdup_printf("%s/%.2s/%s.%s", directories[kind], id + 1, id, endings[kind]);
}

static char *path_of(const VrStore *store, VrFileKind kind, const char *id)
{
    g_autofree char *name = name_of(kind, id);
    return g_build_filename(store->directory, name, NULL);
}

void vr_store_write_file(VrStore *store, VrFileKind kind, const char *id, int64_t offset, GBytes *bytes)
{
    vr_store_queue_file(store, path_of(store, kind, id), offset, bytes);
}

GBytes *vr_store_read_file(VrStore *store, VrFileKind kind, const char *id, int64_t offset, size_t length,
                           GError **error)
{
    g_autofree char *path = path_of(store, kind, id);
    g_auto(VrFd) fd = open(path, O_RDONLY | O_CLOEXEC);
    GBytes *bytes = fd < 0 ? NULL : vr_file_read_at(fd, offset, length);
    if (!bytes)
        vr_fail_errno(error, "cannot read %s as far as the ledger says", path);
    return bytes;
}

/* Only a note is written, so that the file outlasts every record of it, and a crash does not strand it. */
void vr_store_remove_file(VrStore *store, VrFileKind kind, const char *id)
{
    g_autofree char *name = name_of(kind, id);
    vr_store_queue_sql(store, "INSERT OR IGNORE INTO documents VALUES ('removal', ?, 0, x'')",
                       g_variant_new("(s)", name));
}

static bool remove_row(sqlite3_stmt *row, void *directory, GError **error)
{
    const char *name = (const char *)sqlite3_column_text(row, 0);
    g_autofree char *path = g_build_filename(directory, name, NULL);
    if (vr_path_is_contained(name))
        unlink(path);
    return true;
}

void vr_store_reap_files(VrStore *store)
{
    int64_t due = 0;
    vr_database_int(store->writer, "SELECT 1 " REMOVALS " LIMIT 1", NULL, &due, NULL);
    g_auto(VrFd) lock = due ? vr_data_exclude_backups(store->directory, NULL) : -1;
    if (lock >= 0 &&
        vr_database_run(store->writer, "SELECT key " REMOVALS, NULL, remove_row, store->directory, NULL))
        vr_database_run(store->writer, "DELETE " REMOVALS, NULL, NULL, NULL, NULL);
}

typedef struct {
    VrFileVisitor visit;
    void *data;
} Walk;

static bool visit_row(sqlite3_stmt *row, void *data, GError **error)
{
    const Walk *walk = data;
    const char *id = (const char *)sqlite3_column_text(row, 1);
    if (!vr_run_id_is_valid(id))
        return vr_fail(error, VR_ERROR_FAILED, VR_DATABASE_FILE " is damaged: it has a run with a bad id");
    g_autofree char *name = name_of((VrFileKind)sqlite3_column_int(row, 0), id);
    return walk->visit(name, sqlite3_column_int64(row, 2), walk->data, error);
}

bool vr_files_foreach(VrDatabase *database, VrFileVisitor visit, void *data, GError **error)
{
    return vr_database_run(
        database,
        "SELECT ?, id, json_extract(CAST(body AS TEXT), '$.logBytes') FROM runs"
        " UNION ALL SELECT ?, id, (SELECT max(start + size) FROM artifacts WHERE run = id) FROM runs"
        " UNION ALL SELECT ?, key, json_extract(CAST(body AS TEXT), '$.received') FROM documents"
        " WHERE kind = 'upload'",
        g_variant_new("(xxx)", (gint64)VR_FILE_LOG, (gint64)VR_FILE_BUNDLE, (gint64)VR_FILE_UPLOAD),
        visit_row, &(Walk){visit, data}, error);
}

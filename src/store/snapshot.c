#include "snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/store/upkeep.h"

char *vr_snapshot_path(const char *path, int version)
{
    return g_strdup_printf("%s.format-%d", path, version);
}

/* Through SQLite, because after a crash the latest writes are only in the WAL. */
bool vr_snapshot_copy(VrDatabase *database, const char *draft, GError **error)
{
    g_autoptr(VrDatabase) copy = vr_database_open(draft, SQLITE_OPEN_READWRITE, error);
    if (!copy || !vr_database_exec(copy, "PRAGMA journal_mode = OFF", error))
        return false;
    sqlite3_backup *backup = sqlite3_backup_init(copy->handle, "main", database->handle, "main");
    int status = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(copy->handle);
    sqlite3_backup_finish(backup);
    return status == SQLITE_DONE || vr_fail(error, VR_ERROR_FAILED, "%s", sqlite3_errstr(status));
}

/* A commit status that was waiting to be posted may have been overtaken by a worse one. */
bool vr_snapshot_mark_restored(const char *path, int64_t copied_at, GError **error)
{
    g_autoptr(VrDatabase) database = vr_database_open(path, SQLITE_OPEN_READWRITE, error);
    g_autofree char *sql = g_strdup_printf("INSERT OR REPLACE INTO counters VALUES ('" VR_RESTORED_COUNTER
                                           "', 1), ('" VR_COPIED_AT_COUNTER "', %" G_GINT64_FORMAT
                                           "); DELETE FROM documents WHERE kind = 'CommitStatus';"
                                           "PRAGMA wal_checkpoint(TRUNCATE)",
                                           copied_at);
    return database && vr_database_exec(database, sql, error);
}

/* The Varroa that runs format 1 only interrupts the runs that had begun, and goes on counting. So its
 * snapshot says that every unfinished run had, and has its numbers moved ahead. */
static bool prepare_for_first_release(const char *path, GError **error)
{
    g_autoptr(VrDatabase) database = vr_database_open(path, SQLITE_OPEN_READWRITE, error);
    return database &&
           vr_database_exec(database,
                            "UPDATE counters SET value = value + 1000 WHERE name LIKE 'runs/%';"
                            "UPDATE runs SET body = CAST(json_insert(json_set(CAST(body AS TEXT), '$.state', "
                            "'RUNNING'), '$.requeues', 0) AS BLOB) WHERE result IS NULL",
                            error);
}

static void remove_draft(const char *draft)
{
    static const char *const suffixes[] = {"-wal", "-shm", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *path = g_strconcat(draft, suffixes[i], NULL);
        unlink(path);
    }
}

bool vr_snapshot_take(VrDatabase *database, const char *path, int version, GError **error)
{
    g_autofree char *snapshot = vr_snapshot_path(path, version);
    g_autofree char *draft = g_strconcat(path, ".copying", NULL);
    g_autofree char *directory = g_path_get_dirname(path);
    remove_draft(draft);
    /* Made here, since SQLite would let everyone read it. */
    g_auto(VrFd) fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return vr_fail_errno(error, "cannot create %s", draft);
    if (vr_snapshot_copy(database, draft, error) &&
        (version != 1 || prepare_for_first_release(draft, error)) &&
        vr_snapshot_mark_restored(draft, vr_wall_ms(), error) &&
        ((fsync(fd) == 0 && rename(draft, snapshot) == 0) ||
         vr_fail_errno(error, "cannot write %s", snapshot)))
        return vr_directory_sync(directory, error);
    remove_draft(draft);
    return false;
}

void vr_snapshots_prune(const char *path, int taken, int latest)
{
    int kept = 1;
    for (int version = latest - 1; version > 0; version--) {
        g_autofree char *snapshot = vr_snapshot_path(path, version);
        if (version != taken && access(snapshot, F_OK) == 0 && ++kept > VR_SNAPSHOTS_KEPT)
            unlink(snapshot);
    }
}

bool vr_snapshots_remove(const char *directory, GError **error)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, error);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        if (g_str_has_prefix(name, VR_DATABASE_FILE ".format-") && unlink(path) < 0)
            return vr_fail_errno(error, "cannot remove %s", path);
    }
    return listing != NULL;
}

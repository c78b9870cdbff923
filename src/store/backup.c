/* The database is copied first, at one moment. Files only grow after that, and none is removed meanwhile. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backup_format.h"
#include "keys.h"
#include "snapshot.h"
#include "store_private.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/store/directory.h"
#include "varroa/store/upkeep.h"

typedef struct {
    const char *directory;
    VrArchive *archive;
    GChecksum *digest;
} Backup;

static bool fail_to_write(const Backup *backup, GError **error)
{
    return vr_fail(error, VR_ERROR_FAILED, "cannot write the backup: %s",
                   g_strerror(archive_errno(backup->archive)));
}

static bool add_heading(const Backup *backup, const char *name, int64_t size, GError **error)
{
    g_autoptr(VrArchiveEntry) entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, time(NULL), 0);
    return archive_write_header(backup->archive, entry) == ARCHIVE_OK || fail_to_write(backup, error);
}

static bool add_bytes(const Backup *backup, const void *bytes, size_t length, GError **error)
{
    return archive_write_data(backup->archive, bytes, length) == (la_ssize_t)length ||
           fail_to_write(backup, error);
}

static bool add_content(const Backup *backup, const char *name, int fd, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return vr_fail_errno(error, "cannot read %s/%s", backup->directory, name);
    if (!add_heading(backup, name, status.st_size, error))
        return false;
    vr_archive_digest_heading(backup->digest, name, status.st_size);
    for (int64_t at = 0; at < status.st_size;) {
        guchar block[VR_ARCHIVE_BLOCK_BYTES];
        ssize_t count = pread(fd, block, (size_t)MIN(status.st_size - at, VR_ARCHIVE_BLOCK_BYTES), at);
        if (count < 0)
            return vr_fail_errno(error, "cannot read %s/%s", backup->directory, name);
        if (count == 0)
            return vr_fail(error, VR_ERROR_FAILED, "%s/%s was rewritten while it was read; try again",
                           backup->directory, name);
        if (!add_bytes(backup, block, (size_t)count, error))
            return false;
        g_checksum_update(backup->digest, block, count);
        at += count;
    }
    return true;
}

static bool add_if_present(const Backup *backup, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(backup->directory, name, NULL);
    g_auto(VrFd) fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 ? add_content(backup, name, fd, error)
                   : errno == ENOENT || vr_fail_errno(error, "cannot read %s", path);
}

static bool add_file(const char *name, int64_t least_size, void *backup, GError **error)
{
    return add_if_present(backup, name, error);
}

/* The rest of a cell's directory is caches, and the state of runs that a restore ends. */
static bool add_git_host_keys(const Backup *backup, GError **error)
{
    g_autoptr(GDir) listing = g_dir_open(backup->directory, 0, error);
    for (const char *entry; listing && (entry = g_dir_read_name(listing));) {
        g_autofree char *name = g_build_filename(entry, "known_hosts", NULL);
        if (g_str_has_prefix(entry, "cell-") && !add_if_present(backup, name, error))
            return false;
    }
    return listing != NULL;
}

static bool add_everything(Backup *backup, const char *copy_path, GError **error)
{
    static const char *const small_files[] = {VR_KEY_FILE, VR_NEXT_KEY_FILE, "admin.token", "admin.reset",
                                              "ca.crt",    "ca.key",         "server.key"};
    g_auto(VrFd) copy_fd = open(copy_path, O_RDONLY | O_CLOEXEC);
    if (!add_content(backup, VR_DATABASE_FILE, copy_fd, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(small_files); i++) {
        if (!add_if_present(backup, small_files[i], error))
            return false;
    }
    g_autoptr(VrDatabase) copy = vr_database_open_untouched(copy_path, error);
    if (!copy || !add_git_host_keys(backup, error) || !vr_files_foreach(copy, add_file, backup, error))
        return false;
    const char *digest = g_checksum_get_string(backup->digest);
    return add_heading(backup, VR_ARCHIVE_DIGEST, (int64_t)strlen(digest), error) &&
           add_bytes(backup, digest, strlen(digest), error) &&
           (archive_write_close(backup->archive) == ARCHIVE_OK || fail_to_write(backup, error));
}

static bool copy_database(const char *directory, const char *copy_path, GError **error)
{
    g_autoptr(VrDatabase) database = vr_database_open_reader(directory, error);
    if (database && vr_snapshot_copy(database, copy_path, error))
        return true;
    g_prefix_error(
        error, "cannot copy %s/" VR_DATABASE_FILE ", which needs as much room again beside it: ", directory);
    return false;
}

static bool write_archive(const char *directory, const char *copy_path, int fd, GError **error)
{
    g_autoptr(VrArchive) archive = archive_write_new();
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    Backup backup = {directory, archive, digest};
    archive_write_set_format_pax_restricted(archive);
    archive_write_add_filter_gzip(archive);
    archive_write_set_options(archive, "gzip:compression-level=1");
    archive_write_set_bytes_in_last_block(archive, 1);
    return (archive_write_open_fd(archive, fd) == ARCHIVE_OK || fail_to_write(&backup, error)) &&
           add_everything(&backup, copy_path, error);
}

static bool write_to(const char *directory, int fd, GError **error)
{
    /* One fixed place, so that what a killed backup left is cleared by the next. */
    g_autofree char *scratch = g_build_filename(directory, VR_BACKUP_SCRATCH, NULL);
    g_autofree char *copy_path = g_build_filename(scratch, VR_DATABASE_FILE, NULL);
    g_auto(VrFd) hold = vr_data_hold(directory, error);
    if (hold < 0 || !vr_database_check(directory, NULL, error) || !vr_directory_make(scratch, error))
        return false;
    g_auto(VrFd) turn = vr_data_claim(scratch, NULL);
    if (turn < 0)
        return vr_fail(error, VR_ERROR_CONFLICT, "another backup of %s is being made; wait for it to end",
                       directory);
    bool written = vr_file_write(copy_path, "", 0, 0600, error) &&
                   copy_database(directory, copy_path, error) &&
                   write_archive(directory, copy_path, fd, error);
    vr_directory_remove(scratch);
    return written;
}

bool vr_data_back_up(const char *directory, const char *archive, GError **error)
{
    if (!vr_data_check_present(directory, error))
        return false;
    if (vr_str_equal(archive, "-"))
        return write_to(directory, STDOUT_FILENO, error);
    if (access(archive, F_OK) == 0)
        return vr_fail(error, VR_ERROR_EXISTS, "%s exists; name a new file, or - for standard output",
                       archive);

    g_autofree char *parent = g_path_get_dirname(archive);
    g_autofree char *draft = g_strconcat(archive, ".partial-XXXXXX", NULL);
    g_auto(VrFd) fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return vr_fail_errno(error, "cannot create %s", archive);
    if (write_to(directory, fd, error) &&
        ((fsync(fd) == 0 && rename(draft, archive) == 0) || vr_fail_errno(error, "cannot write %s", archive)))
        return vr_directory_sync(parent, error);
    unlink(draft);
    return false;
}

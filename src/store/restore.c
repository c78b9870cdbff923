/* Everything is unpacked and checked in a directory inside the new one, which may be a mount point. While
 * that exists, no server starts. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "backup_format.h"
#include "snapshot.h"
#include "store_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/store/directory.h"
#include "varroa/store/upkeep.h"

static bool refuse(const char *why, GError **error)
{
    g_autofree char *shown = vr_text_printable(why ?: "it ends early", -1, 200);
    return vr_fail(error, VR_ERROR_INVALID,
                   "that is not a whole archive from \"varroa backup\" (%s); use another copy", shown);
}

/* A good archive on a bad disk is not to be thrown away. */
static bool fail_to_read(VrArchive *archive, GError **error)
{
    int code = archive_errno(archive);
    return code > 0 && code != EILSEQ && code != EINVAL
               ? vr_fail(error, VR_ERROR_FAILED, "cannot read the archive: %s", g_strerror(code))
               : refuse(archive_error_string(archive), error);
}

static bool is_restorable(const char *name)
{
    return name && vr_path_is_contained(name) &&
           g_regex_match_simple(
               "^(varroa\\.db|storage\\.key\\.next|(storage|ca|server)\\.key|ca\\.crt|admin\\.(token|reset)|"
               "(logs|artifacts|uploads|cell-[^/]+)/.+)$",
               name, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

static bool unpack_file(VrArchive *archive, VrArchiveEntry *entry, const char *staging, GChecksum *digest,
                        GError **error)
{
    const char *name = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || !is_restorable(name))
        return refuse("it holds something that no backup does", error);
    g_autofree char *path = g_build_filename(staging, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    if (!vr_directory_make(parent, error))
        return false;
    g_auto(VrFd) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return vr_fail_errno(error, "cannot create %s", path);
    vr_archive_digest_heading(digest, name, archive_entry_size(entry));
    guchar block[VR_ARCHIVE_BLOCK_BYTES];
    la_ssize_t count;
    while ((count = archive_read_data(archive, block, sizeof block)) > 0) {
        if (!vr_write_all(fd, block, (size_t)count))
            return vr_fail_errno(error, "cannot write %s", path);
        g_checksum_update(digest, block, count);
    }
    return count == 0 || fail_to_read(archive, error);
}

static bool unpack(int fd, const char *staging, int64_t *copied_at, GError **error)
{
    g_autoptr(VrArchive) archive = archive_read_new();
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    archive_read_support_filter_gzip(archive);
    archive_read_support_format_tar(archive);
    if (archive_read_open_fd(archive, fd, VR_ARCHIVE_BLOCK_BYTES) != ARCHIVE_OK)
        return fail_to_read(archive, error);
    VrArchiveEntry *entry;
    while (archive_read_next_header(archive, &entry) == ARCHIVE_OK) {
        if (vr_str_equal(archive_entry_pathname(entry), VR_ARCHIVE_DIGEST)) {
            char stated[80] = "";
            archive_read_data(archive, stated, sizeof stated - 1);
            return vr_str_equal(stated, g_checksum_get_string(digest)) ||
                   refuse("its digest is wrong", error);
        }
        if (vr_str_equal(archive_entry_pathname(entry), VR_DATABASE_FILE))
            *copied_at = CLAMP(archive_entry_mtime(entry), 0, vr_wall_ms() / VR_SECOND) * VR_SECOND;
        if (!unpack_file(archive, entry, staging, digest, error))
            return false;
    }
    return fail_to_read(archive, error);
}

static bool drop_admin_token(const char *staging, GError **error)
{
    for (const char *const *name = (const char *[]){"admin.token", "admin.reset", NULL}; *name; name++) {
        g_autofree char *path = g_build_filename(staging, *name, NULL);
        if (unlink(path) < 0 && errno != ENOENT)
            return vr_fail_errno(error, "cannot remove %s", path);
    }
    return true;
}

static bool mark_restored(const char *staging, int64_t copied_at, GError **error)
{
    g_autofree char *path = g_build_filename(staging, VR_DATABASE_FILE, NULL);
    return vr_files_make_directories(staging, error) && vr_data_verify_database(staging, error) &&
           vr_snapshot_mark_restored(path, copied_at, error) && drop_admin_token(staging, error);
}

/* Without what an empty file system has, or the staging directory. */
static GStrv list(const char *directory, GError **error)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autoptr(GDir) listing = g_dir_open(directory, 0, error);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (!vr_str_equal(name, "lost+found") && !vr_str_equal(name, VR_RESTORE_STAGING))
            g_strv_builder_add(names, name);
    }
    return listing ? g_strv_builder_end(names) : NULL;
}

static bool move_up(const char *staging, const char *directory, int directory_fd, GError **error)
{
    g_auto(GStrv) names = list(staging, error);
    for (char **name = names; name && *name; name++) {
        g_autofree char *from = g_build_filename(staging, *name, NULL);
        if (renameat(AT_FDCWD, from, directory_fd, *name) < 0)
            return vr_fail_errno(error, "cannot move %s", from);
    }
    return names &&
           ((syncfs(directory_fd) == 0 && rmdir(staging) == 0) ||
            vr_fail_errno(error, "cannot write %s", directory)) &&
           vr_directory_sync(directory, error);
}

/* The staging directory goes last, so that no server takes what is left for a whole. */
static void undo(const char *staging, const char *directory)
{
    if (!vr_directory_make(staging, NULL) || !vr_directory_sync(directory, NULL))
        return;
    g_auto(GStrv) moved = list(directory, NULL);
    for (char **name = moved; name && *name; name++) {
        g_autofree char *path = g_build_filename(directory, *name, NULL);
        vr_directory_remove(path);
    }
    g_auto(GStrv) left = list(directory, NULL);
    if (left && !*left && vr_directory_sync(directory, NULL))
        vr_directory_remove(staging);
}

bool vr_data_restore(const char *directory, const char *archive, GError **error)
{
    g_auto(VrFd) fd = vr_str_equal(archive, "-") ? dup(STDIN_FILENO) : open(archive, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return vr_fail_errno(error, "cannot read %s", archive);
    /* Root's files there would be unreadable to the server. A volume's top may be root's, though. */
    if (geteuid() == 0 && !vr_data_check_owner(directory, error))
        return false;
    g_auto(VrFd) claim = vr_data_create(directory, error) ? vr_data_claim(directory, error) : -1;
    g_auto(GStrv) present = claim >= 0 ? list(directory, error) : NULL;
    if (!present)
        return false;
    g_autofree char *staging = g_build_filename(directory, VR_RESTORE_STAGING, NULL);
    if (*present)
        return vr_fail(error, VR_ERROR_EXISTS,
                       "%s is not empty; move what it holds aside, or choose another --data-dir", directory);

    int64_t copied_at = 0;
    vr_directory_remove(staging);
    if (vr_directory_make(staging, error) && vr_directory_sync(directory, error) &&
        unpack(fd, staging, &copied_at, error) && mark_restored(staging, copied_at, error) &&
        move_up(staging, directory, claim, error))
        return true;
    undo(staging, directory);
    return false;
}

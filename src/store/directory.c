#include "varroa/store/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "database.h"
#include "varroa/base/file.h"

/* An ancestor that cannot be read or synced was not made by us. */
bool vr_data_create(const char *directory, GError **error)
{
    g_autofree char *database = g_build_filename(directory, VR_DATABASE_FILE, NULL);
    if (g_file_test(database, G_FILE_TEST_EXISTS))
        return true;
    if (!vr_directory_make(directory, error))
        return false;
    g_autofree char *path = g_canonicalize_filename(directory, NULL);
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        g_auto(VrFd) fd = open(*path ? path : "/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0 && fsync(fd) < 0 && errno != EINVAL && errno != EROFS)
            return vr_fail_errno(error, "cannot sync the directory %s/", path);
    }
    return true;
}

static int lock(const char *path, int how, GError **error)
{
    g_auto(VrFd) fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, how) == 0)
        return g_steal_fd(&fd);
    if (errno != EWOULDBLOCK)
        vr_fail_errno(error, "cannot open %s", path);
    return -1;
}

int vr_data_claim(const char *directory, GError **error)
{
    int fd = lock(directory, LOCK_EX | LOCK_NB, error);
    if (fd < 0 && error && !*error)
        vr_fail(error, VR_ERROR_CONFLICT, "another Varroa is using %s; stop it, or choose another --data-dir",
                directory);
    return fd;
}

int vr_data_hold(const char *directory, GError **error)
{
    g_autofree char *logs = g_build_filename(directory, "logs", NULL);
    return lock(logs, LOCK_SH, error);
}

int vr_data_exclude_backups(const char *directory, GError **error)
{
    g_autofree char *logs = g_build_filename(directory, "logs", NULL);
    int fd = lock(logs, LOCK_EX | LOCK_NB, error);
    if (fd < 0 && error && !*error)
        vr_fail(error, VR_ERROR_CONFLICT, "a backup of %s is being made; wait for it to end", directory);
    return fd;
}

bool vr_data_check_present(const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, VR_DATABASE_FILE, NULL);
    return access(path, R_OK) == 0 ||
           vr_fail_errno(error, "run this as the server's user, with its --data-dir; cannot open %s", path);
}

bool vr_data_check_owner(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) < 0 || status.st_uid == geteuid())
        return true;
    const struct passwd *owner = getpwuid(status.st_uid);
    return vr_fail(error, VR_ERROR_FORBIDDEN, "run this as %s (uid %u), who owns %s",
                   owner ? owner->pw_name : "the server's user", status.st_uid, path);
}

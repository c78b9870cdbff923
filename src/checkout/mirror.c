/* A mirror is only a cache of objects. Under its lock, its refs are made the remote's, as this run's login
 * sees them, and only what they reach is copied out. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "checkout_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define LOCK_SUFFIX ".lock" /* its time of change is the mirror's last use */
#define RETRY_MICROSECONDS 20000
#define FETCH "fetch", "--progress", "--no-tags", "--no-write-fetch-head", "--update-shallow"

/* A descriptor, or -1 with errno EWOULDBLOCK if it is worth trying again. */
static int try_lock(const char *mirror)
{
    g_autofree char *path = g_strconcat(mirror, LOCK_SUFFIX, NULL);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct stat status = {0};
    int fault = fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 ? errno : 0;
    if (fault == 0 && status.st_nlink > 0)
        return fd;
    vr_fd_close(fd);
    errno = fault ?: EWOULDBLOCK; /* it was pruned between the open and the lock */
    return -1;
}

static int wait_for_lock(const VrCheckoutJob *job, const char *mirror, GError **error)
{
    for (; vr_checkout_job_check(job, error); g_usleep(RETRY_MICROSECONDS)) {
        int lock = try_lock(mirror);
        if (lock >= 0)
            return lock;
        if (errno != EWOULDBLOCK) {
            vr_fail_errno(error, "cannot lock the mirror");
            break;
        }
    }
    return -1;
}

/* The half-received packs of a git that was killed. */
static void sweep(const char *mirror)
{
    g_autofree char *packs = g_build_filename(mirror, "objects", "pack", NULL);
    g_autoptr(GDir) listing = g_dir_open(packs, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(packs, name, NULL);
        if (strstr(name, "tmp") || g_str_has_suffix(name, ".temp") || g_str_has_suffix(name, ".keep"))
            unlink(path);
    }
}

static bool update(VrCheckoutJob *job, const VrRemote *remote, const char *extra_ref, const char *mirror,
                   int lock, GError **error)
{
    g_autofree char *extra = extra_ref ? g_strconcat("+", extra_ref, ":" VR_EXTRA_REF, NULL) : NULL;
    sweep(mirror);
    return (access(mirror, F_OK) == 0 || vr_git_init(job, mirror, true, remote, error)) &&
           vr_git(job,
                  &(VrGit){VR_WORDS(FETCH, "--prune", remote->git_url, "+refs/heads/*:refs/heads/*",
                                    "+refs/tags/*:refs/tags/*", extra),
                           .git_dir = mirror, .remote = remote, .growing = mirror, .lock = lock},
                  error);
}

static bool copy_out(VrCheckoutJob *job, const VrRemote *remote, bool with_extra, const char *mirror,
                     const char *work_tree, GError **error)
{
    g_autofree char *git_dir = g_build_filename(work_tree, ".git", NULL);
    vr_directory_remove(git_dir);
    return vr_git_init(job, work_tree, false, remote, error) &&
           vr_git(job,
                  &(VrGit){VR_WORDS(FETCH, mirror, "+refs/heads/*:refs/remotes/origin/*",
                                    "+refs/tags/*:refs/tags/*",
                                    with_extra ? VR_EXTRA_REF ":" VR_EXTRA_REF : NULL),
                           .git_dir = git_dir, .growing = job->workspace},
                  error);
}

bool vr_mirror_clone(VrCheckoutJob *job, const VrRemote *remote, const char *extra_ref, const char *work_tree,
                     GError **error)
{
    /* By the URL after redirects, so that no server can claim objects that came from another. */
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, remote->shown, -1);
    g_autofree char *mirrors = g_build_filename(job->team, VR_MIRRORS, NULL);
    g_autofree char *mirror = g_build_filename(mirrors, name, NULL);
    g_auto(VrFd) lock = vr_directory_make(mirrors, error) ? wait_for_lock(job, mirror, error) : -1;
    if (lock < 0)
        return false;
    futimens(lock, NULL);

    for (bool fresh = access(mirror, F_OK) != 0;; fresh = true) {
        g_autoptr(GError) failure = NULL;
        if (update(job, remote, extra_ref, mirror, lock, &failure) &&
            copy_out(job, remote, extra_ref != NULL, mirror, work_tree, &failure))
            break;
        /* A failure with no known cause may be a lock file or damage that a killed git left. */
        bool suspect = failure->code == VR_ERROR_INVALID;
        if (suspect || failure->code == VR_ERROR_TOO_LARGE)
            vr_directory_remove(mirror);
        sweep(mirror);
        if (fresh || !suspect) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        vr_checkout_job_note(job, "The mirror of %s could not be updated, so it is fetched afresh",
                             remote->shown);
    }
    if (!vr_git(job, &(VrGit){VR_WORDS("gc", "--auto", "--quiet"), .git_dir = mirror, .lock = lock}, NULL))
        sweep(mirror);
    return true;
}

void vr_checkout_prune(const char *team_directory, int64_t idle_ms)
{
    g_autofree char *mirrors = g_build_filename(team_directory, VR_MIRRORS, NULL);
    g_autoptr(GDir) listing = g_dir_open(mirrors, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (!g_str_has_suffix(name, LOCK_SUFFIX))
            continue;
        g_autofree char *path = g_build_filename(mirrors, name, NULL);
        g_autofree char *mirror = g_strndup(path, strlen(path) - strlen(LOCK_SUFFIX));
        g_auto(VrFd) lock = try_lock(mirror);
        struct stat status;
        if (lock >= 0 && fstat(lock, &status) == 0 && vr_wall_ms() - status.st_mtime * VR_SECOND >= idle_ms) {
            vr_directory_remove(mirror);
            unlink(path);
        }
    }
}

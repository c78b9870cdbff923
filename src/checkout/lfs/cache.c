/* A cache is a directory of objects, named by their ids. It lies among the mirrors and has a lock file like
 * theirs, so that it is measured and pruned with them. Its users share that lock, and the one who downloads
 * also locks the directory. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lfs_private.h"
#include "varroa/base/crypto.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/quantity.h"

#define MAX_BYTES (INT64_C(8) << 30)
#define RETRY_MICROSECONDS 20000

struct VrLfsCache {
    char *directory;
    int lock;
};

void vr_lfs_cache_free(VrLfsCache *cache)
{
    if (!cache)
        return;
    vr_fd_close(cache->lock);
    g_free(cache->directory);
    g_free(cache);
}

char *vr_lfs_cache_path(const VrLfsCache *cache, const VrLfsPointer *pointer)
{
    return g_build_filename(cache->directory, pointer->oid, NULL);
}

/* Knowing an object's id is no right to it. A run may have only what came from the server that it would ask,
 * with no more of a login than it would show. */
static VrLfsCache *cache_new(const VrCheckoutJob *job, const VrLfsRequest *request, const VrLfsConfig *config)
{
    g_autofree char *source = g_strjoin("\n", request->remote->shown, config->url ?: "",
                                        config->url && request->is_untrusted ? "fork" : "", NULL);
    g_autofree char *name = vr_sha256_hex(source);
    VrLfsCache *cache = g_new(VrLfsCache, 1);
    *cache = (VrLfsCache){g_strdup_printf("%s/" VR_MIRRORS "/%s.lfs", job->team, name), -1};
    return cache;
}

/* A descriptor, or -1. */
static int wait_for_lock(const VrCheckoutJob *job, const char *path, int flags, int kind, GError **error)
{
    for (; vr_checkout_job_check(job, error); g_usleep(RETRY_MICROSECONDS)) {
        g_auto(VrFd) fd = open(path, flags | O_CLOEXEC, 0600);
        struct stat status;
        bool locked = fd >= 0 && flock(fd, kind | LOCK_NB) == 0 && fstat(fd, &status) == 0;
        if (locked && status.st_nlink > 0) /* or else it was pruned between the open and the lock */
            return g_steal_fd(&fd);
        if (!locked && errno != EWOULDBLOCK) {
            vr_fail_errno(error, "cannot lock the cache of Git LFS objects");
            break;
        }
    }
    return -1;
}

static bool hold(const VrCheckoutJob *job, VrLfsCache *cache, GError **error)
{
    g_autofree char *mirrors = g_path_get_dirname(cache->directory);
    g_autofree char *path = g_strconcat(cache->directory, ".lock", NULL);
    if (!vr_directory_make(mirrors, error))
        return false;
    cache->lock = wait_for_lock(job, path, O_RDWR | O_CREAT, LOCK_SH, error);
    if (cache->lock < 0)
        return false;
    futimens(cache->lock, NULL);
    return vr_directory_make(cache->directory, error);
}

static bool check_file(const VrLfsFile *file, const VrLfsFile *twin, int64_t room, GError **error)
{
    if (file->pointer.has_extension)
        return vr_fail(error, VR_ERROR_INVALID,
                       "it needs an LFS extension, which is a program that the cell does not run; turn LFS "
                       "off for this checkout, and run git lfs pull in the build");
    if (twin && twin->pointer.size != file->pointer.size)
        return vr_fail(error, VR_ERROR_INVALID,
                       "another pointer gives its object a different size; commit the real files again");
    return twin || file->pointer.size <= room ||
           vr_fail(error, VR_ERROR_TOO_LARGE,
                   "with it, the repository's LFS files are larger than the limit of %d GiB; leave some out "
                   "with a sparse checkout",
                   (int)(MAX_BYTES >> 30));
}

/* One VrLfsFile for each object. */
static GPtrArray *list_wanted(const VrLfsRequest *request, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    int64_t room = MAX_BYTES;
    for (size_t i = 0; i < request->count; i++) {
        VrLfsFile *file = &request->files[i];
        const VrLfsFile *twin = g_hash_table_lookup(seen, file->pointer.oid);
        if (file->is_left_out)
            continue;
        if (!check_file(file, twin, room, error)) {
            vr_lfs_blame(file, error);
            return NULL;
        }
        if (twin)
            continue;
        room -= file->pointer.size;
        g_hash_table_insert(seen, file->pointer.oid, file);
        g_ptr_array_add(wanted, file);
    }
    return g_steal_pointer(&wanted);
}

static GPtrArray *list_missing(const VrLfsCache *cache, const GPtrArray *wanted, int64_t *bytes)
{
    GPtrArray *missing = g_ptr_array_new();
    *bytes = 0;
    for (guint i = 0; i < wanted->len; i++) {
        VrLfsFile *file = wanted->pdata[i];
        g_autofree char *path = vr_lfs_cache_path(cache, &file->pointer);
        struct stat status;
        if (stat(path, &status) == 0 && status.st_size == file->pointer.size)
            continue;
        g_ptr_array_add(missing, file);
        *bytes += file->pointer.size;
    }
    return missing;
}

static bool fill(VrCheckoutJob *job, const VrLfsRequest *request, const VrLfsConfig *config,
                 VrLfsCache *cache, const GPtrArray *wanted, int64_t lacking_bytes, GError **error)
{
    /* Without the lock, so that a cache that is full of old versions can be pruned to make the room. */
    vr_fd_close(g_steal_fd(&cache->lock));
    if (!vr_share_claim(job, lacking_bytes, error) || !hold(job, cache, error))
        return false;
    g_auto(VrFd) turn = wait_for_lock(job, cache->directory, O_RDONLY | O_DIRECTORY, LOCK_EX, error);
    if (turn < 0)
        return false;
    int64_t bytes;
    g_autoptr(GPtrArray) missing = list_missing(cache, wanted, &bytes);
    if (missing->len == 0)
        return true;
    if (bytes > lacking_bytes && !vr_share_claim(job, bytes, error))
        return false;

    g_autofree char *size = vr_size_text(bytes);
    vr_checkout_job_note(job, "Fetching %u Git LFS object%s (%s)", missing->len, missing->len == 1 ? "" : "s",
                         size);
    g_autofree char *partial = g_build_filename(cache->directory, VR_LFS_PARTIAL, NULL);
    vr_directory_remove(partial);
    bool fetched = vr_directory_make(partial, error) &&
                   vr_lfs_download(job, request, config, missing, cache->directory, error);
    vr_directory_remove(partial);
    return fetched;
}

VrLfsCache *vr_lfs_fetch(VrCheckoutJob *job, const VrLfsRequest *request, GError **error)
{
    g_auto(VrLfsConfig) config = {0};
    if (!vr_lfs_config_read(job, request, &config, error))
        return NULL;
    size_t left_out = vr_lfs_config_select(&config, request);
    if (left_out > 0)
        vr_checkout_job_note(job, "Left %zu Git LFS file%s, as .lfsconfig's %s says", left_out,
                             left_out == 1 ? " as a pointer" : "s as pointers",
                             config.exclude ? "fetchexclude" : "fetchinclude");
    g_autoptr(GPtrArray) wanted = list_wanted(request, error);
    g_autoptr(VrLfsCache) cache = cache_new(job, request, &config);
    if (!wanted || !hold(job, cache, error))
        return NULL;
    int64_t bytes;
    g_autoptr(GPtrArray) missing = list_missing(cache, wanted, &bytes);
    if (missing->len > 0 &&
        (!fill(job, request, &config, cache, wanted, bytes, error) || !vr_share_claim(job, 0, error)))
        return NULL;
    return g_steal_pointer(&cache);
}

#include "cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/disk.h"
#include "varroa/base/file.h"
#include "varroa/model/quantity.h"
#include "varroa/model/run.h"

#define DIRECTORY "uploads"
#define LOCK_POLL_MS 10
#define LEAST_CLAIM_BYTES (64 << 10)

/* Layers are not synced, so a power cut could leave holes in one. Instead, none outlives its boot. */
static const char *boot_id(void)
{
    static char *id;
    if (g_once_init_enter(&id))
        g_once_init_leave(&id,
                          vr_file_read_line("/proc/sys/kernel/random/boot_id", NULL) ?: vr_random_hex(16));
    return id;
}

static bool write_failed(const VrCachedLayer *layer, GError **error)
{
    return vr_fail_errno(error, "cannot write %s", layer->path);
}

/* Whether @fd is still the file that @path names. */
static bool has_name(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

static bool try_lock(int fd, const char *path, int kind)
{
    return flock(fd, kind | LOCK_NB) == 0 && has_name(fd, path);
}

int64_t vr_upload_prune_files(const char *directory, int64_t idle_ms)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    int64_t kept = 0;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        struct stat status;
        if (stat(path, &status) < 0)
            continue;
        bool is_idle = idle_ms == 0 || vr_wall_ms() - status.st_mtime * VR_SECOND >= idle_ms;
        g_auto(VrFd) fd = is_idle ? open(path, O_RDWR | O_CLOEXEC) : -1;
        if (fd < 0 || !try_lock(fd, path, LOCK_EX) || unlink(path) < 0)
            kept += status.st_size;
    }
    return kept;
}

void vr_upload_prune(const char *team_directory, int64_t idle_ms)
{
    g_autofree char *directory = g_build_filename(team_directory, DIRECTORY, NULL);
    vr_upload_prune_files(directory, idle_ms);
}

static bool load_index(VrCachedLayer *layer)
{
    g_autoptr(GBytes) stored = vr_upload_trailer_read(layer->fd, boot_id());
    if (!stored)
        return false;
    gsize length;
    const guint8 *bytes = g_bytes_get_data(stored, &length);
    layer->index = vr_upload_index_decode(&bytes, bytes + length);
    futimens(layer->fd, NULL); /* marks its last use */
    return layer->index != NULL;
}

/* False with no error if another has the file now. */
static bool try_open(VrCachedLayer *layer, GError **error)
{
    g_auto(VrFd) fd = open(layer->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || (flock(fd, LOCK_SH | LOCK_NB) < 0 && errno != EWOULDBLOCK))
        return write_failed(layer, error);
    if (!try_lock(fd, layer->path, LOCK_SH))
        return false;
    layer->fd = fd;
    if (load_index(layer) || (try_lock(fd, layer->path, LOCK_EX) && lseek(fd, 0, SEEK_SET) == 0)) {
        layer->fd = g_steal_fd(&fd);
        return true;
    }
    /* Those who still use a file that was damaged under them must not hold up the rest. */
    if (lseek(fd, 0, SEEK_END) > 0 && try_lock(fd, layer->path, LOCK_SH) && !load_index(layer))
        unlink(layer->path);
    g_clear_pointer(&layer->index, vr_upload_index_free);
    layer->fd = -1;
    return false;
}

VrCachedLayer *vr_cached_layer_open(const char *team_directory, const char *id, const atomic_bool *cancelled,
                                    GError **error)
{
    if (!vr_run_id_is_valid(id)) {
        vr_upload_refuse(id, "is not an upload's id", error);
        return NULL;
    }
    VrCachedLayer *layer = g_new0(VrCachedLayer, 1);
    layer->directory = g_build_filename(team_directory, DIRECTORY, NULL);
    layer->path = g_build_filename(layer->directory, id, NULL);
    layer->unwritten = g_byte_array_new();
    layer->fd = -1;
    GError *fault = NULL;
    while (!fault && vr_check_not_cancelled(cancelled, &fault) &&
           vr_directory_make(layer->directory, &fault)) {
        if (try_open(layer, &fault))
            return layer;
        g_usleep((gulong)vr_backoff_ms(0, LOCK_POLL_MS, LOCK_POLL_MS) * 1000);
    }
    g_propagate_error(error, fault);
    vr_cached_layer_free(layer);
    return NULL;
}

void vr_cached_layer_discard(const VrCachedLayer *layer)
{
    if (has_name(layer->fd, layer->path))
        unlink(layer->path);
}

void vr_cached_layer_free(void *data)
{
    g_autofree VrCachedLayer *layer = data;
    if (!layer)
        return;
    if (!layer->index)
        vr_cached_layer_discard(layer);
    vr_fd_close(layer->fd);
    vr_upload_index_free(layer->index);
    g_byte_array_unref(layer->unwritten);
    g_free(layer->directory);
    g_free(layer->path);
}

static bool refuse(int64_t needed, VrDisk disk, GError **error)
{
    bool is_too_large = needed > vr_disk_largest_share(disk);
    g_autofree char *wanted = vr_size_text(needed);
    g_autofree char *most = vr_size_text(is_too_large ? vr_disk_largest_share(disk) : vr_disk_share(disk));
    return vr_fail(error, is_too_large ? VR_ERROR_TOO_LARGE : VR_ERROR_FAILED,
                   "the working trees of one team's unfinished runs may take %s of the cell's disk, and this "
                   "team's need at least %s; send less, start fewer runs at once, or have the disk freed or "
                   "enlarged",
                   most, wanted);
}

/* The file is given its coming size first, so that those being filled beside it count it. */
bool vr_cached_layer_reserve(VrCachedLayer *layer, int64_t bytes, GError **error)
{
    static const int64_t idle_ms[] = {VR_DAY, VR_HOUR, VR_MINUTE, 0};
    int64_t wanted = layer->size + bytes, needed = 0;
    if (wanted <= layer->claimed)
        return true;
    layer->claimed = wanted + MAX(layer->size / 16, LEAST_CLAIM_BYTES);
    if (ftruncate(layer->fd, layer->claimed) < 0)
        return write_failed(layer, error);
    for (size_t i = 0; i < G_N_ELEMENTS(idle_ms); i++) {
        needed = vr_upload_prune_files(layer->directory, idle_ms[i]);
        if (needed <= vr_disk_share(vr_disk_of(layer->directory)))
            return true;
    }
    return refuse(needed, vr_disk_of(layer->directory), error);
}

static bool flush(VrCachedLayer *layer, GError **error)
{
    if (!vr_write_all(layer->fd, layer->unwritten->data, layer->unwritten->len))
        return write_failed(layer, error);
    g_byte_array_set_size(layer->unwritten, 0);
    return true;
}

bool vr_cached_layer_append(VrCachedLayer *layer, const void *bytes, size_t length, GError **error)
{
    g_byte_array_append(layer->unwritten, bytes, (guint)length);
    layer->size += (int64_t)length;
    return layer->unwritten->len < VR_UPLOAD_BLOCK_BYTES || flush(layer, error);
}

bool vr_cached_layer_finish(VrCachedLayer *layer, VrUploadIndex *taken, GError **error)
{
    g_autoptr(VrUploadIndex) index = taken;
    g_autoptr(GByteArray) encoded = g_byte_array_new();
    vr_upload_index_encode(index, encoded);
    if (!vr_cached_layer_reserve(layer, encoded->len, error) || !flush(layer, error))
        return false;
    if (ftruncate(layer->fd, layer->size) < 0 || !vr_upload_trailer_write(layer->fd, boot_id(), encoded) ||
        flock(layer->fd, LOCK_SH) < 0)
        return write_failed(layer, error);
    layer->index = g_steal_pointer(&index);
    return true;
}

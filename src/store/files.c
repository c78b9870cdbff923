#include "varroa/store/files.h"

#include <fcntl.h>

#include "store_private.h"
#include "varroa/base/file.h"
#include "varroa/model/run.h"

static const char *const directories[] = {"logs", "artifacts", "uploads"}, *const endings[] = {"log", "bin",
                                                                                               "tgz"};

bool vr_store_make_directories(const VrStore *store, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(directories); i++) {
        g_autofree char *path = g_build_filename(store->directory, directories[i], NULL);
        if (!vr_directory_make(path, error))
            return false;
    }
    return vr_directory_sync(store->directory, error);
}

/* Spread over directories by two of the id's random characters. */
static char *path_of(const VrStore *store, VrFileKind kind, const char *id)
{
    g_assert(vr_run_id_is_valid(id));
    return g_strdup_printf("%s/%s/%.2s/%s.%s", store->directory, directories[kind], id + 1, id,
                           endings[kind]);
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

void vr_store_remove_file(VrStore *store, VrFileKind kind, const char *id)
{
    vr_store_queue_file(store, path_of(store, kind, id), 0, NULL);
}

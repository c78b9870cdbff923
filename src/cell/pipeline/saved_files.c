#include <fcntl.h>
#include <unistd.h>

#include "module.h"
#include "saved_files.h"
#include "varroa/base/crypto.h"
#include "varroa/base/file.h"

static char *saved_files_of(const VrCell *cell, const char *id)
{
    return g_build_filename(cell->directory, "runs", id, NULL);
}

char *vr_cell_pipeline_saved_path(const VrPipeline *pipeline, const char *name)
{
    g_autofree char *directory = saved_files_of(pipeline->cell, pipeline->id);
    return g_build_filename(directory, name, NULL);
}

static char *saved_file(const VrPipeline *pipeline, const char *name)
{
    g_autofree char *directory = saved_files_of(pipeline->cell, pipeline->id);
    g_autofree char *digest = vr_sha256_hex(name);
    vr_directory_make(directory, NULL);
    return g_build_filename(directory, digest, NULL);
}

void vr_cell_pipeline_keep(const VrPipeline *pipeline, const char *name, int file)
{
    g_autofree char *path = saved_file(pipeline, name);
    vr_file_keep(file, path);
}

int vr_cell_pipeline_reopen(const VrPipeline *pipeline, const char *name, int64_t size)
{
    g_autofree char *path = saved_file(pipeline, name);
    g_auto(VrFd) file = open(path, O_RDONLY | O_CLOEXEC);
    return file >= 0 && lseek(file, 0, SEEK_END) == size ? g_steal_fd(&file) : -1;
}

static void remove_saved_files(void *directory)
{
    vr_directory_remove(directory);
}

void vr_cell_pipelines_remove_saved_files(VrCell *cell)
{
    g_autofree char *all = saved_files_of(cell, NULL);
    g_autoptr(GDir) listing = g_dir_open(all, 0, NULL);
    for (const char *id; listing && (id = g_dir_read_name(listing));) {
        if (!g_hash_table_contains(cell->pipelines->by_id, id))
            vr_loop_offload(cell->loop, remove_saved_files, g_free, saved_files_of(cell, id));
    }
}

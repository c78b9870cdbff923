#include <string.h>

#include "checkout_private.h"
#include "part.h"
#include "varroa/base/file.h"

#define SHA1_BYTES 20

static void stored_file_free(void *data)
{
    g_autofree VrStoredFile *file = data;
    g_free(file->name);
    g_free(file->path);
}

VrGitDirectory *vr_git_directory_new(const char *commit)
{
    VrGitDirectory *git = g_new(VrGitDirectory, 1);
    *git = (VrGitDirectory){g_strdup(commit), g_ptr_array_new_with_free_func(stored_file_free),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return git;
}

void vr_git_directory_store(VrGitDirectory *git, const char *name, const char *path, int64_t size)
{
    const VrStoredFile file = {g_strdup(name), g_strdup(path), size};
    g_ptr_array_add(git->stored, g_memdup2(&file, sizeof file));
}

static void git_directory_free(VrGitDirectory *git)
{
    g_free(git->commit);
    g_ptr_array_unref(git->stored);
    g_hash_table_unref(git->texts);
    g_free(git);
}

static void part_free(void *data)
{
    g_autofree VrPart *part = data;
    part->kind->free(part->source);
    g_free(part->directory);
    g_free(part->flavor);
    vr_file_list_free(part->files);
    g_clear_pointer(&part->git, git_directory_free);
}

VrSnapshot *vr_snapshot_new(const char *family)
{
    VrSnapshot *snapshot = g_atomic_rc_box_new(VrSnapshot);
    *snapshot = (VrSnapshot){g_ptr_array_new_with_free_func(part_free), g_strdup(family)};
    return snapshot;
}

VrPart *vr_snapshot_add(VrSnapshot *snapshot, const char *directory, VrFileList *files,
                        const VrPartKind *kind, void *source)
{
    VrPart *part = g_new(VrPart, 1);
    *part = (VrPart){.kind = kind, .source = source, .directory = g_strdup(directory), .files = files};
    g_ptr_array_add(snapshot->parts, part);
    return part;
}

size_t vr_part_id_bytes(const VrPart *part)
{
    return part->git ? strlen(part->git->commit) / 2 : SHA1_BYTES;
}

VrSnapshot *vr_snapshot_ref(VrSnapshot *snapshot)
{
    return g_atomic_rc_box_acquire(snapshot);
}

static void snapshot_clear(void *data)
{
    VrSnapshot *snapshot = data;
    g_ptr_array_unref(snapshot->parts);
    if (snapshot->directory)
        vr_directory_remove(snapshot->directory);
    g_free(snapshot->directory);
    g_free(snapshot->family);
}

void vr_snapshot_unref(VrSnapshot *snapshot)
{
    if (snapshot)
        g_atomic_rc_box_release_full(snapshot, snapshot_clear);
}

const char *vr_snapshot_family(const VrSnapshot *snapshot)
{
    return snapshot->family;
}

json_t *vr_snapshot_names(const VrSnapshot *snapshot, size_t most, size_t most_bytes)
{
    json_auto_t *names = json_array();
    size_t bytes = 0;
    for (guint i = 0; i < snapshot->parts->len; i++) {
        const VrPart *part = snapshot->parts->pdata[i];
        vr_file_list_foreach (part->files, file) {
            if (S_ISDIR(file->mode) || file->is_skipped)
                continue;
            g_autofree char *path = g_build_filename(part->directory, file->path, NULL);
            bytes += strlen(path);
            if (json_array_size(names) == most || bytes > most_bytes)
                return json_null();
            g_autofree char *valid = g_utf8_make_valid(path, -1);
            json_array_append_new(names, json_string(valid));
        }
    }
    return json_incref(names);
}

typedef struct {
    const VrSnapshot *snapshot;
    VrTreeWriter *writer;
    const VrPart *part;
} Packing;

static bool pack_entry(void *data, const VrTreeEntry *entry, GError **error)
{
    const Packing *packing = data;
    g_autofree char *path = g_build_filename(packing->part->directory, entry->path, NULL);
    VrTreeEntry placed = *entry;
    placed.path = path;
    return vr_tree_writer_add(packing->writer, &placed, error);
}

static bool pack_parts(VrCheckoutJob *job, void *data, GError **error)
{
    Packing *packing = data;
    for (guint i = 0; i < packing->snapshot->parts->len; i++) {
        const VrPart *part = packing->part = packing->snapshot->parts->pdata[i];
        g_autoptr(GPtrArray) wanted = g_ptr_array_new();
        vr_file_list_foreach (part->files, file) {
            g_autofree char *path = g_build_filename(part->directory, file->path, NULL);
            if (vr_paths_cover(job->checkout->paths, path))
                g_ptr_array_add(wanted, file);
        }
        if (wanted->len > 0 && !part->kind->read(job, part, wanted, pack_entry, packing, error))
            return false;
    }
    return vr_tree_writer_finish(packing->writer, error);
}

bool vr_snapshot_pack(const VrCheckout *checkout, const VrSnapshot *snapshot, int tree, GError **error)
{
    g_autoptr(VrTreeWriter) writer = vr_tree_writer_new(tree, checkout->cancelled);
    return vr_checkout_job_run(checkout, pack_parts, &(Packing){snapshot, writer}, error);
}

/* Which of a repository's files are pointers of Git LFS. */
#include <string.h>

#include "checkout/lfs.h"
#include "repository.h"

typedef struct {
    const VrFileList *files;
    GPtrArray *filtered;
} Search;

static bool take_path(void *data, const char *path, GError **error)
{
    const Search *search = data;
    VrFile *file = vr_file_list_find(search->files, path);
    if (file && S_ISREG(file->mode) && !file->is_skipped)
        g_ptr_array_add(search->filtered, file);
    return true;
}

/* As in git-lfs, a file that was committed whole in spite of its attribute is left as it is. */
static bool find_pointers(VrCheckoutJob *job, const VrPart *part, GArray *pointers, GError **error)
{
    const VrRepositoryContents *contents = part->source;
    g_autoptr(GPtrArray) filtered = g_ptr_array_new(), small = g_ptr_array_new();
    const VrGit list = {VR_WORDS("ls-files", "-z", ":(attr:filter=lfs)"), .git_dir = contents->git_dir,
                        .work_tree = job->scratch, .on_record = take_path,
                        .data = &(Search){part->files, filtered}};
    if (!vr_index_read(job, contents->git_dir, contents->commit, error) || !vr_git(job, &list, error) ||
        !vr_blobs_measure(job, contents->git_dir, contents->id_length, filtered, error))
        return false;
    for (guint i = 0; i < filtered->len; i++) {
        if (((const VrFile *)filtered->pdata[i])->size <= VR_LFS_POINTER_MAX_BYTES)
            g_ptr_array_add(small, filtered->pdata[i]);
    }
    g_autoptr(FILE) blobs = vr_blobs_open(job, contents->git_dir, contents->id_length, small, error);
    for (guint i = 0; blobs && i < small->len; i++) {
        g_autoptr(GBytes) text = vr_blobs_take(blobs, VR_LFS_POINTER_MAX_BYTES, error);
        VrLfsFile file = {((const VrFile *)small->pdata[i])->path};
        if (!text)
            return false;
        if (g_bytes_get_size(text) > 0 &&
            vr_lfs_pointer_parse(g_bytes_get_data(text, NULL), g_bytes_get_size(text), &file.pointer))
            g_array_append_val(pointers, file);
    }
    return blobs != NULL;
}

bool vr_lfs_files_add(VrCheckoutJob *job, VrRepository *repository, VrPart *part, GError **error)
{
    VrRepositoryContents *contents = part->source;
    g_autoptr(GArray) pointers = g_array_new(FALSE, FALSE, sizeof(VrLfsFile));
    vr_lfs_add_filter(part->git);
    part->lfs_files = contents->lfs_files;
    if (!find_pointers(job, part, pointers, error))
        return false;
    if (pointers->len == 0)
        return true;
    if (!vr_repository_connect(job, repository, error))
        return false;
    const VrLfsRequest request = {.remote = repository->remote,
                                  .git_dir = contents->git_dir,
                                  .commit = contents->commit,
                                  .is_untrusted = repository->clone->is_untrusted,
                                  .files = (VrLfsFile *)pointers->data,
                                  .count = pointers->len};
    contents->lfs_cache = vr_lfs_fetch(job, &request, error);
    g_autoptr(GHashTable) by_object = g_hash_table_new(g_str_hash, g_str_equal);
    for (const VrLfsFile *file = request.files; contents->lfs_cache && file < request.files + request.count;
         file++) {
        if (file->is_left_out)
            continue;
        if (!g_hash_table_contains(by_object, file->pointer.oid)) {
            g_autofree char *name = vr_lfs_object_name(&file->pointer);
            g_autofree char *path = vr_lfs_cache_path(contents->lfs_cache, &file->pointer);
            vr_git_directory_store(part->git, name, path, file->pointer.size);
            g_hash_table_insert(by_object, (void *)file->pointer.oid,
                                part->git->stored->pdata[part->git->stored->len - 1]);
        }
        g_hash_table_insert(contents->lfs_files, (void *)file->name,
                            g_hash_table_lookup(by_object, file->pointer.oid));
    }
    return contents->lfs_cache != NULL;
}

/* The bytes of a repository's files, for a node that has no git, and for what the cell reads itself. */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "checkout/lfs.h"
#include "repository.h"
#include "varroa/base/file.h"

static void contents_free(void *data)
{
    g_autofree VrRepositoryContents *contents = data;
    g_free(contents->git_dir);
    g_free(contents->commit);
    g_free(contents->shelf);
    g_clear_pointer(&contents->lfs_cache, vr_lfs_cache_free);
    g_hash_table_unref(contents->lfs_files);
}

static bool is_in_blob(const VrRepositoryContents *contents, const VrFile *file)
{
    return !S_ISDIR(file->mode) && !file->is_skipped &&
           !g_hash_table_contains(contents->lfs_files, file->path);
}

/* A failure with no known cause may be a damaged pack, which must not fail the next build too. */
static bool blame_shelf(const VrRepositoryContents *contents, GError *failure, GError **error)
{
    if (failure->code == VR_ERROR_INVALID)
        vr_shelf_discard(contents->shelf);
    g_propagate_error(error, failure);
    return false;
}

static bool measure(VrCheckoutJob *job, const VrPart *part, const GPtrArray *files, GError **error)
{
    const VrRepositoryContents *contents = part->source;
    g_autoptr(GPtrArray) blobs = g_ptr_array_new();
    for (guint i = 0; i < files->len; i++) {
        VrFile *file = files->pdata[i];
        const VrStoredFile *stored = g_hash_table_lookup(contents->lfs_files, file->path);
        file->size = stored ? stored->size : 0;
        if (is_in_blob(contents, file))
            g_ptr_array_add(blobs, file);
    }
    GError *failure = NULL;
    return vr_blobs_measure(job, contents->git_dir, contents->id_length, blobs, &failure) ||
           blame_shelf(contents, failure, error);
}

/* Has git write the @files in @directory. A link becomes a file there, so none can lead elsewhere. */
static bool convert(VrCheckoutJob *job, const VrRepositoryContents *contents, const GPtrArray *files,
                    const char *directory, GError **error)
{
    g_autoptr(GString) paths = g_string_new(NULL);
    for (guint i = 0; i < files->len; i++)
        g_string_append_c(g_string_append(paths, ((const VrFile *)files->pdata[i])->path), '\0');
    return vr_directory_make(directory, error) &&
           vr_index_read(job, contents->git_dir, contents->commit, error) &&
           vr_git(job,
                  &(VrGit){VR_WORDS("checkout-index", "-fz", "--stdin"), .git_dir = contents->git_dir,
                           .work_tree = directory, .input = paths, .growing = directory},
                  error);
}

static ssize_t read_stream(void *stream, void *buffer, size_t length, GError **error)
{
    return (ssize_t)fread(buffer, 1, length, stream);
}

/* Gives the sink the next @size bytes of @stream. */
static bool pass_on(const VrFile *file, FILE *stream, int64_t size, VrEntrySink sink, void *data,
                    GError **error)
{
    off_t end = ftello(stream) + size;
    char target[PATH_MAX + 1];
    target[S_ISLNK(file->mode) ? fread(target, 1, MIN((size_t)size, PATH_MAX), stream) : 0] = '\0';
    const VrTreeEntry entry = {file->path,       file->mode,          size,
                               .target = target, .read = read_stream, .source = stream};
    return sink(data, &entry, error) && (ftello(stream) == end || fseeko(stream, end, SEEK_SET) == 0);
}

static bool pass_on_file(const VrFile *file, const char *path, VrEntrySink sink, void *data, GError **error)
{
    g_autoptr(FILE) stream = fopen(path, "re");
    struct stat status;
    if (!stream || fstat(fileno(stream), &status) < 0)
        return vr_fail_errno(error, "cannot read a file of the checkout");
    return pass_on(file, stream, status.st_size, sink, data, error);
}

static bool read_files(VrCheckoutJob *job, const VrPart *part, const GPtrArray *files, VrEntrySink sink,
                       void *data, GError **error)
{
    const VrRepositoryContents *contents = part->source;
    g_autofree char *directory = g_build_filename(job->workspace, "converted", NULL);
    g_autoptr(GPtrArray) in_blobs = g_ptr_array_new();
    for (guint i = 0; i < files->len; i++) {
        if (is_in_blob(contents, files->pdata[i]))
            g_ptr_array_add(in_blobs, files->pdata[i]);
    }
    GError *failure = NULL;
    g_autoptr(FILE) blobs = NULL;
    if (contents->converts)
        convert(job, contents, in_blobs, directory, &failure);
    else
        blobs = vr_blobs_open(job, contents->git_dir, contents->id_length, in_blobs, &failure);
    bool is_read = !failure || blame_shelf(contents, failure, error);

    for (guint i = 0; is_read && i < files->len; i++) {
        const VrFile *file = files->pdata[i];
        const VrStoredFile *stored = g_hash_table_lookup(contents->lfs_files, file->path);
        g_autofree char *converted = blobs ? NULL : g_build_filename(directory, file->path, NULL);
        if (S_ISDIR(file->mode)) {
            is_read = sink(data, &(VrTreeEntry){file->path, S_IFDIR}, error);
        } else if (stored || converted) {
            is_read = pass_on_file(file, stored ? stored->path : converted, sink, data, error);
        } else {
            int64_t size = vr_blobs_next(blobs, &failure);
            is_read = size < 0 ? blame_shelf(contents, failure, error)
                               : pass_on(file, blobs, size, sink, data, error);
        }
    }
    vr_directory_remove(directory);
    return is_read;
}

const VrPartKind vr_repository_part = {measure, read_files, contents_free};

/* Which files a sparse checkout leaves out. */
#include "repository.h"
#include "varroa/base/file.h"

bool vr_index_read(VrCheckoutJob *job, const char *git_dir, const char *commit, GError **error)
{
    return vr_git(job, &(VrGit){VR_WORDS("read-tree", commit), .git_dir = git_dir}, error);
}

char *vr_sparse_text(const VrCloneOptions *options)
{
    g_autofree char *lines = options->sparse ? g_strjoinv("\n", options->sparse) : NULL;
    return lines ? g_strconcat(lines, "\n", NULL) : NULL;
}

/* "S PATH" for one that is skipped. */
static bool take_status(void *files, const char *record, GError **error)
{
    VrFile *file = g_str_has_prefix(record, "S ") ? vr_file_list_find(files, record + 2) : NULL;
    if (file)
        file->is_skipped = true;
    return true;
}

/* Git judges the patterns, in an index that has no files. */
bool vr_sparse_mark(VrCheckoutJob *job, VrRepository *repository, GError **error)
{
    g_autofree char *patterns = vr_sparse_text(repository->clone->options);
    const char *git_dir = repository->objects->git_dir;
    g_autofree char *info = g_build_filename(git_dir, "info", NULL);
    return vr_directory_make(info, error) && vr_checkout_write(info, "sparse-checkout", patterns, error) &&
           vr_index_read(job, git_dir, repository->commit, error) &&
           vr_git(job,
                  &(VrGit){VR_WORDS("sparse-checkout", "reapply"), .git_dir = git_dir, .work_tree = info,
                           .is_sparse = true},
                  error) &&
           vr_git(job,
                  &(VrGit){VR_WORDS("ls-files", "-tz"), .git_dir = git_dir, .work_tree = info,
                           .on_record = take_status, .data = repository->files},
                  error);
}

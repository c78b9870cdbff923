/* Which of a commit's files a checkout wants. */
#include <string.h>
#include <unistd.h>

#include "repository.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define SUBMODULE_MODE 0160000

typedef struct {
    VrCheckoutJob *job;
    VrRepository *repository;
    bool wants_attributes;
} Scan;

/* A submodule is wanted if it may hold something that is. */
static bool is_wanted(const Scan *scan, const VrFile *file)
{
    const char *const *paths = scan->job->checkout->paths;
    if (!paths)
        return true;
    g_autofree char *path = g_build_filename(scan->repository->clone->directory, file->path, NULL);
    for (const char *const *each = paths; *each && S_ISDIR(file->mode); each++) {
        if (vr_path_below(path, *each))
            return true;
    }
    return vr_paths_cover(paths, path);
}

static bool is_setting(const Scan *scan, const VrFile *file)
{
    const char *slash = strrchr(file->path, '/');
    if (!S_ISREG(file->mode) || (slash ? slash[1] : *file->path) != '.')
        return false;
    return (scan->wants_attributes && vr_str_equal(slash ? slash + 1 : file->path, ".gitattributes")) ||
           vr_str_equal(file->path, ".gitmodules") || vr_str_equal(file->path, ".lfsconfig");
}

/* "MODE TYPE ID\tPATH". Directories are counted, since a few kilobytes of trees can name a billion. */
static bool take_entry(void *data, const char *record, GError **error)
{
    const Scan *scan = data;
    VrRepository *repository = scan->repository;
    size_t id_length = repository->objects->id_length;
    const char *tab = strchrnul(record, '\t');
    unsigned mode = (unsigned)g_ascii_strtoull(record, NULL, 8);
    if (!vr_tree_size_add(&scan->job->size, 0, error) || !vr_tree_size_name(&scan->job->size, tab, error))
        return false;
    if (S_ISDIR(mode) || !*tab || (size_t)(tab - record) < id_length)
        return true;
    VrFile file = {.path = tab + 1, .mode = mode == SUBMODULE_MODE ? S_IFDIR : mode};
    if (!vr_path_is_contained(file.path) || vr_path_is_in_git(file.path)) {
        g_autofree char *shown = vr_text_printable(file.path, -1, 200);
        return vr_fail(error, VR_ERROR_FORBIDDEN, "the commit has the path \"%s\", which git does not allow",
                       shown);
    }
    const char *hex = tab - id_length;
    for (size_t i = 0; i < id_length / 2; i++)
        file.id[i] = (uint8_t)(g_ascii_xdigit_value(hex[2 * i]) * 16 + g_ascii_xdigit_value(hex[2 * i + 1]));
    if (is_setting(scan, &file))
        vr_file_list_add(repository->settings, &file);
    if (is_wanted(scan, &file))
        vr_file_list_add(repository->files, &file);
    return true;
}

/* Has git look only below the first names of the wanted paths. Attributes are for whole directories only: a
 * single file is read as it is stored, which is much quicker. */
static void narrow(Scan *scan, GStrvBuilder *words)
{
    const char *directory = scan->repository->clone->directory;
    scan->wants_attributes = false;
    g_strv_builder_add_many(words, "--", ".gitattributes", ".gitmodules", ".lfsconfig", NULL);
    for (const char *const *path = scan->job->checkout->paths; *path; path++) {
        const char *rest = vr_path_below(directory, *path) ?: "";
        g_autofree char *first = g_strndup(rest, strcspn(rest, "/"));
        g_autofree char *literal = g_strconcat(":(literal)", first, NULL);
        scan->wants_attributes |= g_str_has_suffix(*path, "/");
        if (vr_path_is_contained(first))
            g_strv_builder_add(words, literal);
    }
}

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
static bool mark_skipped(VrCheckoutJob *job, VrRepository *repository, const char *patterns, GError **error)
{
    const char *git_dir = repository->objects->git_dir;
    g_autofree char *info = g_build_filename(git_dir, "info", NULL);
    g_autofree char *file = g_build_filename(info, "sparse-checkout", NULL);
    return vr_directory_make(info, error) && vr_file_write(file, patterns, strlen(patterns), 0600, error) &&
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

bool vr_repository_list(VrCheckoutJob *job, VrRepository *repository, GError **error)
{
    const char *const *paths = job->checkout->paths;
    repository->files = vr_file_list_new();
    repository->settings = vr_file_list_new();
    if (paths && !*paths)
        return true;
    Scan scan = {job, repository, true};
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "ls-tree", "-rtz", "--full-tree", repository->commit, NULL);
    if (paths)
        narrow(&scan, builder);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    const VrGit git = {(const char *const *)words, .git_dir = repository->objects->git_dir,
                       .on_record = take_entry, .data = &scan};
    if (!vr_git(job, &git, error))
        return false;
    /* Only a malformed tree is out of order. */
    vr_file_list_sort(repository->files);
    g_autofree char *patterns = paths ? NULL : vr_sparse_text(repository->clone->options);
    return !patterns || mark_skipped(job, repository, patterns, error);
}

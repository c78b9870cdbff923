/* Which of a commit's files a checkout wants. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "repository.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/git_index.h"

#define SUBMODULE_MODE 0160000
/* Walking a large tree is much of a warm checkout's time, so its mirror keeps the last list: a commit's id,
 * and an index of its files. */
#define LIST_FILE "files"
#define LEAST_KEPT_FILES 500 /* that git had to name; fewer are not worth a new list */

typedef struct {
    VrCheckoutJob *job;
    VrRepository *repository;
    bool wants_attributes;
    unsigned read_count; /* of the files that git has named */
    VrFileList *earlier; /* what a difference counts from */
    char *change;        /* whose path comes next */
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

/* Directories are counted too, since a few kilobytes of trees can name a billion. */
static bool count(const Scan *scan, const char *path, GError **error)
{
    return vr_tree_size_add(&scan->job->size, 0, error) && vr_tree_size_name(&scan->job->size, path, error);
}

static bool check_path(const char *path, GError **error)
{
    if (vr_path_is_contained(path) && !vr_path_is_in_git(path))
        return true;
    g_autofree char *shown = vr_text_printable(path, -1, 200);
    return vr_fail(error, VR_ERROR_FORBIDDEN, "the commit has the path \"%s\", which git does not allow",
                   shown);
}

/* Its id is in hex, and ends at @end. */
static bool add_entry(Scan *scan, unsigned mode, const char *end, const char *path, GError **error)
{
    size_t id_length = scan->repository->objects->id_length;
    VrFile file = {.path = path, .mode = mode == SUBMODULE_MODE ? S_IFDIR : mode};
    if (!count(scan, path, error))
        return false;
    if (S_ISDIR(mode))
        return true;
    scan->read_count++;
    const char *hex = end - id_length;
    for (size_t i = 0; i < id_length / 2; i++)
        file.id[i] = (uint8_t)(g_ascii_xdigit_value(hex[2 * i]) * 16 + g_ascii_xdigit_value(hex[2 * i + 1]));
    if (is_setting(scan, &file) || is_wanted(scan, &file))
        vr_file_list_add(scan->repository->files, &file);
    return check_path(path, error);
}

/* "MODE TYPE ID\tPATH". */
static bool take_entry(void *data, const char *record, GError **error)
{
    Scan *scan = data;
    const char *tab = strchr(record, '\t');
    return !tab || (size_t)(tab - record) < scan->repository->objects->id_length ||
           add_entry(scan, (unsigned)g_ascii_strtoull(record, NULL, 8), tab, tab + 1, error);
}

/* Has git look only below the first names of the wanted paths. Attributes are for whole directories only: a
 * single file is read as it is stored, which is much quicker. */
static void narrow(Scan *scan, GStrvBuilder *words)
{
    const char *directory = scan->repository->clone->directory;
    g_autofree char *whole = g_strconcat(directory, "/", NULL);
    /* All of a submodule in a wanted directory is wanted. */
    if (vr_paths_cover(scan->job->checkout->paths, whole))
        return;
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

static bool walk_tree(Scan *scan, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "ls-tree", "-rtz", "--full-tree", scan->repository->commit, NULL);
    if (scan->job->checkout->paths)
        narrow(scan, builder);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    const VrGit git = {(const char *const *)words, .git_dir = scan->repository->objects->git_dir,
                       .on_record = take_entry, .data = scan};
    return vr_git(scan->job, &git, error);
}

/* ":MODE MODE ID ID LETTER", and then the path. */
static bool take_change(void *data, const char *record, GError **error)
{
    Scan *scan = data;
    g_autofree char *change = g_steal_pointer(&scan->change);
    if (!change) {
        scan->change = g_strdup(record);
        return true;
    }
    char *rest;
    unsigned former = (unsigned)g_ascii_strtoull(change + 1, &rest, 8),
             mode = (unsigned)g_ascii_strtoull(rest, NULL, 8);
    VrFile *replaced = former && !S_ISDIR(former) ? vr_file_list_find(scan->earlier, record) : NULL;
    if (replaced)
        replaced->is_skipped = true;
    return !mode || add_entry(scan, mode, strrchr(change, ' '), record, error);
}

/* Both lists are sorted. Of the first, those that are skipped have gone. */
static bool merge(const Scan *scan, const VrFileList *earlier, const VrFileList *changed)
{
    VrFileList *files = scan->repository->files;
    const VrFile *next = (const VrFile *)changed->files->data, *end = next + changed->files->len;
    vr_file_list_foreach (earlier, file) {
        while (next < end && strcmp(next->path, file->path) < 0)
            vr_file_list_add(files, next++);
        if (file->is_skipped)
            continue;
        /* A crash may have left zeros in it. */
        if (!*file->path || !count(scan, file->path, NULL))
            return false;
        vr_file_list_add(files, file);
    }
    while (next < end)
        vr_file_list_add(files, next++);
    return true;
}

/* False if there is no such list to go on from. */
static bool update_kept_list(Scan *scan, const char *path)
{
    VrRepository *repository = scan->repository;
    size_t id_length = repository->objects->id_length;
    g_autoptr(GMappedFile) kept = g_mapped_file_new(path, FALSE, NULL);
    if (!kept || g_mapped_file_get_length(kept) < id_length)
        return false;
    const char *bytes = g_mapped_file_get_contents(kept);
    g_autofree char *commit = g_strndup(bytes, id_length);
    g_autoptr(VrFileList) earlier = scan->earlier = vr_git_index_read(
        (const guint8 *)bytes + id_length, g_mapped_file_get_length(kept) - id_length, id_length / 2);
    const VrGit git = {VR_WORDS("diff-tree", "-r", "-t", "-z", "--no-renames", "--ignore-submodules=none",
                                commit, repository->commit, "--"),
                       .git_dir = repository->objects->git_dir, .on_record = take_change, .data = scan};
    bool is_known = earlier && vr_git_ref_is_hex(commit) &&
                    (vr_str_equal(commit, repository->commit) || vr_git(scan->job, &git, NULL));
    g_clear_pointer(&scan->change, g_free);
    g_autoptr(VrFileList) changed = repository->files;
    repository->files = vr_file_list_new();
    vr_file_list_sort(changed);
    return is_known && merge(scan, earlier, changed);
}

static void keep_list(const Scan *scan, const char *path)
{
    const VrRepository *repository = scan->repository;
    g_autofree char *draft = g_build_filename(scan->job->workspace, LIST_FILE, NULL);
    g_autoptr(GBytes) index = vr_git_index_write(repository->files, repository->objects->id_length / 2);
    g_auto(VrFd) file = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (vr_write_all(file, repository->commit, strlen(repository->commit)) &&
        vr_write_all(file, g_bytes_get_data(index, NULL), g_bytes_get_size(index))) {
        /* Renaming over a file would have ext4 write this one out first. */
        unlink(path);
        rename(draft, path);
    }
}

bool vr_repository_list(VrCheckoutJob *job, VrRepository *repository, GError **error)
{
    const char *const *paths = job->checkout->paths;
    repository->files = vr_file_list_new();
    repository->settings = vr_file_list_new();
    if (paths && !*paths)
        return true;
    Scan scan = {job, repository, true};
    const VrTreeSize size = job->size;
    g_autofree char *url = vr_repository_url_format(repository->clone->url);
    g_autofree char *mirror = vr_mirror_directory(job, url),
                    *kept = g_build_filename(mirror, LIST_FILE, NULL);
    if (paths || !update_kept_list(&scan, kept)) {
        g_array_set_size(repository->files->files, 0);
        job->size = size;
        if (!walk_tree(&scan, error))
            return false;
        /* Only a malformed tree is out of order. */
        vr_file_list_sort(repository->files);
    }
    /* A stranger's tree may be malformed, and then a difference from it could be wrong. */
    if (!paths && !repository->clone->is_untrusted && scan.read_count >= LEAST_KEPT_FILES)
        keep_list(&scan, kept);
    vr_file_list_foreach (repository->files, file) {
        if (is_setting(&scan, file))
            vr_file_list_add(repository->settings, file);
    }
    return paths || !repository->clone->options->sparse || vr_sparse_mark(job, repository, error);
}

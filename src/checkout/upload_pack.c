/* Git says which files count. The walk is ours, so that empty directories are found and deleted files are
 * not. */
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "tree_writer.h"
#include "varroa/base/capture.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

typedef struct {
    const char *root;
    GStrv environment;
    VrTreeWriter *writer;
    GHashTable *wanted, *ignored; /* paths from the root */
    const char *listed;           /* the directory that git is listing */
    GHashTable *listing;          /* the table that gets its answers */
    char *stand_in;               /* an empty repository, for files that are in none */
    GString *complaints;
    size_t file_count;
} Packer;

static bool take_path(void *data, const char *record, GError **error)
{
    Packer *packer = data;
    g_autofree char *name = g_strndup(record, strlen(record) - g_str_has_suffix(record, "/"));
    g_hash_table_add(packer->listing, g_build_filename(packer->listed, name, NULL));
    return true;
}

static int run_git(Packer *packer, const char *const *options, const char *const *words, GHashTable *listing,
                   GError **error)
{
    g_autofree char *directory = g_build_filename(packer->root, packer->listed, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "git", "-C", directory, NULL);
    if (options)
        g_strv_builder_addv(builder, (const char **)options);
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_string_truncate(packer->complaints, 0);
    packer->listing = listing;
    int code = vr_capture_run(&(VrCapture){.argv = (const char *const *)argv,
                                           .environment = (const char *const *)packer->environment,
                                           .input = -1,
                                           .on_record = listing ? take_path : NULL,
                                           .record_data = packer,
                                           .complaints = packer->complaints},
                              error);
    if (code > 0) {
        g_autofree char *said = vr_text_printable(packer->complaints->str, -1, 600);
        vr_fail(error, VR_ERROR_INVALID, "git cannot list the files in %s: %s", directory, said);
    }
    return code;
}

static bool make_stand_in(Packer *packer, GError **error)
{
    if (packer->stand_in)
        return true;
    g_autofree char *temporary = g_canonicalize_filename(g_get_tmp_dir(), NULL);
    g_autofree char *path = g_build_filename(temporary, "varroa-XXXXXX", NULL);
    if (!g_mkdtemp(path))
        return vr_fail_errno(error, "cannot create a directory in %s", temporary);
    packer->stand_in = g_steal_pointer(&path);
    return run_git(packer, NULL, VR_WORDS("init", "--bare", "--template=", packer->stand_in), NULL, error) ==
           0;
}

static bool is_repository(const Packer *packer, const char *directory)
{
    g_autofree char *marker = g_build_filename(packer->root, directory, ".git", NULL);
    return access(marker, F_OK) == 0;
}

static bool list_files(Packer *packer, const char *directory, GError **error)
{
    packer->listed = directory;
    /* Whoever names an ignored directory means to send it, so it is taken as if in no repository. Any
     * other failure stops us below, since going on might send what the repository ignores. */
    bool ignored = run_git(packer, NULL, VR_WORDS("check-ignore", "-q", "."), NULL, NULL) == 0;
    bool alone = (ignored && !is_repository(packer, directory)) ||
                 strstr(packer->complaints->str, "not a git repository");
    if (alone && !make_stand_in(packer, error))
        return false;
    const char *const *options = alone ? VR_WORDS("--git-dir", packer->stand_in, "--work-tree=.") : NULL;
    return run_git(packer, options, VR_WORDS("ls-files", "-z", "--exclude-standard", "--others", "--cached"),
                   packer->wanted, error) == 0 &&
           run_git(packer, options,
                   VR_WORDS("ls-files", "-z", "--exclude-standard", "--others", "--ignored", "--directory"),
                   packer->ignored, error) == 0;
}

static bool pack_directory(Packer *packer, const char *directory, GError **error);

static bool pack_entry(Packer *packer, const char *directory, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofree char *file = g_build_filename(packer->root, path, NULL);
    bool wanted = g_hash_table_contains(packer->wanted, path);
    if (!wanted && g_hash_table_contains(packer->ignored, path))
        return true;
    struct stat status;
    if (lstat(file, &status) < 0)
        return errno == ENOENT || vr_fail_errno(error, "cannot read %s", file);

    if (S_ISDIR(status.st_mode))
        return (!wanted || !is_repository(packer, path) || list_files(packer, path, error)) &&
               vr_tree_writer_add_file(packer->writer, path, file, &status, error) &&
               pack_directory(packer, path, error);
    if (!wanted || !(S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)))
        return true;
    packer->file_count++;
    return vr_tree_writer_add_file(packer->writer, path, file, &status, error);
}

static int is_content(const struct dirent *entry)
{
    return !g_strv_contains(VR_WORDS(".", "..", ".git"), entry->d_name);
}

static bool pack_directory(Packer *packer, const char *directory, GError **error)
{
    g_autofree char *file = g_build_filename(packer->root, directory, NULL);
    struct dirent **entries;
    int count = scandir(file, &entries, is_content, alphasort);
    if (count < 0)
        return vr_fail_errno(error, "cannot read %s", file);
    bool packed = true;
    for (int i = 0; i < count; i++) {
        packed = packed && pack_entry(packer, directory, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return packed;
}

/* The user's own, for their global ignore rules, without what a hook inherits about its repository. */
static GStrv git_environment(void)
{
    static const char *const inherited[] = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"};
    GStrv environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(inherited); i++)
        environment = g_environ_unsetenv(environment, inherited[i]);
    return environment;
}

bool vr_upload_pack(const char *directory, int upload, size_t *file_count, GError **error)
{
    g_autofree char *git = g_find_program_in_path("git");
    if (!g_file_test(directory, G_FILE_TEST_IS_DIR))
        return vr_fail(error, VR_ERROR_INVALID, "%s is not a directory", directory);
    if (!git)
        return vr_fail(error, VR_ERROR_FAILED,
                       "git is not on the PATH; install it, so that .gitignore is honoured");

    g_auto(GStrv) environment = git_environment();
    g_autoptr(VrTreeWriter) writer = vr_tree_writer_new(upload, true, NULL);
    g_autoptr(GHashTable) wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) ignored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) complaints = g_string_new(NULL);
    Packer packer = {.root = directory,
                     .environment = environment,
                     .writer = writer,
                     .wanted = wanted,
                     .ignored = ignored,
                     .complaints = complaints};
    bool packed = list_files(&packer, "", error) && pack_directory(&packer, "", error) &&
                  vr_tree_writer_finish(writer, error);
    if (packer.stand_in)
        vr_directory_remove(packer.stand_in);
    g_free(packer.stand_in);
    if (packed)
        *file_count = packer.file_count;
    return packed;
}

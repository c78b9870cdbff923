/* Git says which files count. The walk is ours, so that empty directories are found and deleted files are
 * not. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "sender.h"
#include "varroa/base/capture.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/repository.h"

/* How far apart two writes may be and still get one time: with fractions of a second, and as on FAT. */
#define FINE_TICK_MS 50
#define COARSE_TICK_MS (2 * VR_SECOND + FINE_TICK_MS)
#define MAX_TAR_TIME ((INT64_C(1) << 33) - 1)

typedef struct {
    const char *root;
    GStrv environment;
    VrUploadIndex *index;
    VrTreeSize size;
    int64_t started_at;
    GHashTable *wanted, *ignored; /* paths from the root */
    const char *listed;           /* the directory that git is listing */
    GHashTable *listing;          /* the table that gets its answers */
    char *stand_in;               /* an empty repository, for files that are in none */
    GString *complaints;
} Scanner;

static bool take_path(void *data, const char *record, GError **error)
{
    Scanner *scanner = data;
    g_autofree char *name = g_strndup(record, strlen(record) - g_str_has_suffix(record, "/"));
    g_hash_table_add(scanner->listing, g_build_filename(scanner->listed, name, NULL));
    return true;
}

static int run_git(Scanner *scanner, const char *const *options, const char *const *words,
                   GHashTable *listing, GError **error)
{
    g_autofree char *directory = g_build_filename(scanner->root, scanner->listed, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "git", "-C", directory, NULL);
    if (options)
        g_strv_builder_addv(builder, (const char **)options);
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_string_truncate(scanner->complaints, 0);
    scanner->listing = listing;
    int code = vr_capture_run(&(VrCapture){.argv = (const char *const *)argv,
                                           .environment = (const char *const *)scanner->environment,
                                           .input = -1,
                                           .on_record = listing ? take_path : NULL,
                                           .record_data = scanner,
                                           .complaints = scanner->complaints},
                              error);
    if (code > 0) {
        g_autofree char *said = vr_text_printable(scanner->complaints->str, -1, 600);
        vr_fail(error, VR_ERROR_INVALID, "git cannot list the files in %s: %s", directory, said);
    }
    return code;
}

static bool make_stand_in(Scanner *scanner, GError **error)
{
    if (scanner->stand_in)
        return true;
    g_autofree char *temporary = g_canonicalize_filename(g_get_tmp_dir(), NULL);
    g_autofree char *path = g_build_filename(temporary, "varroa-XXXXXX", NULL);
    if (!g_mkdtemp(path))
        return vr_fail_errno(error, "cannot create a directory in %s", temporary);
    scanner->stand_in = g_steal_pointer(&path);
    return run_git(scanner, NULL, VR_WORDS("init", "--bare", "--template=", scanner->stand_in), NULL,
                   error) == 0;
}

static bool is_repository(const Scanner *scanner, const char *directory)
{
    g_autofree char *marker = g_build_filename(scanner->root, directory, ".git", NULL);
    return access(marker, F_OK) == 0;
}

/* Each listing walks the whole tree, so the two run at once. */
typedef struct {
    Scanner scanner;
    const char *const *options;
} IgnoredListing;

/* Returns its error, or NULL. */
static void *list_ignored(void *data)
{
    IgnoredListing *listing = data;
    GError *error = NULL;
    run_git(&listing->scanner, listing->options,
            VR_WORDS("ls-files", "-z", "--exclude-standard", "--others", "--ignored", "--directory"),
            listing->scanner.ignored, &error);
    return error;
}

static bool list_files(Scanner *scanner, const char *directory, GError **error)
{
    scanner->listed = directory;
    /* Whoever names an ignored directory means to send it, so it is taken as if in no repository. Any
     * other failure stops us below, since going on might send what the repository ignores. */
    bool ignored = run_git(scanner, NULL, VR_WORDS("check-ignore", "-q", "."), NULL, NULL) == 0;
    bool alone = (ignored && !is_repository(scanner, directory)) ||
                 strstr(scanner->complaints->str, "not a git repository");
    if (alone && !make_stand_in(scanner, error))
        return false;
    const char *const *options = alone ? VR_WORDS("--git-dir", scanner->stand_in, "--work-tree=.") : NULL;
    g_autoptr(GString) complaints = g_string_new(NULL);
    IgnoredListing beside = {*scanner, options};
    beside.scanner.complaints = complaints;
    GThread *thread = g_thread_new("ignored", list_ignored, &beside);
    bool listed =
        run_git(scanner, options, VR_WORDS("ls-files", "-z", "--exclude-standard", "--others", "--cached"),
                scanner->wanted, error) == 0;
    g_autoptr(GError) fault = g_thread_join(thread);
    return listed && (!fault || vr_fail(error, fault->code, "%s", fault->message));
}

static bool is_recent(const Scanner *scanner, struct timespec time)
{
    int64_t tick_ms = time.tv_nsec ? FINE_TICK_MS : COARSE_TICK_MS;
    return CLAMP(time.tv_sec, 0, MAX_TAR_TIME) * VR_SECOND + time.tv_nsec / 1000000 >=
           scanner->started_at - tick_ms;
}

/* Git's rule: a file that was written just before it is read could be written again and look the same, so it
 * must be read next time too. */
static uint64_t stamp_of(const Scanner *scanner, const struct stat *status)
{
    if (is_recent(scanner, status->st_mtim) || is_recent(scanner, status->st_ctim))
        return 0;
    const uint64_t facts[] = {status->st_ino,         status->st_mode,         status->st_size,
                              status->st_mtim.tv_sec, status->st_mtim.tv_nsec, status->st_ctim.tv_sec,
                              status->st_ctim.tv_nsec};
    uint64_t stamp = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        stamp = (stamp ^ facts[i]) * UINT64_C(0x9e3779b97f4a7c15);
        stamp ^= stamp >> 32;
    }
    return stamp;
}

static bool scan_entry(Scanner *scanner, const char *directory, DIR *listing, const char *name,
                       GError **error)
{
    g_autofree char *path = g_strconcat(directory, *directory ? "/" : "", name, NULL);
    bool wanted = g_hash_table_contains(scanner->wanted, path);
    if (!wanted && g_hash_table_contains(scanner->ignored, path))
        return true;
    struct stat status;
    if (fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || vr_fail_errno(error, "cannot read %s/%s", scanner->root, path);

    VrUploadEntry entry = {.path = path,
                           .mode = vr_upload_mode_of(status.st_mode),
                           .mtime = CLAMP(status.st_mtime, 0, MAX_TAR_TIME)};
    if (wanted && (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))) {
        entry.size = status.st_size;
        entry.stamp = stamp_of(scanner, &status);
    } else if (!S_ISDIR(status.st_mode)) {
        return true;
    }
    return vr_tree_size_add(&scanner->size, entry.size, error) &&
           vr_upload_index_add(scanner->index, &entry, error);
}

static bool scan_directory(Scanner *scanner, const char *directory, GError **error)
{
    bool has_own_rules = !*directory || (g_hash_table_contains(scanner->wanted, directory) &&
                                         is_repository(scanner, directory));
    if (has_own_rules && !list_files(scanner, directory, error))
        return false;
    g_autofree char *file = g_build_filename(scanner->root, directory, NULL);
    DIR *listing = opendir(file);
    if (!listing)
        return vr_fail_errno(error, "cannot read %s", file);
    bool scanned = true;
    while (scanned) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry) {
            scanned = errno == 0 || vr_fail_errno(error, "cannot read %s", file);
            break;
        }
        if (!g_strv_contains(VR_WORDS(".", "..", ".git"), entry->d_name))
            scanned = scan_entry(scanner, directory, listing, entry->d_name, error);
    }
    closedir(listing);
    return scanned;
}

/* The index is its own queue of directories. */
static bool scan_tree(Scanner *scanner, GError **error)
{
    if (!scan_directory(scanner, "", error))
        return false;
    for (guint i = 0; i < scanner->index->entries->len; i++) {
        const VrUploadEntry *entry = vr_upload_index_at(scanner->index, i);
        if (S_ISDIR(entry->mode) && !scan_directory(scanner, entry->path, error))
            return false;
    }
    return vr_upload_index_sort(scanner->index, error);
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

static bool check_scannable(const char *directory, GError **error)
{
    g_autofree char *git = g_find_program_in_path("git");
    if (!g_file_test(directory, G_FILE_TEST_IS_DIR))
        return vr_fail(error, VR_ERROR_INVALID, "%s is not a directory", directory);
    return git || vr_fail(error, VR_ERROR_FAILED,
                          "git is not on the PATH; install it, so that .gitignore is honoured");
}

VrUploadIndex *vr_upload_scan(const char *directory, GError **error)
{
    g_auto(GStrv) environment = git_environment();
    g_autoptr(VrUploadIndex) index = vr_upload_index_new();
    g_autoptr(GHashTable) wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) ignored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) complaints = g_string_new(NULL);
    Scanner scanner = {.root = directory,
                       .environment = environment,
                       .index = index,
                       .started_at = vr_wall_ms(),
                       .wanted = wanted,
                       .ignored = ignored,
                       .complaints = complaints};
    bool scanned = check_scannable(directory, error) && scan_tree(&scanner, error);
    if (scanner.stand_in)
        vr_directory_remove(scanner.stand_in);
    g_free(scanner.stand_in);
    return scanned ? g_steal_pointer(&index) : NULL;
}

static bool take_line(void *line, const char *record, GError **error)
{
    vr_str_set(line, record);
    return true;
}

/* NULL if git has no answer. */
static char *git_output(const char *directory, const char *command, const char *option, const char *word)
{
    g_auto(GStrv) environment = git_environment();
    g_autoptr(GString) complaints = g_string_new(NULL);
    g_autofree char *line = NULL;
    int code = vr_capture_run(&(VrCapture){.argv = VR_WORDS("git", "-C", directory, command, option, word),
                                           .environment = (const char *const *)environment,
                                           .input = -1,
                                           .separator = '\n',
                                           .on_record = take_line,
                                           .record_data = &line,
                                           .complaints = complaints},
                              NULL);
    return code == 0 ? g_steal_pointer(&line) : NULL;
}

json_t *vr_upload_head(const char *directory)
{
    g_autofree char *commit = git_output(directory, "rev-parse", "--verify", "HEAD");
    if (!commit)
        return NULL;
    g_autofree char *branch = git_output(directory, "symbolic-ref", "--short", "HEAD");
    g_autofree char *origin = git_output(directory, "config", "--get", "remote.origin.url");
    g_autoptr(VrRepositoryUrl) parsed = origin ? vr_repository_url_parse(origin, NULL) : NULL;
    g_autofree char *url = parsed ? vr_repository_url_format(parsed) : NULL;
    json_t *head = json_pack("{ss ss*}", "commit", commit, "url", url);
    vr_json_put_str(head, "branch", branch && vr_check_git_ref(branch, NULL) ? branch : NULL);
    return head;
}

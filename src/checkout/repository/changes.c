/* What a commit changes. The commits since its base do not tell all: a merge may have changes of its own, and
 * a force push takes some away. So the two trees are compared as well. */
#include <string.h>

#include "repository.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define MAX_COMMITS 100
#define MAX_PATHS 5000 /* in all the commits, and again beside them */
#define MAX_PATH_BYTES 1024
#define MAX_MESSAGE_COLUMNS 4000
/* A rename changes both of its paths, and .gitmodules may not hide a submodule's move. */
#define EVERY_PATH "-z", "--no-renames", "--ignore-submodules=none"
#define SUBMODULE_MODE "160000 "

static const char log_format[] =
    "--format=%H%x00%at%x00%an%x00%ae%x00%<(" G_STRINGIFY(MAX_MESSAGE_COLUMNS) ",trunc)%B";
static const struct {
    const char *name;
    size_t limit; /* of one line; 0 if it keeps its lines */
} fields[] = {{"commit", 64}, {"time", 20}, {"author", 200}, {"email", 200}, {"message"}};

typedef struct {
    json_t *commits, *other_paths;
    GHashTable *listed;    /* the paths of those commits */
    size_t field;          /* that the next record is; past the last, a file or the next commit */
    const char *edit_type; /* of the path that comes next */
    unsigned paths;
    const char *missing_commits, *missing_paths; /* why, if some are */
    json_t *submodules;                          /* the changed paths that are, or were, such */
    bool is_submodule;                           /* the path that comes next */
} Reading;

static const char *edit_type_of(char letter)
{
    return letter == 'A' ? "add" : letter == 'D' ? "delete" : "edit";
}

/* False if it is past a limit. */
static bool add_path(Reading *reading, json_t *paths, const char *path, const char *edit_type)
{
    if (reading->paths >= MAX_PATHS || strlen(path) > MAX_PATH_BYTES)
        return false;
    json_t *file = json_pack("{ss}", "editType", edit_type);
    vr_json_put_str(file, "path", path);
    json_array_append_new(paths, file);
    g_hash_table_add(reading->listed, g_strdup(path));
    reading->paths++;
    return true;
}

static void take_field(Reading *reading, json_t *commit, const char *record)
{
    const char *name = fields[reading->field].name;
    size_t limit = fields[reading->field++].limit;
    g_autofree char *text = limit ? vr_text_printable(record, -1, limit) : g_strdup(record);
    /* Git pads a message that it does not cut. */
    if (!limit && g_str_has_suffix(record, ".."))
        reading->missing_commits =
            "a message is longer than the limit of " G_STRINGIFY(MAX_MESSAGE_COLUMNS) " characters";
    if (vr_str_equal(name, "time"))
        vr_json_put(commit, name,
                    json_integer(CLAMP(g_ascii_strtoll(text, NULL, 10), 0, UINT32_MAX) * VR_SECOND));
    else
        vr_json_put_str(commit, name, g_strchomp(text));
}

/* Each commit is its fields, and then a letter and a path for each file. */
static bool take_log_record(void *data, const char *record, GError **error)
{
    Reading *reading = data;
    json_t *commit = json_array_get(reading->commits, json_array_size(reading->commits) - 1);
    const char *word = record + (*record == '\n');
    if (reading->field < G_N_ELEMENTS(fields)) {
        take_field(reading, commit, record);
    } else if (reading->edit_type) {
        add_path(reading, json_object_get(commit, "paths"), record, g_steal_pointer(&reading->edit_type));
    } else if (strlen(word) == 1) {
        reading->edit_type = edit_type_of(*word);
    } else if (*word && json_array_size(reading->commits) == MAX_COMMITS) {
        reading->missing_commits = "there are more than the limit of " G_STRINGIFY(MAX_COMMITS) " commits";
        return vr_fail(error, VR_ERROR_TOO_LARGE, "%s", reading->missing_commits);
    } else if (*word) {
        commit = json_pack("{s[]}", "paths");
        json_array_append_new(reading->commits, commit);
        reading->field = 0;
        take_field(reading, commit, word);
    }
    return true;
}

/* ":MODE MODE ID ID LETTER", and then the path. */
static bool take_diff_record(void *data, const char *record, GError **error)
{
    Reading *reading = data;
    const char *edit_type = g_steal_pointer(&reading->edit_type);
    if (!edit_type) {
        reading->edit_type = edit_type_of((strrchr(record, ' ') ?: " M")[1]);
        reading->is_submodule = strstr(record, ":" SUBMODULE_MODE) || strstr(record, " " SUBMODULE_MODE);
        return true;
    }
    if (reading->is_submodule) {
        g_autofree char *path = g_utf8_make_valid(record, -1);
        reading->submodules = reading->submodules ?: json_array();
        json_array_append_new(reading->submodules, json_string(path));
    }
    if (g_hash_table_contains(reading->listed, record) ||
        add_path(reading, reading->other_paths, record, edit_type))
        return true;
    reading->missing_paths = "the changed paths pass the limit of " G_STRINGIFY(
        MAX_PATHS) " paths or " G_STRINGIFY(MAX_PATH_BYTES) " bytes each";
    return vr_fail(error, VR_ERROR_TOO_LARGE, "%s", reading->missing_paths);
}

static json_t *compare(VrCheckoutJob *job, const char *git_dir, const char *base, const char *commit)
{
    g_autofree char *range = g_strconcat(base, "..", commit, NULL);
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reading reading = {json_array(), json_array(), listed, G_N_ELEMENTS(fields)};
    VrGit git = {VR_WORDS("log", "--no-merges", "--name-status", EVERY_PATH, log_format, range, "--"),
                 .git_dir = git_dir, .on_record = take_log_record, .data = &reading};
    if (!vr_git(job, &git, NULL) && !reading.missing_commits)
        reading.missing_commits = "git could not list the commits";

    reading.paths = 0;
    reading.edit_type = NULL;
    git.words = VR_WORDS("diff-tree", "-r", "--raw", EVERY_PATH, base, commit, "--");
    git.on_record = take_diff_record;
    if (!vr_git(job, &git, NULL) && !reading.missing_paths)
        reading.missing_paths = "git could not list the changed paths";
    return json_pack("{ss s{so so* so ss* ss*}}", "comparedWith", base, "comparison", "changes",
                     reading.commits, "submodules", reading.submodules, "otherPaths", reading.other_paths,
                     "missingCommits", reading.missing_commits, "missingPaths", reading.missing_paths);
}

G_GNUC_PRINTF(1, 2) static json_t *unknown(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    json_auto_t *reason = json_vsprintf(format, values);
    va_end(values);
    return json_pack("{s{s[] sb sO sO}}", "comparison", "changes", "hasNoBase", true, "missingCommits",
                     reason, "missingPaths", reason);
}

/* Where history is cut between the two, git would take the oldest commit to add every file. */
static json_t *compare_from(VrCheckoutJob *job, const VrRepository *repository, const char *base,
                            const char *explanation)
{
    const char *git_dir = repository->objects->git_dir;
    g_autofree char *range = g_strconcat(base, "..", repository->commit, NULL);
    g_autofree char *root =
        repository->clone->options->depth
            ? vr_git_line(job, git_dir, VR_WORDS("rev-list", "--max-parents=0", range), NULL)
            : g_strdup("");
    if (!vr_str_equal(root, ""))
        return unknown("the checkout is too shallow to compare with %s", base);
    vr_checkout_job_note(job, "Changes count from %s%s", base, explanation);
    if (vr_str_equal(base, repository->commit))
        return json_pack("{ss s{s[] s[]}}", "comparedWith", base, "comparison", "changes", "otherPaths");
    return compare(job, git_dir, base, repository->commit);
}

static json_t *compare_with_target(VrCheckoutJob *job, const VrRepository *repository, const char *target)
{
    bool is_default = vr_str_equal(target, "HEAD");
    const char *shown = is_default ? "the default branch" : target;
    const char *name = vr_remote_find_ref(repository->remote, is_default ? "" : VR_HEADS, target);
    const char *tip = name ? vr_remote_commit_at(repository->remote, name) : NULL;
    g_autofree char *base = tip ? vr_git_line(job, repository->objects->git_dir,
                                              VR_WORDS("merge-base", tip, repository->commit), NULL)
                                : NULL;
    if (!base && repository->clone->options->depth)
        return unknown("the checkout is too shallow to compare with %s", shown);
    if (!base)
        return unknown("the commit shares no history with %s", shown);
    /* It may have failed there, and would now pass with every stage skipped. */
    if (vr_str_equal(base, repository->commit))
        return unknown("the commit is already on %s", shown);
    g_autofree char *explanation = g_strconcat(", the merge base with ", shown, NULL);
    return compare_from(job, repository, base, explanation);
}

static json_t *compare_with_base(VrCheckoutJob *job, const VrRepository *repository)
{
    const VrClone *clone = repository->clone;
    if (!*clone->since && clone->merge_target)
        return compare_with_target(job, repository, clone->merge_target);
    if (!vr_git_ref_is_hex(clone->since))
        return unknown("there is no earlier successful build of this repository to compare with");
    g_autofree char *base = vr_objects_has_tip(repository->objects, clone->since)
                                ? g_strdup(clone->since)
                                : vr_git_commit_of(job, repository->objects->git_dir, clone->since, NULL);
    if (!base && clone->options->depth)
        return unknown("the checkout is too shallow to compare with %s", clone->since);
    if (!base)
        return unknown("the repository no longer has %s, the commit to compare with", clone->since);
    return compare_from(job, repository, base, "");
}

/* The commit itself, without its paths. */
static json_t *describe_head(VrCheckoutJob *job, const char *git_dir, const char *commit)
{
    json_auto_t *commits = json_array();
    VrGit git = {VR_WORDS("log", "-z", "-1", log_format, commit, "--"), .git_dir = git_dir,
                 .on_record = take_log_record, .data = &(Reading){commits, .field = G_N_ELEMENTS(fields)}};
    return vr_git(job, &git, NULL) ? json_incref(json_array_get(commits, 0)) : NULL;
}

json_t *vr_changes_find(VrCheckoutJob *job, const VrRepository *repository)
{
    json_t *found = compare_with_base(job, repository);
    json_t *comparison = json_object_get(found, "comparison");
    bool has_paths = json_array_size(json_object_get(comparison, "otherPaths")) > 0 ||
                     vr_json_at(comparison, "missingPaths");
    if (has_paths && json_array_size(json_object_get(comparison, "changes")) == 0)
        vr_json_put(comparison, "head", describe_head(job, repository->objects->git_dir, repository->commit));
    return found;
}

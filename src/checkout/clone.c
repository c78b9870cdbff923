#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "checkout_private.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define MAX_SUGGESTIONS 2000

/* What a ref turned out to mean. The strings are the remote's or the request's. */
typedef struct {
    const char *name; /* a full ref or HEAD; NULL for a commit's id */
    const char *branch;
    const char *extra_ref; /* to fetch, besides the branches and tags */
    bool is_pinned;        /* the commit is given, and the ref may have moved on */
} Choice;

typedef struct {
    VrCheckoutJob *job;
    GPtrArray *gitlinks;
} TreeScan;

/* Never through a link: one that an outer repository holds may lead anywhere on this machine. */
static bool claim_directory(const VrCheckoutJob *job, const char *directory, GError **error)
{
    g_autofree char *shown = vr_text_printable(*directory ? directory : ".", -1, 200);
    g_autoptr(GString) path = g_string_new(job->workspace);
    g_auto(GStrv) parts = g_strsplit(directory, "/", -1);
    for (char **part = parts; *part; part++) {
        if (!vr_path_is_contained(*part) || g_ascii_strcasecmp(*part, ".git") == 0)
            return vr_fail(error, VR_ERROR_INVALID, "\"%s\" cannot be a repository's directory", shown);
        g_string_append_printf(path, "/%s", *part);
        struct stat status;
        if ((mkdir(path->str, 0700) < 0 && errno != EEXIST) || lstat(path->str, &status) < 0)
            return vr_fail(error, errno == ENAMETOOLONG ? VR_ERROR_INVALID : VR_ERROR_FAILED,
                           "cannot create \"%s\": %s", shown, g_strerror(errno));
        if (!S_ISDIR(status.st_mode))
            return vr_fail(
                error, VR_ERROR_INVALID,
                "another repository has a file or a link in the way of \"%s\"; choose another directory",
                shown);
    }
    g_autoptr(GDir) listing = g_dir_open(path->str, 0, NULL);
    return (listing && !g_dir_read_name(listing)) ||
           vr_fail(error, VR_ERROR_INVALID,
                   "another repository has files in \"%s\"; choose another directory", shown);
}

/* The remote's own copy of @prefix and @ref joined, if it has that ref. */
static const char *find_ref(const VrRemote *remote, const char *prefix, const char *ref)
{
    g_autofree char *name = g_strconcat(prefix, ref, NULL);
    void *found = NULL;
    g_hash_table_lookup_extended(remote->refs, name, &found, NULL);
    return found;
}

static bool is_mirrored(const char *name)
{
    return g_str_has_prefix(name, VR_HEADS) || g_str_has_prefix(name, VR_TAGS);
}

/* A ref such as a pull request's that is at @id, so that the mirror can keep that commit too. */
static const char *find_tip(const VrRemote *remote, const char *id)
{
    const char *found = NULL;
    GHashTableIter refs;
    g_hash_table_iter_init(&refs, remote->refs);
    for (void *name, *tip; g_hash_table_iter_next(&refs, &name, &tip);) {
        if (g_ascii_strncasecmp(tip, id, strlen(id)) != 0 || !vr_check_git_ref(name, NULL))
            continue;
        if (is_mirrored(name))
            return NULL;
        found = name;
    }
    return found;
}

static bool no_such_ref(const VrRemote *remote, const char *ref, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    GHashTableIter refs;
    g_hash_table_iter_init(&refs, remote->refs);
    for (void *name; names->len < MAX_SUGGESTIONS && g_hash_table_iter_next(&refs, &name, NULL);) {
        if (is_mirrored(name) && vr_check_git_ref(name, NULL))
            g_ptr_array_add(names, strchr((char *)name + strlen("refs/"), '/') + 1);
    }
    g_ptr_array_add(names, NULL);
    g_autofree char *hint = vr_text_suggest(ref, (const char *const *)names->pdata);
    return vr_fail(error, VR_ERROR_NOT_FOUND, "it has no branch, tag or ref \"%s\"%s", ref,
                   *hint ? hint : "; git ls-remote lists those that it has");
}

static bool choose(const VrRemote *remote, const char *ref, Choice *choice, GError **error)
{
    if (g_hash_table_size(remote->refs) == 0)
        return vr_fail(error, VR_ERROR_NOT_FOUND, "the repository is empty; push a commit to it first");
    const char *name = NULL;
    bool is_hex = ref && vr_git_ref_is_hex(ref);
    if (!ref || vr_str_equal(ref, "HEAD")) {
        name = vr_remote_default_branch(remote) ?: find_ref(remote, "", "HEAD");
        if (!name)
            return vr_fail(error, VR_ERROR_NOT_FOUND, "it has no default branch; name a ref, as in URL#main");
    } else if (!is_hex || strlen(ref) != remote->id_length) {
        /* A whole id means that commit, whatever a branch may be called. */
        for (const char *const *prefix = VR_WORDS("", VR_HEADS, VR_TAGS, "refs/"); *prefix && !name; prefix++)
            name = find_ref(remote, *prefix, ref);
        if (!name && !is_hex)
            return no_such_ref(remote, ref, error);
    }
    const char *branch = name && g_str_has_prefix(name, VR_HEADS) ? name + strlen(VR_HEADS) : NULL;
    *choice = (Choice){.name = name,
                       .branch = branch && vr_check_git_ref(branch, NULL) ? branch : NULL,
                       .extra_ref = !name               ? find_tip(remote, ref)
                                    : is_mirrored(name) ? NULL
                                                        : name};
    return true;
}

/* A forge may announce a pull request before its ref is there, and a branch may be gone by a retry. */
static bool choose_for(const VrClone *clone, const VrRemote *remote, Choice *choice, GError **error)
{
    if (!clone->commit)
        return choose(remote, clone->ref, choice, error);
    bool chosen = choose(remote, clone->ref, choice, NULL) || choose(remote, clone->commit, choice, error);
    choice->is_pinned = true;
    return chosen;
}

static char *find_by_id(VrCheckoutJob *job, const VrRemote *remote, const char *git_dir, const char *id,
                        GError **error)
{
    char *commit = vr_git_commit_of(job, git_dir, id, NULL);
    if (commit || !vr_checkout_job_check(job, error))
        return commit;
    if (strlen(id) != remote->id_length) {
        vr_fail(
            error, VR_ERROR_NOT_FOUND,
            "it has no branch or tag \"%s\", and that is not the start of exactly one commit on them; give "
            "the whole id",
            id);
        return NULL;
    }
    /* Not by way of the mirror: git would not ask the remote for a commit that it already has. */
    VrGit fetch = {VR_WORDS("fetch", "--progress", "--no-tags", "--no-write-fetch-head", remote->git_url, id),
                   .git_dir = git_dir, .remote = remote, .growing = job->workspace};
    return vr_git(job, &fetch, error) ? vr_git_commit_of(job, git_dir, id, error) : NULL;
}

static char *find_by_name(VrCheckoutJob *job, const Choice *choice, const char *git_dir, GError **error)
{
    g_autofree char *local = g_str_has_prefix(choice->name, VR_HEADS)
                                 ? g_strconcat(VR_TRACKING, choice->name + strlen(VR_HEADS), NULL)
                                 : g_strdup(choice->extra_ref ? VR_EXTRA_REF : choice->name);
    char *commit = vr_git_commit_of(job, git_dir, local, NULL);
    if (!commit && vr_checkout_job_check(job, error))
        vr_fail(error, VR_ERROR_NOT_FOUND, "%s does not point to a commit", choice->name);
    return commit;
}

/* "MODE TYPE ID SIZE\tPATH", with "-" for no size. */
static bool scan_entry(void *data, const char *record, GError **error)
{
    TreeScan *scan = data;
    const char *id = strchrnul(record + strcspn(record, " ") + 1, ' ') + 1;
    const char *size = strchrnul(id, ' '), *path = strchrnul(size, '\t') + 1;
    if (g_str_has_prefix(record, "160000 ")) {
        if (++scan->job->submodule_count > VR_MAX_SUBMODULES)
            return vr_fail(error, VR_ERROR_TOO_LARGE, "the run has more than the limit of %d submodules",
                           VR_MAX_SUBMODULES);
        g_ptr_array_add(scan->gitlinks, g_strdup(path));
        g_ptr_array_add(scan->gitlinks, g_strndup(id, (size_t)(size - id)));
    }
    return vr_tree_size_add(&scan->job->size, g_ascii_strtoll(size, NULL, 10), error);
}

static bool run_in(VrCheckoutJob *job, const char *git_dir, const char *const *words, GError **error)
{
    return vr_git(job, &(VrGit){words, .git_dir = git_dir}, error);
}

/* What git clone would have left. */
static bool furnish(VrCheckoutJob *job, const VrClone *clone, const VrRemote *remote, const Choice *choice,
                    const char *git_dir, GError **error)
{
    const char *head = vr_remote_default_branch(remote);
    g_autofree char *tracked_head = head ? g_strconcat(VR_TRACKING, head + strlen(VR_HEADS), NULL) : NULL;
    g_autofree char *hooks = g_build_filename(git_dir, "hooks", NULL);
    g_autofree char *info = g_build_filename(git_dir, "info", NULL);
    return vr_directory_make(hooks, error) && vr_directory_make(info, error) &&
           run_in(job, git_dir, VR_WORDS("remote", "add", "origin", clone->origin), error) &&
           (!head || run_in(job, git_dir, VR_WORDS("symbolic-ref", "refs/remotes/origin/HEAD", tracked_head),
                            error)) &&
           (!choice->extra_ref || run_in(job, git_dir, VR_WORDS("update-ref", "-d", VR_EXTRA_REF), error));
}

static bool write_files(VrCheckoutJob *job, const Choice *choice, const char *commit, const char *work_tree,
                        const char *git_dir, GError **error)
{
    g_autofree char *upstream = choice->branch ? g_strconcat(VR_TRACKING, choice->branch, NULL) : NULL;
    const char *const *words =
        choice->branch ? VR_WORDS("checkout", "-qf", "-B", choice->branch, "--track", upstream, "--")
                       : VR_WORDS("checkout", "-qf", "--detach", commit, "--");
    VrGit git = {words, .git_dir = git_dir, .work_tree = work_tree, .growing = job->workspace};
    if (!choice->branch || !choice->is_pinned)
        return vr_git(job, &git, error);
    /* The branch's own tip has not been surveyed, so it is never written. */
    git.words = VR_WORDS("checkout", "-qf", "-B", choice->branch, commit, "--");
    return vr_git(job, &git, error) &&
           run_in(job, git_dir, VR_WORDS("branch", "-q", "--set-upstream-to", upstream, choice->branch),
                  error);
}

static bool uses_lfs(VrCheckoutJob *job, const char *work_tree, const char *git_dir)
{
    VrGit search = {
        VR_WORDS("grep", "-q", "--cached", "-E", "^[^#]*filter=lfs", "--", ":(top,glob)**/.gitattributes"),
        .git_dir = git_dir, .work_tree = work_tree};
    return vr_git(job, &search, NULL);
}

static json_t *describe(VrCheckoutJob *job, const VrClone *clone, const VrRemote *remote,
                        const Choice *choice, const char *git_dir, const char *commit)
{
    json_t *found = json_pack("{ss ss*}", "commit", commit, "branch", choice->branch);
    if (!clone->since)
        return found;
    const char *head = vr_remote_default_branch(remote);
    vr_json_put_str(found, "defaultBranch", head ? head + strlen(VR_HEADS) : NULL);
    if (choice->name && g_str_has_prefix(choice->name, VR_TAGS)) {
        const char *tag = choice->name + strlen(VR_TAGS);
        vr_json_put_str(found, "tag", tag);
        vr_json_put(found, "tagIsAmbiguous", find_ref(remote, VR_HEADS, tag) ? json_true() : NULL);
    }
    json_object_update_new(found, vr_changes_find(job, clone, git_dir, commit));
    return found;
}

json_t *vr_clone(VrCheckoutJob *job, const VrClone *clone, GError **error)
{
    g_autofree char *work_tree = g_build_filename(job->workspace, clone->directory, NULL);
    g_autofree char *git_dir = g_build_filename(work_tree, ".git", NULL);
    vr_checkout_job_note(job, "Fetching %s%s%s%s", clone->depth > 0 ? "the submodule " : "", clone->origin,
                         *clone->directory ? " into " : "", clone->directory);
    if (!claim_directory(job, clone->directory, error))
        return NULL;
    job->withholds_login = clone->is_untrusted && clone->depth > 0;
    g_autoptr(VrRemote) remote = vr_remote_open(job, clone->url, error);
    Choice choice;
    if (!remote || !choose_for(clone, remote, &choice, error) ||
        !vr_mirror_clone(job, remote, choice.extra_ref, work_tree, error))
        return NULL;
    if (job->checkout->mirror_released)
        job->checkout->mirror_released(job->checkout->data);
    g_autofree char *commit = choice.name && !choice.is_pinned
                                  ? find_by_name(job, &choice, git_dir, error)
                                  : find_by_id(job, remote, git_dir, clone->commit ?: clone->ref, error);
    if (!commit)
        return NULL;

    /* Counted before anything is written, since a few kilobytes of trees can name a billion files. */
    g_autoptr(GPtrArray) gitlinks = g_ptr_array_new_with_free_func(g_free);
    VrGit list = {VR_WORDS("ls-tree", "-rtlz", "--full-tree", commit), .git_dir = git_dir,
                  .on_record = scan_entry, .data = &(TreeScan){job, gitlinks}};
    int64_t bytes_before = job->size.bytes;
    if (!vr_git(job, &list, error) || !vr_share_claim(job, job->size.bytes - bytes_before, error) ||
        !furnish(job, clone, remote, &choice, git_dir, error) ||
        !write_files(job, &choice, commit, work_tree, git_dir, error))
        return NULL;
    vr_checkout_job_note(job, "Checked out %s%s%s", choice.name ?: "", choice.name ? " at " : "", commit);
    if (choice.branch && vr_str_equal(choice.branch, clone->ref) && find_ref(remote, VR_TAGS, clone->ref))
        vr_checkout_job_note(job, "A tag is named %s too; for that, write " VR_TAGS "%s", clone->ref,
                             clone->ref);
    if (uses_lfs(job, work_tree, git_dir))
        vr_checkout_job_note(job, "%s uses Git LFS, which Varroa does not fetch: those files are pointers",
                             clone->origin);
    if (!vr_submodules_clone(job, clone, git_dir, gitlinks, error))
        return NULL;
    return describe(job, clone, remote, &choice, git_dir, commit);
}

/* What a checkout's ref means, among the refs that the server has just listed. */
#include <string.h>

#include "repository.h"
#include "varroa/base/text.h"
#include "varroa/model/ref_pattern.h"

#define MAX_SUGGESTIONS 2000

/* The remote's own copy of @prefix and @ref joined, if it has that ref. */
const char *vr_remote_find_ref(const VrRemote *remote, const char *prefix, const char *ref)
{
    g_autofree char *name = g_strconcat(prefix, ref, NULL);
    void *found = NULL;
    g_hash_table_lookup_extended(remote->refs, name, &found, NULL);
    return found;
}

bool vr_ref_is_mirrored(const char *name)
{
    return g_str_has_prefix(name, VR_HEADS) || g_str_has_prefix(name, VR_TAGS);
}

/* The id of a ref whose own starts with @digits, if there is just one such. */
static const char *find_tip(const VrRemote *remote, const char *digits)
{
    const char *found = NULL, *tip;
    vr_table_foreach (remote->refs, tip) {
        if (g_ascii_strncasecmp(tip, digits, strlen(digits)) != 0)
            continue;
        if (found && !vr_str_equal(found, tip))
            return NULL;
        found = tip;
    }
    return found;
}

static bool no_such_ref(const VrRemote *remote, const char *ref, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    GHashTableIter refs;
    g_hash_table_iter_init(&refs, remote->refs);
    for (void *name; names->len < MAX_SUGGESTIONS && g_hash_table_iter_next(&refs, &name, NULL);) {
        if (vr_ref_is_mirrored(name) && vr_check_git_ref(name, NULL))
            g_ptr_array_add(names, strchr((char *)name + strlen("refs/"), '/') + 1);
    }
    g_ptr_array_add(names, NULL);
    g_autofree char *hint = vr_text_suggest(ref, (const char *const *)names->pdata);
    return vr_fail(error, VR_ERROR_NOT_FOUND, "it has no branch, tag or ref \"%s\"%s", ref,
                   *hint ? hint : "; git ls-remote lists those that it has");
}

/* Whoever may not make the branch refs/heads/x may often still push a tag of that whole name. */
static const char *find_named(const VrRemote *remote, const char *ref)
{
    const char *name = vr_remote_find_ref(remote, "", ref);
    if (vr_ref_is_mirrored(ref))
        return name;
    for (const char *const *prefix = VR_WORDS(VR_HEADS, VR_TAGS, "refs/"); *prefix && !name; prefix++)
        name = vr_remote_find_ref(remote, *prefix, ref);
    return name;
}

static bool choose(const VrRemote *remote, const char *ref, GStrv refspecs, GPtrArray *names, GError **error)
{
    if (vr_ref_is_pattern(ref)) {
        g_auto(GStrv) matches = vr_ref_pattern_match(ref, refspecs, remote->refs, error);
        for (char **name = matches; name && *name; name++)
            g_ptr_array_add(names, (void *)vr_remote_find_ref(remote, "", *name));
        return matches != NULL;
    }
    const char *name = NULL;
    bool is_hex = ref && vr_git_ref_is_hex(ref);
    if (!ref || vr_str_equal(ref, "HEAD")) {
        name = vr_remote_default_branch(remote) ?: vr_remote_find_ref(remote, "", "HEAD");
        if (!name)
            return vr_fail(error, VR_ERROR_NOT_FOUND, "it has no default branch; name a ref, as in URL#main");
    } else if (!is_hex || strlen(ref) != remote->id_length) {
        /* A whole id means that commit, whatever a branch may be called. */
        name = find_named(remote, ref);
        if (!name && !is_hex)
            return no_such_ref(remote, ref, error);
    }
    if (name)
        g_ptr_array_add(names, (void *)name);
    return true;
}

bool vr_choice_make(const VrClone *clone, const VrRemote *remote, VrChoice *choice, GError **error)
{
    *choice = (VrChoice){.names = g_ptr_array_new()};
    if (g_hash_table_size(remote->refs) == 0)
        return vr_fail(error, VR_ERROR_NOT_FOUND, "the repository is empty; push a commit to it first");
    /* A forge may announce a pull request before its ref is there, and a branch may be gone by a retry. */
    if (!choose(remote, clone->ref, clone->options->refspecs, choice->names, clone->commit ? NULL : error) &&
        !clone->commit)
        return false;
    const char *digits = clone->commit ?: choice->names->len == 0 ? clone->ref : NULL;
    if (digits)
        choice->id = g_ascii_strdown(find_tip(remote, digits) ?: digits, -1);
    return true;
}

void vr_choice_clear(VrChoice *choice)
{
    g_clear_pointer(&choice->names, g_ptr_array_unref);
    g_free(choice->id);
}

const char *vr_remote_commit_at(const VrRemote *remote, const char *name)
{
    g_autofree char *peeled = g_strconcat(name, "^{}", NULL);
    return g_hash_table_lookup(remote->refs, peeled) ?: g_hash_table_lookup(remote->refs, name);
}

/* "TIME ID". */
static bool note_time(void *times, const char *record, GError **error)
{
    char *id;
    int64_t time = g_ascii_strtoll(record, &id, 10);
    g_hash_table_insert(times, g_strdup(id + (*id == ' ')), g_memdup2(&time, sizeof time));
    return true;
}

const char *vr_choice_settle(VrCheckoutJob *job, const VrChoice *choice, const VrRemote *remote,
                             const char *git_dir)
{
    const char *const *names = (const char *const *)choice->names->pdata;
    if (choice->names->len < 2)
        return choice->names->len ? names[0] : NULL;
    g_autoptr(GString) ids = g_string_new(NULL);
    for (guint i = 0; i < choice->names->len; i++) {
        if (vr_str_equal(vr_remote_commit_at(remote, names[i]), choice->id))
            return names[i];
        g_string_append_printf(ids, "%s\n", vr_remote_commit_at(remote, names[i]));
    }
    if (choice->id)
        return NULL;
    g_autoptr(GHashTable) times = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    vr_git(job,
           &(VrGit){VR_WORDS("rev-list", "--no-walk", "--timestamp", "--stdin"), .git_dir = git_dir,
                    .input = ids, .lines = true, .on_record = note_time, .data = times},
           NULL);
    const char *newest = NULL;
    int64_t latest = 0;
    for (guint i = 0; i < choice->names->len; i++) {
        const int64_t *time = g_hash_table_lookup(times, vr_remote_commit_at(remote, names[i]));
        if (time && (!newest || *time > latest)) {
            newest = names[i];
            latest = *time;
        }
    }
    return newest;
}

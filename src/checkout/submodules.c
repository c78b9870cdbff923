/* Git's own recursion would connect unchecked, so each submodule is cloned like any other repository. */
#include <string.h>

#include "checkout_private.h"
#include "varroa/base/text.h"

#define MAX_DEPTH 8
#define MAX_SETTINGS_BYTES ((size_t)1 << 20)

/* A .gitmodules file. */
typedef struct {
    GHashTable *values;   /* by key, as "submodule.NAME.url" */
    GHashTable *sections; /* "submodule.NAME", by path */
    size_t bytes;
} Modules;

/* "KEY\nVALUE". */
static bool take_setting(void *data, const char *record, GError **error)
{
    Modules *modules = data;
    const char *newline = strchr(record, '\n');
    modules->bytes += strlen(record);
    if (modules->bytes > MAX_SETTINGS_BYTES)
        return vr_fail(error, VR_ERROR_TOO_LARGE, ".gitmodules is larger than the limit of 1 MiB");
    if (!newline || !g_str_has_prefix(record, "submodule."))
        return true;
    char *key = g_strndup(record, (size_t)(newline - record));
    if (g_str_has_suffix(key, ".path"))
        g_hash_table_insert(modules->sections, g_strdup(newline + 1),
                            g_strndup(key, strlen(key) - strlen(".path")));
    g_hash_table_insert(modules->values, key, g_strdup(newline + 1));
    return true;
}

static const char *setting(const Modules *modules, const char *section, const char *name)
{
    g_autofree char *key = section ? g_strconcat(section, ".", name, NULL) : NULL;
    return key ? g_hash_table_lookup(modules->values, key) : NULL;
}

/* A refused URL may hold a password or a token, before its last "@" or in its query. */
static char *without_login(const char *url)
{
    g_autoptr(GRegex) login = g_regex_new("^([a-zA-Z+]+://)?.*@", G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    g_autofree char *bare = g_regex_replace(login, url, -1, 0, "\\1****@", 0, NULL);
    return vr_text_printable(bare ?: "", bare ? (gssize)strcspn(bare, "?#") : 0, 300);
}

static bool clone_submodule(VrCheckoutJob *job, const VrClone *parent, const char *git_dir,
                            const Modules *modules, const char *path, const char *commit, GError **error)
{
    g_autofree char *directory = g_build_filename(parent->directory, path, NULL);
    const char *section = g_hash_table_lookup(modules->sections, path);
    const char *named = setting(modules, section, "url");
    if (!named || vr_str_equal(setting(modules, section, "update"), "none")) {
        vr_checkout_job_note(job, "Left the submodule %s empty, since .gitmodules %s", directory,
                             named ? "says update = none" : "has no URL for it");
        return true;
    }
    if (parent->depth == MAX_DEPTH)
        return vr_fail(error, VR_ERROR_TOO_LARGE, "submodules are nested deeper than the limit of %d",
                       MAX_DEPTH);
    g_autoptr(VrRepositoryUrl) url = vr_repository_url_resolve(parent->url, named, error);
    if (!url) {
        g_autofree char *shown = without_login(named);
        g_prefix_error(error, "its URL is \"%s\", but ", shown);
        return false;
    }

    g_autofree char *origin = vr_repository_url_format(url);
    g_autofree char *key = g_strconcat(section, ".url", NULL);
    VrClone clone = {.url = url,
                     .origin = origin,
                     .ref = commit,
                     .directory = directory,
                     .depth = parent->depth + 1,
                     .is_untrusted = parent->is_untrusted};
    json_auto_t *found = vr_clone(job, &clone, error);
    /* With its URL set, git counts it as initialized. */
    return found && vr_git(job, &(VrGit){VR_WORDS("config", key, origin), .git_dir = git_dir}, error);
}

bool vr_submodules_clone(VrCheckoutJob *job, const VrClone *parent, const char *git_dir,
                         const GPtrArray *gitlinks, GError **error)
{
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) sections = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Modules modules = {values, sections};
    g_autofree char *file = g_build_filename(job->workspace, parent->directory, ".gitmodules", NULL);
    /* From the commit and without includes, so that it cannot lead to a file of this machine. */
    VrGit list = {VR_WORDS("config", "--blob", "HEAD:.gitmodules", "--no-includes", "--list", "-z"),
                  .git_dir = git_dir, .on_record = take_setting, .data = &modules};
    if (gitlinks->len > 0 && lstat(file, &(struct stat){0}) == 0 && !vr_git(job, &list, error))
        return false;

    for (guint i = 0; i < gitlinks->len; i += 2) {
        if (!clone_submodule(job, parent, git_dir, &modules, gitlinks->pdata[i], gitlinks->pdata[i + 1],
                             error)) {
            g_autofree char *shown = vr_text_printable(gitlinks->pdata[i], -1, 200);
            g_prefix_error(error, "submodule %s: ", shown);
            return false;
        }
    }
    return true;
}

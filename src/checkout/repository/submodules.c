/* Git's own recursion would connect unchecked, so each submodule is cloned like any other repository. */
#include <string.h>

#include "repository.h"
#include "varroa/base/text.h"

#define MAX_DEPTH 8
#define MAX_SUBMODULES 200

/* A .gitmodules file. */
typedef struct {
    GHashTable *values;   /* by key, as "submodule.NAME.url" */
    GHashTable *sections; /* "submodule.NAME", by path */
} Modules;

/* "KEY\nVALUE". */
static bool take_setting(void *data, const char *record, GError **error)
{
    Modules *modules = data;
    const char *newline = strchr(record, '\n');
    if (!newline || !g_str_has_prefix(record, "submodule."))
        return true;
    char *key = g_strndup(record, (size_t)(newline - record));
    if (g_str_has_suffix(key, ".path") && strlen(key) > strlen("submodule..path"))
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

/* What git submodule update --remote follows. NULL is the server's default branch. */
static const char *tracked_branch(const VrRepository *parent, const char *named)
{
    return vr_str_equal(named, ".") ? vr_repository_branch(parent) : named;
}

static bool clone_submodule(VrCheckoutJob *job, const VrRepository *repository, VrPart *part,
                            const Modules *modules, const VrFile *place, GError **error)
{
    const VrClone *parent = repository->clone;
    g_autofree char *directory = g_build_filename(parent->directory, place->path, NULL);
    const char *section = g_hash_table_lookup(modules->sections, place->path);
    const char *named = setting(modules, section, "url");
    if (!named || vr_str_equal(setting(modules, section, "update"), "none")) {
        vr_checkout_job_note(job, "Left the submodule %s empty, since .gitmodules %s", directory,
                             named ? "says update = none" : "has no URL for it");
        return true;
    }
    if (parent->nesting == MAX_DEPTH)
        return vr_fail(error, VR_ERROR_TOO_LARGE, "submodules are nested deeper than the limit of %d",
                       MAX_DEPTH);
    g_autoptr(VrRepositoryUrl) url = vr_repository_url_resolve(parent->url, named, error);
    if (!url) {
        g_autofree char *shown = without_login(named);
        g_prefix_error(error, "its URL is \"%s\", but ", shown);
        return false;
    }
    const VrCloneOptions *outer = parent->options;
    const char *branch =
        outer->submodule_tracking ? tracked_branch(repository, setting(modules, section, "branch")) : NULL;
    g_autofree char *ref = branch ? g_strconcat(VR_HEADS, branch, NULL) : NULL;
    if (ref && !vr_check_git_ref(ref, NULL))
        return vr_fail(error, VR_ERROR_INVALID, "its branch in .gitmodules is not a branch's name");

    g_autofree char *origin = vr_repository_url_format(url);
    const VrCloneOptions options = {.depth = outer->submodule_depth,
                                    .no_lfs = outer->no_lfs,
                                    .submodules = outer->submodules == VR_SUBMODULES_TOP ? VR_SUBMODULES_NONE
                                                                                         : outer->submodules,
                                    .submodule_depth = outer->submodule_depth,
                                    .submodule_tracking = outer->submodule_tracking};
    const VrClone clone = {.url = url,
                           .origin = origin,
                           .ref = outer->submodule_tracking
                                      ? ref
                                      : vr_file_hex_id(place, repository->objects->id_length, (VrHexId){0}),
                           .directory = directory,
                           .options = &options,
                           .nesting = parent->nesting + 1,
                           .is_untrusted = parent->is_untrusted};
    json_auto_t *found = vr_clone(job, &clone, error);
    /* With its URL set, git counts it as initialized. */
    vr_git_directory_configure(part->git, "submodule", section + strlen("submodule."), "url", origin);
    return found != NULL;
}

bool vr_submodules_clone(VrCheckoutJob *job, const VrRepository *parent, VrPart *part, GError **error)
{
    g_autoptr(GPtrArray) places = g_ptr_array_new();
    vr_file_list_foreach (part->files, file) {
        if (S_ISDIR(file->mode) && !file->is_skipped &&
            parent->clone->options->submodules != VR_SUBMODULES_NONE)
            g_ptr_array_add(places, file);
    }
    job->submodule_count += places->len;
    if (job->submodule_count > MAX_SUBMODULES)
        return vr_fail(error, VR_ERROR_TOO_LARGE, "the run has more than the limit of %d submodules",
                       MAX_SUBMODULES);

    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) sections = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Modules modules = {values, sections};
    if (places->len > 0 && vr_file_list_find(parent->settings, ".gitmodules") &&
        !vr_git_read_settings(job, parent->objects->git_dir, parent->commit, ".gitmodules", take_setting,
                              &modules, error)) {
        g_prefix_error(error, "cannot read .gitmodules: ");
        return false;
    }

    for (guint i = 0; i < places->len; i++) {
        const VrFile *place = places->pdata[i];
        if (!clone_submodule(job, parent, part, &modules, place, error)) {
            g_autofree char *shown = vr_text_printable(place->path, -1, 200);
            g_prefix_error(error, "submodule %s: ", shown);
            return false;
        }
    }
    return true;
}

/* Of a .lfsconfig, only an address and two lists of patterns are read, so it can name no program. */
#include <string.h>

#include "lfs_private.h"
#include "varroa/base/text.h"
#include "varroa/model/glob.h"

#define CONFIG_FILE ".lfsconfig"
#define MAX_PATTERNS 100

void vr_lfs_config_clear(VrLfsConfig *config)
{
    vr_secret_free(config->url);
    g_free(config->include);
    g_free(config->exclude);
}

static bool take_entry(void *is_file, const char *record, GError **error)
{
    *(bool *)is_file = g_str_has_prefix(record, "100");
    return true;
}

/* "KEY\nVALUE". */
static bool take_setting(void *data, const char *record, GError **error)
{
    VrLfsConfig *config = data;
    const char *newline = strchr(record, '\n'), *value = newline && newline[1] ? newline + 1 : NULL;
    if (g_str_has_prefix(record, "lfs.url\n") ||
        (g_str_has_prefix(record, "remote.origin.lfsurl\n") && !config->url))
        vr_str_set(&config->url, value);
    else if (g_str_has_prefix(record, "lfs.fetchinclude\n"))
        vr_str_set(&config->include, value);
    else if (g_str_has_prefix(record, "lfs.fetchexclude\n"))
        vr_str_set(&config->exclude, value);
    return true;
}

static bool check_patterns(const char *list, GError **error)
{
    g_auto(GStrv) patterns = g_strsplit(list ?: "", ",", -1);
    return g_strv_length(patterns) <= MAX_PATTERNS ||
           vr_fail(error, VR_ERROR_TOO_LARGE, "a list has more than the limit of %d patterns", MAX_PATTERNS);
}

bool vr_lfs_config_read(VrCheckoutJob *job, const VrLfsRequest *request, VrLfsConfig *config, GError **error)
{
    bool is_file = false;
    VrGit find = {.words = VR_WORDS("ls-tree", "-z", "--full-tree", request->commit, "--", CONFIG_FILE),
                  .git_dir = request->git_dir,
                  .on_record = take_entry,
                  .data = &is_file};
    if (vr_git(job, &find, error) &&
        (!is_file || vr_git_read_settings(job, request->git_dir, request->commit, CONFIG_FILE, take_setting,
                                          config, error)) &&
        check_patterns(config->include, error) && check_patterns(config->exclude, error))
        return true;
    g_prefix_error(error, "cannot read " CONFIG_FILE ": ");
    return false;
}

static void add_glob(GPtrArray *globs, const char *before, const char *pattern, const char *after)
{
    g_autofree char *text = g_strconcat(before, pattern, after, NULL);
    VrGlob *glob = vr_glob_parse(text, NULL);
    if (glob)
        g_ptr_array_add(globs, glob);
}

/* As in a .gitignore, a pattern with no inner slash applies at any depth, and a directory stands for all that
 * is in it. */
static GPtrArray *parse_patterns(const char *list)
{
    GPtrArray *globs = g_ptr_array_new_with_free_func((GDestroyNotify)vr_glob_free);
    g_auto(GStrv) patterns = g_strsplit(list ?: "", ",", -1);
    for (char **each = patterns; *each; each++) {
        const char *pattern = g_strstrip(*each), *slash = strchr(pattern, '/');
        if (!*pattern)
            continue;
        const char *start = slash && slash[1] ? "./" : "**/";
        add_glob(globs, start, pattern, "");
        add_glob(globs, start, pattern, "/**");
    }
    return globs;
}

static bool any_matches(const GPtrArray *globs, const char *name)
{
    for (guint i = 0; i < globs->len; i++) {
        if (vr_glob_matches(globs->pdata[i], name))
            return true;
    }
    return false;
}

size_t vr_lfs_config_select(const VrLfsConfig *config, const VrLfsRequest *request)
{
    g_autoptr(GPtrArray) include = parse_patterns(config->include), exclude = parse_patterns(config->exclude);
    size_t count = 0;
    for (size_t i = 0; i < request->count; i++) {
        VrLfsFile *file = &request->files[i];
        file->is_left_out =
            (include->len > 0 && !any_matches(include, file->name)) || any_matches(exclude, file->name);
        count += file->is_left_out;
    }
    return count;
}

#include "varroa/model/glob.h"

#include <fnmatch.h>
#include <locale.h>
#include <string.h>

#include "varroa/base/text.h"

#define MAX_PARTS 64 /* each has a bit of a progress */

static bool has_wildcard(const char *text)
{
    return strpbrk(text, "*?[\\") != NULL;
}

static bool is_any_depth(const char *part)
{
    return vr_str_equal(part, "**");
}

static GStrv split_parts(const char *text)
{
    g_auto(GStrv) written = g_strsplit(text, "/", -1);
    g_autoptr(GStrvBuilder) parts = g_strv_builder_new();
    for (char **part = written; *part; part++) {
        if (**part && !vr_str_equal(*part, "."))
            g_strv_builder_add(parts, *part);
    }
    if (g_str_has_suffix(text, "/") || !has_wildcard(text))
        g_strv_builder_add(parts, "**");
    return g_strv_builder_end(parts);
}

VrGlob *vr_glob_parse(const char *text, GError **error)
{
    g_auto(GStrv) parts = split_parts(text);
    guint count = g_strv_length(parts), fixed = 0;
    if (!*text || *text == '/' || g_strv_contains((const char *const *)parts, "..") || count > MAX_PARTS) {
        vr_fail(error, VR_ERROR_INVALID,
                "must be a pattern inside the workspace, such as build/*.xml: no leading \"/\", no \"..\", "
                "and at most %d parts",
                MAX_PARTS);
        return NULL;
    }
    while (!has_wildcard(parts[fixed]))
        fixed++;
    VrGlob *glob = g_new(VrGlob, 1);
    *glob = (VrGlob){.parts = g_steal_pointer(&parts), .fixed = fixed};
    return glob;
}

const char *const vr_ant_default_excludes[] = {"**/*~",
                                               "**/#*#",
                                               "**/.#*",
                                               "**/%*%",
                                               "**/._*",
                                               "**/CVS/**",
                                               "**/.cvsignore",
                                               "**/SCCS/**",
                                               "**/vssver.scc",
                                               "**/.svn/**",
                                               "**/.DS_Store",
                                               "**/.git/**",
                                               "**/.gitattributes",
                                               "**/.gitignore",
                                               "**/.gitmodules",
                                               "**/.hg/**",
                                               "**/.hgignore",
                                               "**/.hgsub",
                                               "**/.hgsubstate",
                                               "**/.hgtags",
                                               "**/.bzr/**",
                                               "**/.bzrignore",
                                               NULL};

VrGlob *vr_glob_from_ant(const char *text, bool any_case)
{
    g_autoptr(GString) pattern = g_string_new(text);
    g_string_replace(pattern, "\\", "/", 0);
    g_string_replace(pattern, "[", "\\[", 0);
    if (g_ascii_isalpha(*pattern->str) && g_str_has_prefix(pattern->str + 1, ":/"))
        return NULL;
    /* A last part with a wildcard keeps a plain name from meaning a directory. */
    bool is_plain = !has_wildcard(pattern->str) && !g_str_has_suffix(pattern->str, "/");
    const char *last = strrchr(pattern->str, '/') ? strrchr(pattern->str, '/') + 1 : pattern->str;
    if (is_plain && (!*last || vr_str_equal(last, ".") || vr_str_equal(last, "..")))
        return NULL;
    if (is_plain)
        g_string_insert_c(pattern, last - pattern->str, '\\');
    VrGlob *glob = vr_glob_parse(pattern->str, NULL);
    if (glob && any_case) {
        glob->fixed = 0;
        glob->any_case = true;
    }
    return glob;
}

void vr_glob_free(VrGlob *glob)
{
    g_strfreev(glob->parts);
    g_free(glob);
}

/* In the C locale, "?" would stand for one byte of a character. */
static bool fits(const VrGlob *glob, const char *part, const char *name)
{
    static locale_t utf8;
    static gsize is_made;
    if (g_once_init_enter(&is_made)) {
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
        g_once_init_leave(&is_made, 1);
    }
    locale_t before = uselocale(g_str_is_ascii(name) ? NULL : utf8);
    int outcome = fnmatch(part, name, glob->any_case ? FNM_CASEFOLD : 0);
    uselocale(before);
    return outcome == 0;
}

/* On a mismatch only the latest "**" need take one more name, so the time is never exponential. */
bool vr_glob_matches(const VrGlob *glob, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    char **part = glob->parts, **name = names, **after_wild = NULL, **resume = NULL;
    while (*name) {
        if (is_any_depth(*part)) {
            after_wild = ++part;
            resume = name;
        } else if (*part && fits(glob, *part, *name)) {
            part++;
            name++;
        } else if (after_wild) {
            part = after_wild;
            name = ++resume;
        } else {
            return false;
        }
    }
    while (is_any_depth(*part))
        part++;
    return !*part;
}

/* A "**" may stand for no name at all, so whoever is at one is at the next part too. */
static uint64_t arrive_at(const VrGlob *glob, guint index)
{
    if (!glob->parts[index])
        return 0;
    return UINT64_C(1) << index | (is_any_depth(glob->parts[index]) ? arrive_at(glob, index + 1) : 0);
}

uint64_t vr_glob_progress(const VrGlob *glob, const char *directory)
{
    g_auto(GStrv) names = g_strsplit(directory, "/", -1);
    uint64_t progress = arrive_at(glob, 0);
    for (char **name = names; *name; name++) {
        uint64_t next = 0;
        for (guint i = 0; glob->parts[i]; i++) {
            if (!(progress >> i & 1))
                continue;
            if (is_any_depth(glob->parts[i]))
                next |= arrive_at(glob, i);
            else if (fits(glob, glob->parts[i], *name))
                next |= arrive_at(glob, i + 1);
        }
        progress = next;
    }
    return progress;
}

bool vr_glob_matches_all_below(const VrGlob *glob, const char *directory)
{
    guint last = g_strv_length(glob->parts) - 1;
    if (last > 0 && vr_str_equal(glob->parts[last], "*"))
        last--;
    return is_any_depth(glob->parts[last]) && vr_glob_progress(glob, directory) >> last & 1;
}

static guint count_names(const char *directory)
{
    g_auto(GStrv) names = g_strsplit(directory, "/", -1);
    return g_strv_length(names);
}

bool vr_glob_starts_with(const VrGlob *glob, const char *directory)
{
    return count_names(directory) <= glob->fixed && vr_glob_progress(glob, directory) != 0;
}

char *vr_glob_narrow(const VrGlob *glob, const char *directory, int *depth)
{
    GString *below = g_string_new(NULL);
    guint level = count_names(directory);
    for (; level < glob->fixed; level++)
        g_string_append_printf(below, "%s/", glob->parts[level]);
    *depth = g_strv_contains((const char *const *)glob->parts, "**")
                 ? -1
                 : (int)(g_strv_length(glob->parts) - level);
    return g_string_free(below, FALSE);
}

char *vr_glob_rough_name(const VrGlob *glob)
{
    const char *last = glob->parts[g_strv_length(glob->parts) - 1];
    return glob->any_case || strchr(last, '[') ? g_strdup("*") : g_strdelimit(g_strdup(last), "?\\`", '*');
}

/* Other tools give these a meaning, and here they would quietly match the wrong files, or none. */
static bool check_dialect(const char *part, GError **error)
{
    for (const char *at = part; *at; at++) {
        const char *bracket_end = *at == '[' && at[1] ? strchr(at + 2, ']') : NULL;
        if (bracket_end)
            at = bracket_end;
        else if (*at == '\\' && at[1])
            at++;
        else if (*at == ',')
            return vr_fail(
                error, VR_ERROR_INVALID,
                "must be one pattern, with no list or {a,b}; give each separately, as in --results "
                "'*.xml' --results '*.json', and write [,] for a comma in a name");
        else if (g_str_has_prefix(at, "**") && !is_any_depth(part))
            return vr_fail(error, VR_ERROR_INVALID,
                           "must have ** only as a whole part; write **/*.xml for any depth, or *.xml for "
                           "one directory");
    }
    return true;
}

bool vr_check_glob(const char *text, GError **error)
{
    g_autoptr(VrGlob) glob = vr_glob_parse(text, error);
    for (char **part = glob ? glob->parts : NULL; part && *part; part++) {
        if (!check_dialect(*part, error))
            return false;
    }
    return glob != NULL;
}

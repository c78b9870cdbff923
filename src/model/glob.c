#include "varroa/model/glob.h"

#include <fnmatch.h>
#include <string.h>

#include "varroa/base/text.h"

#define MAX_PARTS 64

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
    GString *start = g_string_new(".");
    for (; !has_wildcard(parts[fixed]); fixed++)
        g_string_append_printf(start, "/%s", parts[fixed]);
    /* The dot lets a search go through a link to a directory. */
    if (has_wildcard(text) || g_str_has_suffix(text, "/"))
        g_string_append(start, "/.");

    VrGlob *glob = g_new(VrGlob, 1);
    *glob = (VrGlob){.start = g_string_free(start, FALSE),
                     .name = is_any_depth(parts[count - 1]) ? "*" : parts[count - 1],
                     .depth = g_strv_contains((const char *const *)parts, "**") ? -1 : (int)(count - fixed)};
    glob->parts = g_steal_pointer(&parts);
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
    /* A last part with a wildcard keeps a plain name from meaning a directory. */
    bool is_plain = !has_wildcard(pattern->str) && !g_str_has_suffix(pattern->str, "/");
    const char *last = strrchr(pattern->str, '/') ? strrchr(pattern->str, '/') + 1 : pattern->str;
    if (is_plain && (!*last || vr_str_equal(last, ".") || vr_str_equal(last, "..")))
        return NULL;
    if (is_plain)
        g_string_insert_c(pattern, last - pattern->str, '\\');
    VrGlob *glob = vr_glob_parse(pattern->str, NULL);
    if (glob && any_case) {
        vr_str_set(&glob->start, "./.");
        glob->name = "*";
        glob->depth = glob->depth < 0 ? -1 : (int)g_strv_length(glob->parts);
        glob->any_case = true;
    }
    return glob;
}

void vr_glob_free(VrGlob *glob)
{
    g_strfreev(glob->parts);
    g_free(glob->start);
    g_free(glob);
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
        } else if (*part && fnmatch(*part, *name, glob->any_case ? FNM_CASEFOLD : 0) == 0) {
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

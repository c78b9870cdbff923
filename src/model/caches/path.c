#include <string.h>

#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/cache.h"
#include "varroa/model/schema.h"

static size_t root_length(const char *path)
{
    if (g_ascii_isalpha(path[0]) && path[1] == ':' && (path[2] == '/' || path[2] == '\\'))
        return 3;
    return g_str_has_prefix(path, "~/") ? 2 : path[0] == '/';
}

bool vr_cache_path_is_relative(const char *path)
{
    return root_length(path) == 0;
}

bool vr_check_cache_path(const char *text, GError **error)
{
    g_autofree char *rest = g_strdelimit(g_ascii_strdown(text + root_length(text), -1), "\\", '/');
    g_auto(GStrv) parts = g_strsplit(rest, "/", -1);
    if (vr_path_is_contained(rest) && !vr_str_equal(text, "~") &&
        !g_strv_contains((const char *const *)parts, ".git"))
        return true;
    return vr_fail(
        error, VR_ERROR_INVALID,
        "must be a directory such as node_modules, ~/.m2 or /root/.cache, with no \".\", \"..\" or "
        ".git in it");
}

bool vr_check_caches_apart(const json_t *caches, GError **error)
{
    for (size_t i = 0; i < json_array_size(caches); i++) {
        g_autofree char *inner = g_strconcat(vr_json_text(json_array_get(caches, i), "path"), "/", NULL);
        for (size_t other = 0; other < json_array_size(caches); other++) {
            g_autofree char *outer =
                g_strconcat(vr_json_text(json_array_get(caches, other), "path"), "/", NULL);
            if (other != i && g_str_has_prefix(inner, outer))
                return vr_fail_field(
                    error, "caches",
                    "one directory is given twice, or is inside another; keep one of the two");
        }
    }
    return true;
}

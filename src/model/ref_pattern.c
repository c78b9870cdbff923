#include "varroa/model/ref_pattern.h"

#include <string.h>

#include "varroa/base/text.h"
#include "varroa/model/refspec.h"
#include "varroa/model/repository.h"

#define MAX_STEPS "20000" /* of matching one name */
#define REMOTES "refs/remotes/"
#define TAGS "refs/tags/"

bool vr_ref_is_pattern(const char *ref)
{
    return ref && (*ref == ':' || strpbrk(ref, "* "));
}

static char *wildcards_to_regex(const char *specifier)
{
    g_autofree char *escaped = g_regex_escape_string(specifier, -1);
    GString *regex = g_string_new(escaped);
    g_string_replace(regex, "\\*\\*", ".*", 0);
    g_string_replace(regex, "\\*", "[^/]*", 0);
    return g_string_free(regex, FALSE);
}

static bool check_wildcards(const char *specifier, GError **error)
{
    g_autofree char *name = g_strdelimit(g_strdup(specifier), "*", 'x');
    return vr_check_git_ref(name, error);
}

static GRegex *compile(const char *specifier, GError **error)
{
    if (*specifier != ':' && !check_wildcards(specifier, error))
        return NULL;
    g_autofree char *body = *specifier == ':' ? g_strdup(specifier + 1) : wildcards_to_regex(specifier);
    g_autofree char *whole = g_strconcat("(*LIMIT_MATCH=" MAX_STEPS ")\\A(?:", body, ")\\z", NULL);
    /* Alone too, since "a)(b" would pair up with the brackets around it. */
    g_autoptr(GRegex) alone = *body ? g_regex_new(body, 0, 0, NULL) : NULL;
    GRegex *regex = alone ? g_regex_new(whole, 0, 0, NULL) : NULL;
    if (!regex)
        vr_fail(error, VR_ERROR_INVALID,
                "what follows the \":\" of a branch pattern must be a regular expression");
    return regex;
}

bool vr_check_ref_or_pattern(const char *ref, GError **error)
{
    if (!vr_ref_is_pattern(ref))
        return vr_check_git_ref(ref, error);
    if (strlen(ref) > VR_REF_PATTERN_MAX_BYTES || !g_utf8_validate(ref, -1, NULL))
        return vr_fail(error, VR_ERROR_INVALID, "a branch pattern is UTF-8 text of at most %d bytes",
                       VR_REF_PATTERN_MAX_BYTES);
    g_auto(GStrv) specifiers = g_strsplit(ref, " ", -1);
    for (char **specifier = specifiers; *specifier; specifier++) {
        g_autoptr(GRegex) regex = compile(*specifier, error);
        if (!regex)
            return false;
    }
    return true;
}

/* The form of the @local ref's name that @specifier is written in, or NULL if it cannot mean that ref. The
 * git plugin knows a branch as "origin/main", and a tag by its full name. */
static const char *name_for(const char *specifier, const char *local, const char *source)
{
    /* Someone who may not push a branch can often push a tag, so "**" alone takes none. */
    if (g_str_has_prefix(local, TAGS)) {
        if (!strstr(specifier, "tags"))
            return NULL;
        return g_str_has_prefix(specifier, "tags/") ? local + strlen("refs/") : local;
    }
    if (g_str_has_prefix(specifier, "refs/") && !g_str_has_prefix(specifier, REMOTES))
        return source;
    if (!g_str_has_prefix(local, REMOTES))
        return NULL;
    if (g_str_has_prefix(specifier, REMOTES))
        return local;
    if (g_str_has_prefix(specifier, "remotes/"))
        return local + strlen("refs/");
    const char *qualified = local + strlen(REMOTES), *slash = strchr(qualified, '/');
    bool names_remote = *specifier == ':' || g_str_has_prefix(specifier, "*/") ||
                        g_str_has_prefix(specifier, "**") || !slash ||
                        strncmp(specifier, qualified, (size_t)(slash + 1 - qualified)) == 0;
    return names_remote ? qualified : slash + 1;
}

/* Adds the server's names that match to @found, in order. */
static bool add_matches(const char *specifier, GHashTable *fetched, GPtrArray *found, GError **error)
{
    g_autoptr(GRegex) regex = compile(specifier, error);
    if (!regex)
        return false;
    guint first = found->len;
    GHashTableIter each;
    g_hash_table_iter_init(&each, fetched);
    for (void *local, *source; g_hash_table_iter_next(&each, &local, &source);) {
        const char *name = name_for(specifier, local, source);
        g_autoptr(GError) fault = NULL;
        if (name && g_regex_match_full(regex, name, -1, 0, 0, NULL, &fault)) {
            g_ptr_array_add(found, g_strdup(source));
            g_hash_table_iter_remove(&each);
        } else if (fault) {
            return vr_fail(error, VR_ERROR_INVALID,
                           "the branch pattern \"%s\" takes more than the limit of " MAX_STEPS
                           " steps to match %s; simplify it",
                           specifier, name);
        }
    }
    if (found->len > first)
        qsort(found->pdata + first, found->len - first, sizeof(char *), vr_compare_strings);
    return true;
}

GStrv vr_ref_pattern_match(const char *pattern, GStrv refspecs, GHashTable *refs, GError **error)
{
    g_autoptr(GHashTable) fetched = vr_refspecs_apply(refspecs, refs, error);
    if (!fetched)
        return NULL;
    GHashTableIter each;
    g_hash_table_iter_init(&each, refs);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);) {
        if (g_str_has_prefix(name, TAGS) && vr_check_git_ref(name, NULL))
            g_hash_table_insert(fetched, g_strdup(name), g_strdup(name));
    }

    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) specifiers = g_strsplit(pattern, " ", -1);
    for (char **specifier = specifiers; *specifier; specifier++) {
        if (!add_matches(*specifier, fetched, found, error))
            return NULL;
    }
    if (found->len == 0) {
        vr_fail(error, VR_ERROR_NOT_FOUND,
                "no branch or tag matches \"%s\"; git ls-remote lists those that it has", pattern);
        return NULL;
    }
    g_ptr_array_add(found, NULL);
    return (GStrv)g_ptr_array_free(g_steal_pointer(&found), FALSE);
}

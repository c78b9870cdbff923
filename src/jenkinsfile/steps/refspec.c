#include "refspec.h"

#include <string.h>

#include "varroa/base/text.h"
#include "varroa/model/repository.h"

#define WHOLE_ID_LENGTH 40
#define TRACKING "refs/remotes/origin/"
#define HEADS "refs/heads/"

const char *vr_specifier_ref(const char *specifier)
{
    static const char *const prefixes[] = {"*/", "**/", "origin/", "remotes/origin/", TRACKING};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(specifier, prefixes[i]))
            return specifier + strlen(prefixes[i]);
    }
    return specifier;
}

bool vr_specifier_is_branch(const char *specifier)
{
    const char *ref = vr_specifier_ref(specifier);
    return ref != specifier && !g_str_has_prefix(ref, "refs/") && !g_str_has_prefix(ref, "tags/");
}

static bool check_refspec(const char *refspec, GError **error)
{
    if (*refspec == '^')
        return vr_fail(error, VR_ERROR_INVALID, "Varroa has no negative refspecs; remove \"%.300s\"",
                       refspec);
    return g_regex_match_simple("^\\+?([^*:+][^*:]*(:[^*:]*)?|[^*:]*\\*[^*:]*:[^*:]*\\*[^*:]*)\\z", refspec,
                                G_REGEX_RAW, 0) ||
           vr_fail(error, VR_ERROR_INVALID,
                   "the refspec \"%.300s\" is not of the form [+]SOURCE[:DESTINATION], with one * in both or "
                   "in neither",
                   refspec);
}

/* The server's ref that @refspec fetches into @local, or NULL. @fit is how much of @local it spells out. */
static char *source_of(const char *refspec, const char *local, size_t *fit)
{
    g_auto(GStrv) sides = g_strsplit(refspec + (*refspec == '+'), ":", 2);
    if (!sides[1] || !*sides[1])
        return NULL;
    /* Git puts a destination that is no full name among the branches. */
    const char *root = g_str_has_prefix(sides[1], "refs/")                                        ? ""
                       : g_regex_match_simple("^(heads|tags|remotes)/", sides[1], G_REGEX_RAW, 0) ? "refs/"
                                                                                                  : HEADS;
    g_autofree char *destination = g_strconcat(root, sides[1], NULL);
    const char *star = strchr(destination, '*');
    *fit = strlen(destination) - (star != NULL);
    if (!star)
        return vr_str_equal(destination, local) ? g_strdup(sides[0]) : NULL;
    size_t before = (size_t)(star - destination);
    if (strlen(local) <= *fit || strncmp(local, destination, before) != 0 ||
        !g_str_has_suffix(local, star + 1))
        return NULL;
    g_autofree char *middle = g_strndup(local + before, strlen(local) - *fit);
    /* Forges number these, so there is no refs/pull/main/head. */
    if (g_regex_match_simple("^refs/(pull|merge-requests|changes)/\\*", sides[0], G_REGEX_RAW, 0) &&
        !g_ascii_isdigit(*middle))
        return NULL;
    GString *source = g_string_new(sides[0]);
    g_string_replace(source, "*", middle, 1);
    return g_string_free(source, FALSE);
}

/* Sets @source to what is fetched into @local, if anything is. Of several refspecs, the closest one decides.
 */
static bool find_source(GStrv refspecs, const char *local, char **source, GError **error)
{
    g_autofree char *best = NULL, *rival = NULL;
    size_t best_fit = 0;
    for (char **refspec = refspecs; *refspec; refspec++) {
        size_t fit = 0;
        g_autofree char *found = source_of(*refspec, local, &fit);
        if (!found || fit < best_fit || vr_str_equal(found, best))
            continue;
        vr_str_set(&rival, fit == best_fit ? best : NULL);
        vr_str_set(&best, found);
        best_fit = fit;
    }
    if (rival)
        return vr_fail(error, VR_ERROR_INVALID,
                       "the refspec fetches both %.300s and %.300s into %.300s; give them different "
                       "destinations",
                       rival, best, local);
    *source = g_steal_pointer(&best);
    return true;
}

/* FETCH_HEAD is the first ref that was fetched. */
static char *first_source(const char *refspec, GError **error)
{
    if (!refspec || strchr(refspec, '*')) {
        vr_fail(error, VR_ERROR_INVALID,
                "FETCH_HEAD needs a refspec that begins with one ref, not a pattern");
        return NULL;
    }
    refspec += *refspec == '+';
    return g_strndup(refspec, strcspn(refspec, ":"));
}

char *vr_refspec_resolve(const char *refspecs, const char *specifier, GError **error)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(refspecs));
    g_auto(GStrv) each = g_regex_split_simple("\\s+", trimmed, G_REGEX_RAW, 0);
    for (char **refspec = each; *refspec; refspec++) {
        if (!check_refspec(*refspec, error))
            return NULL;
    }
    if (vr_str_equal(specifier, "FETCH_HEAD"))
        return first_source(each[0], error);

    const char *ref = vr_specifier_ref(specifier);
    if (strlen(ref) >= WHOLE_ID_LENGTH && vr_git_ref_is_hex(ref))
        return g_strdup(ref);

    /* The git plugin tries the remote's branch of that name, and then whatever git takes the name for. */
    const char *branch = g_str_has_prefix(ref, HEADS) ? ref + strlen(HEADS) : ref;
    const char *const places[][2] = {{TRACKING, branch},   {"", specifier},
                                     {"refs/", specifier}, {"refs/tags/", specifier},
                                     {HEADS, specifier},   {"refs/remotes/", specifier}};
    g_autofree char *plain = g_strconcat(HEADS, branch, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *local = g_strconcat(places[i][0], places[i][1], NULL);
        g_autofree char *source = NULL;
        if (!find_source(each, local, &source, error))
            return NULL;
        /* A name that no refspec changes is left for the server's refs to decide. */
        if (source && !vr_str_equal(source, plain) && !vr_str_equal(source, local))
            return g_steal_pointer(&source);
        if (source && !strchr(specifier, '/'))
            break;
    }
    return g_strdup(ref);
}

#include "varroa/model/refspec.h"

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

static bool is_name_or_pattern(const char *side)
{
    g_autofree char *name = g_strdelimit(g_strdup(side), "*", 'x');
    return strchr(side, '*') == strrchr(side, '*') && vr_check_git_ref(name, NULL);
}

bool vr_check_refspec(const char *refspec, GError **error)
{
    bool is_negative = *refspec == '^';
    g_auto(GStrv) sides = g_strsplit(refspec + (is_negative || *refspec == '+'), ":", 2);
    bool valid = sides[0] && is_name_or_pattern(sides[0]);
    if (valid && is_negative)
        valid = !sides[1];
    else if (valid && sides[1] && *sides[1])
        valid = is_name_or_pattern(sides[1]) && !strchr(sides[0], '*') == !strchr(sides[1], '*');
    else if (valid)
        valid = !strchr(sides[0], '*');
    if (valid)
        return true;
    g_autofree char *shown = vr_text_printable(refspec, -1, 300);
    return vr_fail(error, VR_ERROR_INVALID,
                   "the refspec \"%s\" is not of the form [+]SOURCE[:DESTINATION], with one * in both or "
                   "in neither, or of the form ^SOURCE",
                   shown);
}

GStrv vr_refspecs_parse(const char *text, GError **error)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    g_auto(GStrv) refspecs = g_regex_split_simple("\\s+", trimmed, G_REGEX_RAW, 0);
    for (char **refspec = refspecs; *refspec; refspec++) {
        if (!vr_check_refspec(*refspec, error))
            return NULL;
    }
    return g_steal_pointer(&refspecs);
}

typedef struct {
    char *source;
    char *destination; /* a full name, or NULL */
} Refspec;

static void refspec_clear(Refspec *refspec)
{
    g_free(refspec->source);
    g_free(refspec->destination);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Refspec, refspec_clear)

static Refspec split(const char *text)
{
    text += *text == '+';
    const char *colon = strchrnul(text, ':');
    Refspec refspec = {g_strndup(text, (size_t)(colon - text))};
    if (!*colon || !colon[1])
        return refspec;
    /* Git puts a destination that is no full name among the branches. */
    const char *root = HEADS;
    if (g_str_has_prefix(colon + 1, "refs/"))
        root = "";
    else if (g_regex_match_simple("^(heads|tags|remotes)/", colon + 1, G_REGEX_RAW, 0))
        root = "refs/";
    refspec.destination = g_strconcat(root, colon + 1, NULL);
    return refspec;
}

/* How much of a local name the refspec spells out. */
static size_t fit_of(const Refspec *refspec)
{
    return strlen(refspec->destination) - (strchr(refspec->destination, '*') != NULL);
}

/* If @name matches the side @from, the side @to with the same text for its "*". Otherwise NULL. */
static char *translate(const char *name, const char *from, const char *to)
{
    const char *star = strchr(from, '*');
    if (!star)
        return vr_str_equal(name, from) ? g_strdup(to) : NULL;
    size_t before = (size_t)(star - from), fixed = strlen(from) - 1;
    if (strlen(name) < fixed || strncmp(name, from, before) != 0 || !g_str_has_suffix(name, star + 1))
        return NULL;
    g_autofree char *middle = g_strndup(name + before, strlen(name) - fixed);
    GString *other = g_string_new(to);
    g_string_replace(other, "*", middle, 1);
    return g_string_free(other, FALSE);
}

static bool is_excluded(GStrv refspecs, const char *source)
{
    for (char **refspec = refspecs; *refspec; refspec++) {
        g_autofree char *match = **refspec == '^' ? translate(source, *refspec + 1, "") : NULL;
        if (match)
            return true;
    }
    return false;
}

static bool fail_on_tie(const char *first, const char *second, const char *local, GError **error)
{
    return vr_fail(error, VR_ERROR_INVALID,
                   "the refspec fetches both %.300s and %.300s into %.300s; give them different destinations",
                   first, second, local);
}

typedef struct {
    GStrv refspecs;
    GHashTable *sources, *fits; /* by local name; the first owns the keys */
} Fetch;

/* The closest refspecs come first. Takes @local. */
static bool fetch_into(Fetch *fetch, const char *source, char *local, size_t fit, GError **error)
{
    g_autofree char *owned = local;
    if (!local || is_excluded(fetch->refspecs, source) || !vr_check_git_ref(source, NULL) ||
        !vr_check_git_ref(local, NULL))
        return true;
    const char *rival = g_hash_table_lookup(fetch->sources, local);
    if (rival)
        return vr_str_equal(rival, source) ||
               GPOINTER_TO_SIZE(g_hash_table_lookup(fetch->fits, local)) > fit ||
               fail_on_tie(rival, source, local, error);
    g_hash_table_insert(fetch->fits, local, GSIZE_TO_POINTER(fit));
    g_hash_table_insert(fetch->sources, g_steal_pointer(&owned), g_strdup(source));
    return true;
}

static bool fetch_one_ref(Fetch *fetch, const Refspec *refspec, GHashTable *refs, GError **error)
{
    static const char *const prefixes[] = {"", "refs/", "refs/tags/", HEADS, "refs/remotes/"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        g_autofree char *source = g_strconcat(prefixes[i], refspec->source, NULL);
        if (g_hash_table_contains(refs, source))
            return !refspec->destination ||
                   fetch_into(fetch, source, g_strdup(refspec->destination), fit_of(refspec), error);
    }
    /* A commit's id is in no listing. */
    return vr_git_ref_is_hex(refspec->source) ||
           vr_fail(error, VR_ERROR_NOT_FOUND, "it has no ref \"%s\", which a refspec names", refspec->source);
}

static bool fetch_refs(Fetch *fetch, const Refspec *refspec, GHashTable *refs, GError **error)
{
    if (!strchr(refspec->source, '*'))
        return fetch_one_ref(fetch, refspec, refs, error);
    GHashTableIter each;
    g_hash_table_iter_init(&each, refs);
    for (void *source; g_hash_table_iter_next(&each, &source, NULL);) {
        if (!fetch_into(fetch, source, translate(source, refspec->source, refspec->destination),
                        fit_of(refspec), error))
            return false;
    }
    return true;
}

static int closest_first(const void *a, const void *b)
{
    const Refspec *first = a, *second = b;
    return (int)(second->destination ? fit_of(second) : 0) - (int)(first->destination ? fit_of(first) : 0);
}

GHashTable *vr_refspecs_apply(GStrv refspecs, GHashTable *refs, GError **error)
{
    g_autoptr(GHashTable) sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) fits = g_hash_table_new(g_str_hash, g_str_equal);
    Fetch fetch = {refspecs ?: (char *[]){NULL}, sources, fits};
    g_autoptr(GArray) positive = g_array_new(FALSE, FALSE, sizeof(Refspec));
    g_array_set_clear_func(positive, (GDestroyNotify)refspec_clear);
    for (char **text = fetch.refspecs; *text; text++) {
        if (**text != '^')
            g_array_append_vals(positive, (Refspec[]){split(*text)}, 1);
    }
    if (positive->len == 0)
        g_array_append_vals(positive, (Refspec[]){split(VR_DEFAULT_REFSPEC)}, 1);
    g_array_sort(positive, closest_first);
    for (guint i = 0; i < positive->len; i++) {
        if (!fetch_refs(&fetch, &g_array_index(positive, Refspec, i), refs, error))
            return NULL;
    }
    return g_steal_pointer(&sources);
}

/* The server's ref that @text fetches into @local, or NULL. */
static char *source_of(const char *text, const char *local, size_t *fit)
{
    g_auto(Refspec) refspec = split(text);
    g_autofree char *source =
        refspec.destination ? translate(local, refspec.destination, refspec.source) : NULL;
    if (!source)
        return NULL;
    /* Forges number these, so there is no refs/pull/main/head. */
    if (g_regex_match_simple("^refs/(pull|merge-requests|changes)/\\*", refspec.source, G_REGEX_RAW, 0) &&
        !g_ascii_isdigit(source[strcspn(refspec.source, "*")]))
        return NULL;
    *fit = fit_of(&refspec);
    return g_steal_pointer(&source);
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
        if (!found || is_excluded(refspecs, found) || fit < best_fit || vr_str_equal(found, best))
            continue;
        vr_str_set(&rival, fit == best_fit ? best : NULL);
        vr_str_set(&best, found);
        best_fit = fit;
    }
    if (rival)
        return fail_on_tie(rival, best, local, error);
    *source = g_steal_pointer(&best);
    return true;
}

/* FETCH_HEAD is the first ref that was fetched. */
static char *first_source(const char *refspec, GError **error)
{
    if (!refspec || strpbrk(refspec, "*^")) {
        vr_fail(error, VR_ERROR_INVALID,
                "FETCH_HEAD needs a refspec that begins with one ref, not a pattern");
        return NULL;
    }
    refspec += *refspec == '+';
    return g_strndup(refspec, strcspn(refspec, ":"));
}

char *vr_refspec_resolve(GStrv refspecs, const char *specifier, GError **error)
{
    if (vr_str_equal(specifier, "FETCH_HEAD"))
        return first_source(refspecs[0], error);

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
        if (!find_source(refspecs, local, &source, error))
            return NULL;
        /* A name that no refspec changes is left for the server's refs to decide. */
        if (source && !vr_str_equal(source, plain) && !vr_str_equal(source, local))
            return g_steal_pointer(&source);
        if (source && !strchr(specifier, '/'))
            break;
    }
    if (is_excluded(refspecs, plain)) {
        vr_fail(error, VR_ERROR_INVALID,
                "a negative refspec excludes %.300s; remove it, or build another branch", plain);
        return NULL;
    }
    return g_strdup(ref);
}

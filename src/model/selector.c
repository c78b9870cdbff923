#include "varroa/model/selector.h"

#include <string.h>

#include "varroa/base/text.h"

typedef struct {
    char *key;
    bool is_field;
    bool negated;
    GStrv values; /* NULL asks only whether the key exists */
} Term;

struct VrSelector {
    GArray *terms;
};

static void term_clear(void *data)
{
    Term *term = data;
    g_free(term->key);
    g_strfreev(term->values);
}

void vr_selector_free(VrSelector *selector)
{
    if (selector)
        g_array_unref(selector->terms);
    g_free(selector);
}

static Term term_from(const GMatchInfo *match, bool is_field)
{
    g_autofree char *absent = g_match_info_fetch_named(match, "absent");
    g_autofree char *comparison = g_match_info_fetch_named(match, "comparison");
    g_autofree char *values = g_match_info_fetch_named(match, "values");
    Term term = {.key = g_match_info_fetch_named(match, "key"),
                 .is_field = is_field,
                 .negated = vr_str_equal(absent, "!") || vr_str_equal(comparison, "!=") ||
                            vr_str_equal(comparison, "notin")};
    if (comparison && *comparison) {
        term.values = *values ? g_strsplit(values, ",", -1) : g_strdupv((char *[]){"", NULL});
        for (char **value = term.values; *value; value++)
            g_strstrip(*value);
    }
    return term;
}

static bool add_terms(VrSelector *selector, const char *text, bool is_field, GError **error)
{
    static const char *const fields[] = {"metadata.name", "metadata.namespace", "type", "spec.team", NULL};
    if (!text || !*text)
        return true;
    g_autoptr(GRegex) grammar = g_regex_new("\\s*(?<absent>!?)(?<key>[\\w./-]++)\\s*"
                                            "(?|(?<comparison>==|=|!=)\\s*(?<values>[\\w.-]*)|(?<comparison>"
                                            "in|notin)\\s*\\((?<values>[\\w.,\\s-]*)\\))?"
                                            "\\s*(?:,|\\z)",
                                            G_REGEX_ANCHORED, 0, NULL);

    for (int end = 0; *text; text += end) {
        g_autoptr(GMatchInfo) match = NULL;
        if (selector->terms->len == 32 || !g_regex_match(grammar, text, 0, &match))
            return vr_fail(error, VR_ERROR_USAGE,
                           "cannot read the selector at \"%.40s\"; write up to 32 terms such as a=b,c!=d",
                           text);
        g_match_info_fetch_pos(match, 0, NULL, &end);
        Term term = term_from(match, is_field);
        g_array_append_val(selector->terms, term);
        if (is_field && (!term.values || !g_strv_contains(fields, term.key)))
            return vr_fail(error, VR_ERROR_USAGE,
                           "a field selector compares metadata.name, metadata.namespace, type or spec.team");
    }
    return true;
}

VrSelector *vr_selector_parse(const char *labels, const char *fields, GError **error)
{
    g_autoptr(VrSelector) selector = g_new(VrSelector, 1);
    selector->terms = g_array_new(FALSE, FALSE, sizeof(Term));
    g_array_set_clear_func(selector->terms, term_clear);
    return add_terms(selector, labels, false, error) && add_terms(selector, fields, true, error)
               ? g_steal_pointer(&selector)
               : NULL;
}

bool vr_selector_matches(const VrSelector *selector, const json_t *object)
{
    for (guint i = 0; i < selector->terms->len; i++) {
        const Term *term = &g_array_index(selector->terms, Term, i);
        const char *value =
            term->is_field
                ? vr_json_text(object, term->key)
                : json_string_value(json_object_get(vr_json_at(object, "metadata.labels"), term->key));
        bool found = value && (!term->values || g_strv_contains((const char *const *)term->values, value));
        if (found == term->negated)
            return false;
    }
    return true;
}

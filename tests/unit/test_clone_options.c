#include "support.h"
#include "varroa/base/text.h"
#include "varroa/model/clone_options.h"
#include "varroa/model/ref_pattern.h"

#define ALL VR_DEFAULT_REFSPEC " "

static GHashTable *listing(void)
{
    GHashTable *refs = g_hash_table_new(g_str_hash, g_str_equal);
    for (const char *const *name =
             LIST("HEAD", "refs/heads/main", "refs/heads/7", "refs/heads/release-1", "refs/heads/topic/main",
                  "refs/heads/-bad/../x", "refs/tags/v1", "refs/tags/release-2", "refs/pull/7/head");
         *name; name++)
        g_hash_table_add(refs, (char *)*name);
    return refs;
}

/* "LOCAL=SOURCE ...", in order and without "refs/", or the error. */
static char *fetched_by(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GHashTable) refs = listing();
    g_auto(GStrv) refspecs = vr_refspecs_parse(text, &error);
    g_autoptr(GHashTable) fetched = refspecs ? vr_refspecs_apply(refspecs, refs, &error) : NULL;
    if (!fetched)
        return g_strdup(error->message);
    guint count;
    g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(fetched, &count);
    qsort(names, count, sizeof *names, vr_compare_strings);
    GString *shown = g_string_new(NULL);
    for (guint i = 0; i < count; i++)
        g_string_append_printf(shown, "%s%s=%s", i ? " " : "", names[i],
                               (char *)g_hash_table_lookup(fetched, names[i]));
    g_string_replace(shown, "refs/", "", 0);
    return g_string_free(shown, FALSE);
}

Test(clone_options, refspecs_name_the_local_refs)
{
    static const char *const cases[][2] = {
        {"^refs/heads/*main ^refs/heads/7", "remotes/origin/release-1=heads/release-1"},
        {"refs/heads/rel*:refs/r/*/x", "r/ease-1/x=heads/release-1"},
        {"main:a v1:tags/b pull/7/head:remotes/c HEAD:d",
         "heads/a=heads/main heads/d=HEAD remotes/c=pull/7/head tags/b=tags/v1"},
        {"+refs/heads/m*:refs/o/m* refs/pull/7/head:refs/o/main", "o/main=pull/7/head"},
        {"refs/pull/*/head:refs/pr/* +refs/pull/*/head:refs/pr/* refs/heads/main", "pr/7=pull/7/head"},
        {"refs/heads/main:refs/x ^refs/heads/main", ""},
        {"refs/heads/gone:refs/x", "it has no ref \"refs/heads/gone\", which a refspec names"},
        {ALL "refs/pull/*/head:refs/remotes/origin/*",
         "the refspec fetches both refs/heads/7 and refs/pull/7/head into refs/remotes/origin/7; give them "
         "different destinations"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *found = fetched_by(cases[i][0]);
        cr_expect_str_eq(found, cases[i][1], "%s gave %s", cases[i][0], found);
    }
    for (const char *const *bad = LIST("", "+", "^", ":a", "a*", "a*:b", "a:b*", "a**:b**", "^a:b", "+^a",
                                       "a:b:c", "--upload-pack=x", "a:-b", "a:../b", "a\nb");
         *bad; bad++)
        cr_expect_not(vr_check_refspec(*bad, NULL), "%s", *bad);
}

Test(clone_options, patterns_match_as_the_git_plugins_do)
{
    static const char *const cases[][3] = {
        {"*", "", "heads/7 heads/main heads/release-1"},
        {"**", "", "heads/7 heads/main heads/release-1 heads/topic/main"},
        {"*/ma*", "", "heads/main"},
        {"**/ma*", "", "heads/main heads/topic/main"},
        {"origin/release-*", "", "heads/release-1"},
        {"release-*", "", "heads/release-1"},
        {"topic/*", "", "heads/topic/main"},
        {"refs/heads/t*/*", "", "heads/topic/main"},
        {"refs/remotes/origin/m* remotes/*/7", "", "heads/main heads/7"},
        {"*/release-1 */main main", "", "heads/release-1 heads/main"},
        {"refs/tags/v*", "", "tags/v1"},
        {"*/tags/* tags/*", "", "tags/release-2 tags/v1"},
        {":^(?!origin/(main|topic)).*", "", "heads/7 heads/release-1"},
        {":origin/\\d+|refs/tags/v\\d", "", "heads/7 tags/v1"},
        {"origin/pr/*", ALL "+refs/pull/*/head:refs/remotes/origin/pr/*", "pull/7/head"},
        {"*", ALL "^refs/heads/main", "heads/7 heads/release-1"},
        {":main", "", "no branch or tag matches"},
        {"m.i*", "", "no branch or tag matches"},
        {"v*", "", "no branch or tag matches"},
        {":((.*)*)*(.*)*(?<=!)", "", "simplify it"},
    };
    g_autoptr(GHashTable) refs = listing();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_auto(GStrv) refspecs = vr_refspecs_parse(cases[i][1], NULL);
        cr_assert(vr_ref_is_pattern(cases[i][0]) && vr_check_ref_or_pattern(cases[i][0], NULL), "%s",
                  cases[i][0]);
        g_auto(GStrv) names = vr_ref_pattern_match(cases[i][0], refspecs, refs, &error);
        g_autofree char *joined = names ? g_strjoinv(" ", names) : NULL;
        g_autoptr(GString) found = g_string_new(joined ?: error->message);
        g_string_replace(found, "refs/", "", 0);
        cr_expect(names ? vr_str_equal(found->str, cases[i][2]) : strstr(found->str, cases[i][2]) != NULL,
                  "%s gave %s", cases[i][0], found->str);
    }
    for (const char *const *bad = LIST(":", ":(", ":a)(b", "a  b", "a* ", "-*", "a..*", "*\n"); *bad; bad++)
        cr_expect_not(vr_check_ref_or_pattern(*bad, NULL), "%s", *bad);
}

Test(clone_options, defaults_are_left_out_and_the_rest_survive)
{
    json_auto_t *usual =
        json_of("{'depth': 0, 'sparse': [], 'noTags': false, 'lfs': true, 'submodules': 'recursive'}");
    json_auto_t *all =
        json_of("{'depth': 2, 'sparse': ['/a/', '!b'], 'refspecs': ['a:b'], 'noTags': true, 'lfs': false, "
                "'submodules': 'top', 'submoduleDepth': 3, 'submoduleTracking': true, 'timeoutMinutes': 90}");
    json_auto_t *repository = json_object();
    cr_assert(vr_clone_options_check(usual, NULL) && vr_clone_options_check(all, NULL));
    vr_clone_options_transfer(all, repository);
    cr_assert(json_equal(repository, all));
    vr_clone_options_transfer(usual, repository);
    cr_assert_eq(json_object_size(repository), 0);

    g_auto(VrCloneOptions) options = vr_clone_options_decode(all);
    g_auto(VrCloneOptions) copy = vr_clone_options_copy(&options);
    cr_assert(vr_clone_options_equal(&options, &copy));
    copy.sparse[1][1] = 'c';
    cr_assert_not(vr_clone_options_equal(&options, &copy));

    for (const char *const *bad = LIST("{'depth': -1}", "{'submodules': 'all'}", "{'timeoutMinutes': 241}",
                                       "{'sparse': ['a\\nb']}", "{'sparse': ['./a']}", "{'sparse': ['#a']}",
                                       "{'sparse': ['']}", "{'url': 'x'}");
         *bad; bad++) {
        json_auto_t *given = json_of(*bad);
        cr_expect_not(vr_clone_options_check(given, NULL), "%s", *bad);
    }
}

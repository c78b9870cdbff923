#include <fnmatch.h>

#include "support.h"
#include "varroa/base/text.h"
#include "varroa/model/glob.h"

static bool matches(const char *pattern, const char *path)
{
    g_autoptr(VrGlob) glob = vr_glob_parse(pattern, NULL);
    return vr_glob_matches(glob, path);
}

Test(glob, patterns)
{
    cr_assert(matches("**/*.xml", "a.xml") && matches("**/*.xml", ".b/c/.a.xml") &&
              matches("./a//?.[ch]", "a/b.c"));
    cr_assert(matches("dist", "dist") && matches("dist", "dist/a/b") && matches("d*/", "dist/a"));
    cr_assert_not(matches("*.xml", "a/b.xml") || matches("dist", "distant") || matches("d*", "dist/a"));
    for (const char *const *bad = LIST("", "/a", "../a", "a/../../b"); *bad; bad++)
        cr_assert_not(vr_check_glob(*bad, NULL), "%s", *bad);
}

static bool matches_by_trying_all(char **parts, char **names)
{
    if (vr_str_equal(*parts, "**"))
        return matches_by_trying_all(parts + 1, names) || (*names && matches_by_trying_all(parts, names + 1));
    return *parts && *names ? fnmatch(*parts, *names, 0) == 0 && matches_by_trying_all(parts + 1, names + 1)
                            : !*parts && !*names;
}

Test(glob, a_search_for_candidates_finds_every_match)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    unsigned found = 0;
    for (int round = 0; round < 20000; round++) {
        g_autofree char *pattern = compose(random, LIST("a", "b", "*", "**", "a*", "?b"), 1, 5, "/");
        g_autofree char *path = compose(random, LIST("a", "b", "ab"), 1, 5, "/");
        g_autoptr(VrGlob) glob = vr_glob_parse(pattern, NULL);
        g_auto(GStrv) names = g_strsplit(path, "/", -1);
        cr_assert_eq(vr_glob_matches(glob, path), matches_by_trying_all(glob->parts, names), "%s %s", pattern,
                     path);
        guint count = g_strv_length(names), level = (guint)g_rand_int_range(random, 0, (int)count);
        g_autofree char *rest = g_strjoinv("/", names + level);
        g_autofree char *directory = g_strndup(path, level ? strlen(path) - strlen(rest) - 1 : 0);
        if (!vr_glob_matches(glob, path)) {
            cr_assert_not(vr_glob_matches_all_below(glob, directory), "%s %s", pattern, path);
            continue;
        }
        int depth;
        g_autofree char *below = vr_glob_narrow(glob, directory, &depth), *name = vr_glob_rough_name(glob);
        g_autofree char *slashed = g_strconcat(rest, "/", NULL);
        cr_assert(vr_glob_progress(glob, directory) && g_str_has_prefix(slashed, below), "%s %s", pattern,
                  path);
        cr_assert(fnmatch(name, names[count - 1], 0) == 0 &&
                  (depth < 0 || count - MAX(level, glob->fixed) <= (guint)depth));
        found++;
    }
    cr_assert_gt(found, 1000);
}

Test(glob, ants_dialect)
{
    static const struct {
        const char *pattern, *path;
        bool any_case, matches;
    } cases[] = {
        {"dist", "dist", false, true},
        {"dist", "dist/app", false, false},
        {"dist/", "dist/a/app", false, true},
        {"a\\*.jar", "a/x.jar", false, true},
        {"a[1].txt", "a[1].txt", false, true},
        {"a[1].txt", "a1.txt", false, false},
        {"**.xml", "a.xml", false, true},
        {"**.xml", "a/b.xml", false, false},
        {"Out/*.XML", "out/a.xml", true, true},
        {"Out/*.XML", "out/a.xml", false, false},
        {"./é", "é", false, true},
        {"caf?.txt", "café.txt", false, true},
        {"caf?.txt", "caf\xe9.txt", false, true},
        {"É*", "é", true, true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(VrGlob) glob = vr_glob_from_ant(cases[i].pattern, cases[i].any_case);
        cr_assert_eq(vr_glob_matches(glob, cases[i].path), cases[i].matches, "%s", cases[i].pattern);
    }
    for (const char *const *pattern = LIST("", ".", "..", "../*", "/etc/*", "C:\\out\\*"); *pattern;
         pattern++)
        cr_assert_null(vr_glob_from_ant(*pattern, false), "%s", *pattern);
}

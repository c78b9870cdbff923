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
        g_auto(GStrv) names = g_strsplit(path, "/", -1), start = g_strsplit(glob->start + 1, "/", -1);
        cr_assert_eq(vr_glob_matches(glob, path), matches_by_trying_all(glob->parts, names), "%s %s", pattern,
                     path);
        if (!vr_glob_matches(glob, path))
            continue;
        int fixed = 0, count = (int)g_strv_length(names);
        for (char **part = start + 1; *part && !vr_str_equal(*part, "."); part++)
            cr_assert_str_eq(*part, names[fixed++]);
        cr_assert(fnmatch(glob->name, names[count - 1], 0) == 0 &&
                  (glob->depth < 0 || count - fixed <= glob->depth));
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
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(VrGlob) glob = vr_glob_from_ant(cases[i].pattern, cases[i].any_case);
        cr_assert_eq(vr_glob_matches(glob, cases[i].path), cases[i].matches, "%s", cases[i].pattern);
    }
    for (const char *const *pattern = LIST("", ".", "..", "../*", "/etc/*"); *pattern; pattern++)
        cr_assert_null(vr_glob_from_ant(*pattern, false), "%s", *pattern);
}

#include <criterion/criterion.h>

#include "varroa/model/cache.h"
#include "varroa/model/glob.h"

/* Records are lines here, and arrive @step bytes at a time. */
static VrCacheListing *list(const char *lines, const char *cutoff, size_t step)
{
    json_auto_t *excludes = json_pack("[s]", "logs/**");
    g_autoptr(VrCacheFilter) filter = vr_cache_filter_new(NULL, excludes, true);
    VrCacheListing *listing = vr_cache_listing_new(filter, cutoff);
    g_autofree char *records = g_strdelimit(g_strdup(lines), "\n", '\0');
    for (size_t at = 0; at < strlen(lines); at += step)
        vr_cache_listing_add(listing, records + at, MIN(step, strlen(lines) - at));
    vr_cache_listing_end(listing);
    return listing;
}

#define FILE_A "-rw-|3|5|99.5|7|./d/a|b//\n"
#define LINK "lrwx|1|5|200.0|7|./l//../x//y\n"

Test(cache_listing, a_fingerprint_follows_every_field_and_no_order)
{
    g_autoptr(VrCacheListing) first = list(FILE_A LINK, NULL, 1000), second = list(LINK FILE_A, NULL, 1);
    cr_assert(!first->is_unreliable && first->files == 2 && first->bytes == 4);
    cr_assert(first->whole == second->whole && first->strict == second->strict);
    cr_assert_str_eq(first->newest.text, "99.5");
    for (const char *const *other =
             (const char *[]){"-rwx|3|5|99.5|7|./d/a|b//\n" LINK, "-rw-|4|5|99.5|7|./d/a|b//\n" LINK,
                              "-rw-|3|5|99.6|7|./d/a|b//\n" LINK, "-rw-|3|5|99.5|7|./d/a|c//\n" LINK,
                              FILE_A "lrwx|1|5|200.0|7|./l//../x//z\n", FILE_A, NULL};
         *other; other++) {
        g_autoptr(VrCacheListing) changed = list(*other, NULL, 7);
        cr_assert(!changed->is_unreliable && changed->whole != first->whole, "%s", *other);
    }
    g_autoptr(VrCacheListing) copy = list("-rw-|3|6|99.5|7|./d/a|b//\n" LINK, NULL, 7);
    cr_assert(copy->whole != first->whole && copy->shape == first->shape);
    g_autoptr(VrCacheListing) rewritten = list("-rw-|3|5|99.5|8|./d/a|b//\n" LINK, NULL, 7);
    cr_assert(rewritten->whole == first->whole && rewritten->strict != first->strict);
}

Test(cache_listing, what_is_added_or_left_out_is_a_stray)
{
    g_autoptr(VrCacheListing) original = list(FILE_A LINK, NULL, 9);
    g_autoptr(VrCacheListing) grown =
        list(FILE_A LINK "-rw-|1|5|100.0|7|./new/b//\ndrwx|9|5|1|1|./logs//\n"
                         "-rw-|1|5|1.0|7|./d/.gitignore//\nprw-|0|5|1|1|./pipe//\n",
             "99.5", 9);
    cr_assert(grown->original == original->whole && grown->whole != original->whole);
    cr_assert(grown->additions == 1 && grown->strays->len == 3);
    cr_assert(g_hash_table_contains(grown->stray_directories, "./new"));
    cr_assert(g_hash_table_contains(grown->stray_directories, "./logs"));
}

Test(cache_listing, a_malformed_record_is_not_believed)
{
    for (const char *const *lines =
             (const char *[]){"\n", "-|1|5|1|1|./a//", "-|1|5|1|1|./a\n", "-|-1|5|1|1|./a//\n",
                              "-|1|5|$x|1|./a//\n", "-|1|5|1|1|./../a//\n", "-|1|5|1|1|/a//\n", NULL};
         *lines; lines++) {
        g_autoptr(VrCacheListing) listing = list(*lines, "0", 100);
        cr_assert(listing->is_unreliable && listing->strays->len == 0, "%s", *lines);
    }
}

static char *join_random(GRand *random, const char *const *parts, int count)
{
    GString *text = g_string_new(NULL);
    for (int left = g_rand_int_range(random, 1, 4); left > 0; left--)
        g_string_append_printf(text, "%s%s", parts[g_rand_int_range(random, 0, count)], left > 1 ? "/" : "");
    return g_string_free(text, FALSE);
}

Test(cache_listing, a_filter_takes_what_its_pattern_matches)
{
    static const char *const names[] = {"a", "ab", "a.b", "[a]", ".a"};
    static const char *const parts[] = {"a", "**", "*", "a?", "*.b", "[a]", ".", "", ".*", "ab\\a"};
    g_autoptr(GRand) random = g_rand_new_with_seed(21);
    int matches = 0;
    for (int i = 0; i < 5000; i++) {
        g_autofree char *path = join_random(random, names, G_N_ELEMENTS(names));
        g_autofree char *pattern = join_random(random, parts, G_N_ELEMENTS(parts));
        json_auto_t *includes = json_pack("[s]", pattern);
        g_autoptr(VrCacheFilter) filter = vr_cache_filter_new(includes, NULL, false);
        g_autoptr(VrGlob) glob = vr_glob_from_ant(pattern, false);
        bool is_match = glob && vr_glob_matches(glob, path);
        cr_assert_eq(vr_cache_filter_takes(filter, path), is_match, "%s, %s", pattern, path);
        matches += is_match;
    }
    cr_assert(matches > 100);
}

Test(cache_listing, a_command_names_a_directory_that_cannot_be_everything)
{
    for (const char *const *path = (const char *[]){"a", "a/b", "~/.m2", "/root/.cache", "C:\\m2", NULL};
         *path; path++)
        cr_assert(vr_check_cache_path(*path, NULL), "%s", *path);
    for (const char *const *path =
             (const char *[]){"", ".", "/", "~", "~/", "a/../b", "..\\a", ".Git/x", NULL};
         *path; path++)
        cr_assert(!vr_check_cache_path(*path, NULL), "%s", *path);
}

/* Only the parser is asked. Nothing here is dialled. */
#include "support.h"
#include "varroa/model/repository.h"

Test(repository, a_url_has_one_spelling)
{
    static const char *const cases[][2] = {
        {"https://git.example/a/b.git", "https://git.example/a/b.git"},
        {"HTTPS://Git.Example:443/A%20b", "https://git.example/A%20b"},
        {"http://git.example:08080/", "http://git.example:8080/"},
        {"ssh://git@git.example:22/~me/b", "ssh://git@git.example/~me/b"},
        {"git://[2001:DB8::1]:1/b", "git://[2001:db8::1]:1/b"},
        {"git@git.example:a/b.git", "git@git.example:a/b.git"},
        {"Git.Example:a/b.git", "git.example:a/b.git"},
        {"[2001:db8::1]:b", "[2001:db8::1]:b"},
        {"git@[2001:db8::1]:/srv/b", "git@[2001:db8::1]:/srv/b"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        cr_assert(vr_check_repository_url(cases[i][0], NULL), "%s", cases[i][0]);
        g_autoptr(VrRepositoryUrl) url = vr_repository_url_parse(cases[i][0], NULL);
        g_autofree char *text = vr_repository_url_format(url);
        cr_assert_str_eq(text, cases[i][1]);
    }
}

Test(repository, files_commands_and_passwords_are_refused_without_being_quoted)
{
    const char *const *refused =
        LIST("", "/srv/hush", "./hush", "hush", "file:///srv/hush", "file://h/hush", "ext::hush", "fd::3",
             "h:hush", "./a@b:hush", "ftp://h/hush", "-hush@h:p", "u@-hush:p", "u@h:-hush", "u@h::hush",
             "u@h://hush", "u@h:", "u@h/x:hush", "ssh://-hush/p", "ssh://h/-hush", "ssh://h", "https:///hush",
             "https://u:hush@h/p", "https://hush@h/p", "ssh://u:hush@h/p", "u:hush@h:p", "https://h/p?hush",
             "https://h/p#hush", "https://h\\@hush/p", "https://h%2ehush/p", "git://h/p%0ahush",
             "git://h/p%00hush", "git://h/%zz", "git://h/@%5bhush%5d/p", "https://h/p\nhush",
             "https://h/a hush", "https://h:0/p", "https://h:65536/p", "https://h:+1/p", "https://h:/p",
             "https://[hush]/p", "https://[::1/p", "https://[::1]x/p", "https://h/\xff", "me:hush@host:p",
             "me:hush@host/p", "https:/hush", "file:hush", "-hush:p", "host:-hush", "a/b:hush");
    for (; *refused; refused++) {
        g_autoptr(GError) error = NULL;
        cr_assert_not(vr_check_repository_url(*refused, &error), "%s", *refused);
        cr_assert_null(strstr(error->message, "hush"));
    }
}

Test(repository, whatever_passes_reads_back_the_same)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int passed = 0;
    for (int i = 0; i < 50000; i++) {
        g_autofree char *rest =
            compose(random, LIST("h", "h", "/", "/", ":", "@", "[", "]", "[::1]", "22", "-", "%", "%2f", "."),
                    1, 7, "");
        g_autofree char *text = g_strconcat(pick(random, LIST("", "u@", "ssh://", "https://")), rest, NULL);
        g_autoptr(VrRepositoryUrl) url = vr_repository_url_parse(text, NULL);
        if (!url)
            continue;
        g_autofree char *spelling = vr_repository_url_format(url);
        g_autoptr(VrRepositoryUrl) again = vr_repository_url_parse(spelling, NULL);
        cr_assert(again && again->port == url->port && strcmp(again->host, url->host) == 0 &&
                      strcmp(again->path, url->path) == 0,
                  "%s", text);
        passed++;
    }
    cr_assert_gt(passed, 500);
}

Test(repository, a_submodule_url_may_be_relative)
{
    static const char *const cases[][3] = {
        {"https://h/a/b.git", "../c.git", "https://h/a/c.git"},
        {"https://h/a/b/", "./c", "https://h/a/b/c"},
        {"https://h/a/b", ".././../x/c", "https://h/x/c"},
        {"git@h:a/b", "../../x/c", "git@h:x/c"},
        {"host:a/b", "../c", "host:a/c"},
        {"https://h/a", "host:a/c", "host:a/c"},
        {"git@h:/b", "../c", "git@h:/c"},
        {"https://h/a", "https://me@other/c", "https://other/c"},
        {"https://h/a", "../../other/c", NULL},
        {"git@h:a", "../-c", NULL},
        {"https://h/a", "/srv/c", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(VrRepositoryUrl) parent = vr_repository_url_parse(cases[i][0], NULL);
        g_autoptr(VrRepositoryUrl) url = vr_repository_url_resolve(parent, cases[i][1], NULL);
        g_autofree char *text = url ? vr_repository_url_format(url) : NULL;
        cr_assert_eq(g_strcmp0(text, cases[i][2]), 0, "%s gave %s", cases[i][1], text);
    }
}

Test(repository, a_ref_is_a_name_and_never_an_option_or_an_expression)
{
    for (const char *const *ref =
             LIST("main", "v1.2+3", "refs/pull/1/head", "a/-b", "0123abc", "día", "a@b", "a./b");
         *ref; ref++)
        cr_assert(vr_check_git_ref(*ref, NULL), "%s", *ref);
    for (const char *const *ref =
             LIST("", "-f", "+a", "a:b", "a..b", "a^", "a~1", "a*", "a b", "a\n", "@", "a@{1}", "/a", "a/",
                  "a//b", ".a", "a/.b", "a.", "a.lock", "a.lock/b", "\xff");
         *ref; ref++)
        cr_assert_not(vr_check_git_ref(*ref, NULL), "%s", *ref);
}

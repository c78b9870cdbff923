#include "support.h"
#include "varroa/base/text.h"

Test(text, quoted_words_come_back_from_a_real_shell)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    g_autoptr(GString) script = g_string_new("printf '<%s>'");
    g_autoptr(GString) wanted = g_string_new(NULL);
    for (int i = 0; i < 2000; i++) {
        g_autofree char *word = compose(
            random,
            LIST("a", " ", "'", "\"", "$", "`", "\\", "\n", "*", "~", "#", "=", ";", "{", ",", "\x81", "é"),
            0, 4, "");
        vr_shell_append(g_string_append_c(script, ' '), word);
        g_string_append_printf(wanted, "<%s>", word);
    }
    g_autofree char *printed = NULL;
    cr_assert(g_spawn_sync(NULL, (char *[]){"/bin/sh", "-c", script->str, NULL}, NULL, G_SPAWN_DEFAULT, NULL,
                           NULL, &printed, NULL, NULL, NULL));
    cr_assert(vr_str_equal(printed, wanted->str));
}

Test(text, suggestions_are_near_or_absent)
{
    const char *const cases[][2] = {
        {"remoteFs", "remoteFS"}, {"lables", "labels"}, {"executors", "numExecutors"},
        {"hots", "host"},         {"x", NULL},          {"colour", NULL}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *got =
            vr_text_suggest(cases[i][0], LIST("labels", "remoteFS", "numExecutors", "host", "port"));
        g_autofree char *wanted =
            cases[i][1] ? g_strdup_printf("; did you mean \"%s\"?", cases[i][1]) : g_strdup("");
        cr_assert_str_eq(got, wanted);
    }
}

Test(text, a_peers_words_become_one_harmless_line)
{
    g_autofree char *clean = vr_text_printable("a\033[2J\r\nb\xff\0c\xc2\x9b", 13, 100);
    g_autofree char *cut = vr_text_printable("aé", -1, 2);
    cr_assert_str_eq(clean, "a [2J  b\uFFFD\uFFFDc");
    cr_assert_str_eq(cut, "a\uFFFD...");
}

Test(text, a_plural_changes_the_head_of_the_phrase)
{
    static const char *const pairs[][2] = {
        {"pod volume", "pod volumes"},
        {"filter of labels", "filters of labels"},
        {"entry of libraries", "entries of libraries"},
        {"SSH key", "SSH keys"},
        {"status", "statuses"},
        {"Git branch", "Git branches"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        g_autofree char *plural = vr_text_plural(pairs[i][0]);
        cr_expect_str_eq(plural, pairs[i][1]);
    }
}

#include "groovy_support.h"

Test(groovy, the_language_means_what_it_does_in_groovy)
{
    expect_table("language.txt", 250);
}

Test(groovy, methods_give_what_they_do_in_groovy)
{
    expect_table("methods.txt", 100);
}

Test(groovy, views_and_other_surprises_are_as_in_groovy)
{
    expect_table("surprises.txt", 40);
}

Test(groovy, endless_work_is_stopped)
{
    expect_uncaught("def l = (1..9000).toList(); while (true) l.add(0, l.pop())",
                    "more than 20000000 operations");
    expect_uncaught("('a' * 40 + '!') ==~ /(a+)+\\1b?/", "LimitError");
}

Test(groovy, endless_growth_is_stopped)
{
    expect_uncaught("def f; f = { f() }; f()", "calls are nested more than 200 deep");
    expect_uncaught("def f = { it }; 50000.times { f = f.curry() }; f()", "nested too deep");
    expect_uncaught("def s = 'x'; while (true) s += s", "a string is longer than 16 MiB");
    expect_uncaught("def l = [1]; while (true) l += l", "a list has more than 1000000 items");
    expect_uncaught("def l = []; def s = 'x' * 1000 * 1000; while (true) l << s + s", "more than 256 MiB");
}

Test(groovy, a_collection_that_contains_itself_crashes_nothing)
{
    const char *const *uses = LIST("\"$a\"", "a == b", "a.flatten()", "groovy.json.JsonOutput.toJson(a)",
                                   "a.x", "[(a): 1][b]", "[a, b].toSet()", "[a, b].unique()");
    for (; *uses; uses++) {
        g_autofree char *source = g_strconcat("def a = [], b = []; a << [a]; b << [b]; ", *uses, NULL);
        expect_uncaught(source, "throws LimitError");
    }
}

Test(groovy, appending_in_a_loop_stays_within_memory_and_leaves_older_strings_alone)
{
    expect_outcome("def s = '', line = 'x' * 80; 20000.times { s += line }; s.size()", "1600000");
    expect_outcome("def a = 'x' * 300 + 'a', b = a + 'b', c = a + 'c'; [a, b, c].collect { it.drop(300) }",
                   "[a, ab, ac]");
}

Test(groovy, what_is_missing_at_run_time_cannot_be_caught)
{
    expect_uncaught("5.trim()", "the method Integer.trim() is not supported");
    expect_uncaught("'a'.colour", "the property String.colour is not supported");
    expect_uncaught("def l = [1, 2], s = l.subList(0, 1); l.clear(); s[0]",
                    "using a subList() after its list");
    expect_uncaught("2 ** 64", "more than 64 bits");
    expect_uncaught("def p = '[a-z&&[^b]]'; 'a' ==~ p", "&& in a character class");
}

Test(groovy, a_refusal_names_the_place_and_the_fix)
{
    static const char *const cases[][2] = {
        {"x = 1\n\t'é'.toUpercase()", "f:2:6: error: the method \"toUpercase\" is not supported\n"
                                      "    \t'é'.toUpercase()\n    \t    ^\n    did you mean "
                                      "\"toUpperCase\"? If not, run this pipeline on a Jenkins cell\n"},
        {"\xef\xbb\xbf"
         "a = 1\r\nb = 'x\r\n",
         "f:2:5: error: this string has no closing '\n    b = 'x\n        ^\n"},
        {"pause {\n  pause(1\n}", "f:3:1: error: expected \")\" to close the \"(\" of line 2"},
        {"pause {\n", "f:1:7: error: this \"{\" has no closing \"}\""},
        {"pause \"a $(b)\"", "f:1:10: error: in double quotes"},
        {"# note", "a comment begins with //"},
        {"pause “a”", "use straight quotes"},
        {"pouse 1", "did you mean \"pause\"?"},
        {"new Socket('x')", "f:1:5: error: the class \"Socket\" is not supported"},
        {"Jenkins.instance.items", "the class \"Jenkins\" is not supported"},
        {"import java.sql.Date\nnew Date(1)", "f:2:5: error: the class \"java.sql.Date\""},
        {"try { } catch (SQLException e) { }", "the class \"SQLException\""},
        {"java.nio.file.Files.size('x')", "the class \"java.nio.file.Files\" is not supported"},
        {"System.getenv('HOME')", "\"System.getenv\" is not supported"},
        {"'ls'.execute()", "run this pipeline on a Jenkins cell"},
        {"'a'.metaClass", "the property \"metaClass\""},
        {"'a'.substring(1, 2, 3)", "the method \"substring\" with 3 arguments"},
        {"class A extends Thread { }", "the class A extends Thread, which is not supported"},
        {"\"${-> x}\"", "a closure inside a string"},
        {"@Grab('a') import b.C", "the annotation \"Grab\""},
        {"'a' =~ /\\p{IsGreek}/", "the character class \\p{IsGreek}"},
        {"'a'.split('(')", "warning: this will throw"},
        {"def a = load 'x'; a.own(); 'a'.other()", "f:1:32: error: the method \"other\""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) diagnostics = vr_diagnostics_new();
        vr_syntax_tree_free(checked(cases[i][0], diagnostics));
        g_autofree char *text = vr_diagnostics_render(diagnostics, "f", cases[i][0], strlen(cases[i][0]));
        cr_expect(strstr(text, cases[i][1]) && diagnostics->len == 1, "%s\ngave: %s", cases[i][0], text);
    }
}

Test(groovy, deep_nesting_is_refused)
{
    for (const char *const *piece = LIST("(", "[", "a {", "\"${", "!", "- ", "1 + ", "a.",
                                         "a = ", "a ? b : ", "if (a) ", "@A ", "a ?: ");
         *piece; piece++) {
        g_autoptr(GString) source = g_string_new(NULL);
        for (int i = 0; i < 50000; i++)
            g_string_append(source, *piece);
        expect_outcome(g_string_append(source, "a")->str, "refused");
    }
}

Test(groovy, no_jumble_of_tokens_crashes_or_is_refused_without_a_reason)
{
    const char *const *pieces =
        LIST("a", "def b", "=", "1", "2.5", "'s'", "\"$a\"", "(", ")", "[", "]", "{", "}", "->", ",", ":",
             ".", "size()", "\n", ";", "+", "*", "/", "..", "?", "<<", "in", "as int", "if (1)", "else",
             "[1]", "[k: 1]", "null", "return", "++");
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    unsigned accepted = 0;
    for (int i = 0; i < 20000; i++) {
        g_autofree char *source = compose(random, pieces, 1, 7, " ");
        g_autoptr(GPtrArray) diagnostics = vr_diagnostics_new();
        VrSyntaxTree *tree = checked(source, diagnostics);
        cr_assert_eq(tree == NULL, vr_diagnostics_have_errors(diagnostics), "%s", source);
        if (!tree)
            continue;
        g_autoptr(VrGroovy) groovy = vr_groovy_new(&groovy_host, NULL);
        cr_assert_neq(vr_script_run(groovy, vr_script_new(groovy, "test", tree)).kind, VR_VALUE_MISSING, "%s",
                      source);
        accepted++;
    }
    cr_assert_gt(accepted, 1000);
}

Test(groovy, fibers_switch_only_when_the_host_says_and_scripts_share_a_binding)
{
    g_autoptr(VrGroovy) groovy = vr_groovy_new(&groovy_host, NULL);
    VrValue trace = vr_list_new(groovy);
    vr_map_put(groovy, vr_groovy_binding(groovy), "trace", trace);
    VrFiber *a =
        vr_fiber_new(groovy, run_script, script_of(groovy, "[1, 2].each { trace << pause(it) }; ANSWER"));
    VrFiber *b =
        vr_fiber_new(groovy, run_script, script_of(groovy, "trace << pause('b')\n throw new Error('no')"));
    VrFiber *unfinished = vr_fiber_new(groovy, run_script, script_of(groovy, "pause(1)"));
    VrFiber *order[] = {a, b, unfinished, a, b, a};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        vr_fiber_resume(order[i]);

    cr_assert_str_eq(vr_value_text(groovy, trace), "[1, b, 2]");
    cr_assert(vr_fiber_finished(a) && !vr_fiber_finished(unfinished) && !vr_fiber_current(groovy));
    cr_assert_eq(vr_fiber_result(a).integer, 42);
    cr_assert(vr_thrown(vr_fiber_result(b)) && vr_exception_is(vr_fiber_result(b), "java.lang.Throwable"));
    cr_assert_eq(vr_exception_position(vr_fiber_result(b)).line, 2);
}

Test(groovy, a_fiber_runs_out_of_stack_safely)
{
    g_autoptr(VrGroovy) groovy = vr_groovy_new(&groovy_host, NULL);
    VrFiber *fiber = vr_fiber_new(groovy, run_script, script_of(groovy, "def l = []; l << [l]; l.x"));
    vr_fiber_resume(fiber);
    cr_assert(vr_exception_is_fatal(vr_fiber_result(fiber)));
}

Test(groovy, values_go_to_json_and_back)
{
    g_autoptr(VrGroovy) groovy = vr_groovy_new(&groovy_host, NULL);
    json_auto_t *json = json_of("{'a': [1, 2.5, null, true, 'é'], 'b': {}}");
    VrValue value = vr_value_from_json(groovy, json);
    json_auto_t *again = vr_value_to_json(groovy, value);
    cr_assert_str_eq(vr_value_text(groovy, value), "[a:[1, 2.5, null, true, é], b:[:]]");
    cr_assert(json_equal(json, again));
    vr_map_put(groovy, value, "self", value);
    cr_assert_null(vr_value_to_json(groovy, value));
}

#include "groovy_support.h"

Test(groovy_values, what_nothing_points_to_is_freed)
{
    expect_outcome(
        "def s = 'x' * 1000, n = 0; s *= 1000; 600.times { def l = [s + it]; l << l; n += l[0].size() }; n",
        "600001690");
}

Test(groovy_values, collecting_at_every_chance_changes_no_result)
{
    g_setenv("VARROA_GROOVY_STRESS", "1", true);
    expect_table("jdk.txt", 30);
}

Test(groovy_values, collections_are_ordered_as_in_java)
{
    expect_table("collections.txt", 45);
}

Test(groovy_values, dates_and_times_are_as_in_java)
{
    expect_table("time.txt", 15);
}

Test(groovy_values, generated_scripts_give_what_they_do_in_groovy)
{
    expect_table("generated.txt", 150);
}

Test(groovy_values, nothing_reaches_the_servers_disk_or_network)
{
    static const char *const cases[][2] = {
        {"new File('x').text", "File.text would use the server's own disk or network\n"},
        {"def f = new File('x'); f.write('a')", "use the step writeFile"},
        {"java.nio.file.Paths.get('x').toFile().deleteDir()", "use the step deleteDir"},
        {"'http://localhost/'.toURL().getText()", "use the step httpRequest"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) diagnostics = vr_diagnostics_new();
        cr_assert_null(checked(cases[i][0], diagnostics));
        g_autofree char *text = vr_diagnostics_render(diagnostics, "f", cases[i][0], strlen(cases[i][0]));
        cr_expect(strstr(text, cases[i][1]), "%s", text);
    }
    expect_uncaught("[new File('x')][0].text", "use the step readFile");
    expect_uncaught("[new URL('http://localhost/')][0].readLines()", "use the step httpRequest");
    expect_uncaught("new File('x').absolutePath", "begin it with pwd()");
    expect_uncaught("System.getProperty('user.home')", "system property user.home is not supported");
    expect_outcome("def f = new File('x'); f = [text: 1]; f.text", "1");
}

Test(groovy_values, a_template_sees_only_its_binding)
{
    const char *make = "new groovy.text.SimpleTemplateEngine().createTemplate";
    g_autofree char *call = g_strconcat(make, "('${pause(1)}').make().toString()", NULL);
    g_autofree char *variable = g_strconcat("\"${", make, "('$ANSWER').make()}\"", NULL);
    expect_uncaught(call, "the function pause(Integer) in a template is not supported");
    expect_outcome(variable, "No such property: ANSWER");
}

/* Each would pass the limit on operations if it were quadratic. */
Test(groovy_values, large_collections_and_strings_take_linear_work)
{
    expect_outcome("def s = (1..20000) as Set, n = 0; while (s) n += s.remove(s.first()) ? 1 : 0; n",
                   "20000");
    expect_outcome("def s = 'é' * 50000; (0..<50000).count { s[it] == 'é' }", "50000");
    expect_outcome(
        "def b = new StringBuilder(); 20000.times { if (b.length() >= 0) b << 'é' * 20 }; b.size()",
        "400000");
    expect_outcome("class A { int i }; (1..9000).collect { new A(i: it) }.unique().size()", "9000");
}

Test(groovy_values, the_memory_limit_is_met_at_one_place_however_often_values_are_collected)
{
    const char *source = "s = 'x' * 4000; s *= 1000; n = 0; try { (1..999).collect { s + n++ } } finally { "
                         "pause(1); last = n }";
    int64_t places[2];
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autoptr(VrGroovy) groovy = vr_groovy_new(&groovy_host, NULL);
        VrFiber *fiber = vr_fiber_new(groovy, run_script, script_of(groovy, source));
        while (!vr_fiber_finished(fiber))
            vr_fiber_resume(fiber);
        cr_assert(strstr(vr_exception_message(vr_fiber_result(fiber)), "more than 256 MiB"));
        places[i] = vr_map_get(vr_groovy_binding(groovy), "last").integer;
        g_setenv("VARROA_GROOVY_STRESS", "1", true);
    }
    cr_assert(places[0] == places[1] && places[0] > 40 && places[0] < 70);
}

static VrValue run_twice(VrGroovy *groovy, void *script)
{
    VrValue first = vr_script_run(groovy, script), halt = vr_groovy_reprieve(groovy);
    VrValue second = vr_script_run(groovy, script);
    vr_groovy_end_reprieve(groovy, halt);
    return vr_thrown(first) && vr_thrown(vr_groovy_halted(groovy)) ? second : VR_NULL;
}

Test(groovy_values, a_limit_stops_one_fiber_which_may_clean_up_until_there_are_too_many)
{
    g_autoptr(VrGroovy) groovy = vr_groovy_new(&groovy_host, NULL);
    VrScript *script =
        script_of(groovy, "def f() { f() }\n binding.variables.remove('x') ?: { x = 7; f() }()");
    vr_groovy_hold(groovy, script);
    for (int i = 1; i <= VR_GROOVY_MAX_HALTS; i++) {
        VrFiber *fiber = vr_fiber_new(groovy, run_twice, script);
        vr_fiber_resume(fiber);
        if (i < VR_GROOVY_MAX_HALTS)
            cr_assert_eq(vr_fiber_result(fiber).integer, 7);
        else
            cr_assert(vr_exception_is_fatal(vr_fiber_result(fiber)));
    }
}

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
    expect_table("methods.txt", 100);
    expect_table("surprises.txt", 40);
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

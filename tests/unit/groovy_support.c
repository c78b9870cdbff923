#include "groovy_support.h"

#include "varroa/base/time_zone.h"

static VrValue host_call(VrGroovy *groovy, const VrInvocation *call)
{
    if (!vr_str_equal(call->name, "pause"))
        return VR_MISSING;
    vr_fiber_suspend(groovy);
    return call->arguments[0];
}

static VrValue host_variable(VrGroovy *groovy, const char *name)
{
    return vr_str_equal(name, "ANSWER") ? vr_value_integer(42) : VR_MISSING;
}

static int64_t host_now(VrGroovy *groovy)
{
    return 1700000000123;
}

static VrValue host_zone(VrGroovy *groovy, const char *name)
{
    json_auto_t *rules = vr_time_zone_rules(name, NULL);
    return vr_value_from_json(groovy, rules);
}

const VrGroovyHost groovy_host = {host_call, host_variable, host_now, .zone = host_zone};

static VrNameVerdict knows_function(VrCheck *check, const VrSyntax *call, void *data)
{
    return g_strv_contains(LIST("pause", "load"), call->text) ? VR_NAME_KNOWN : VR_NAME_UNKNOWN;
}

static VrNameVerdict knows_variable(VrCheck *check, const VrSyntax *variable, void *data)
{
    return VR_NAME_KNOWN;
}

VrSyntaxTree *checked(const char *source, GPtrArray *diagnostics)
{
    VrCheckHost knows = {knows_function, knows_variable, .functions = LIST("pause", "load"),
                         .loaders = LIST("load")};
    g_autoptr(VrSyntaxTree) tree = vr_syntax_parse(source, strlen(source), diagnostics);
    return tree && vr_groovy_check(tree, &knows, NULL, diagnostics) ? g_steal_pointer(&tree) : NULL;
}

VrScript *script_of(VrGroovy *groovy, const char *source)
{
    g_autoptr(GPtrArray) diagnostics = vr_diagnostics_new();
    VrSyntaxTree *tree = checked(source, diagnostics);
    return tree ? vr_script_new(groovy, "test", tree) : NULL;
}

VrValue run_script(VrGroovy *groovy, void *script)
{
    return vr_script_run(groovy, script);
}

char *outcome_of(const char *source, bool with_message)
{
    g_autoptr(VrGroovy) groovy = vr_groovy_new(&groovy_host, NULL);
    VrScript *script = script_of(groovy, source);
    if (!script)
        return g_strdup("refused");
    VrFiber *fiber = vr_fiber_new(groovy, run_script, script);
    while (!vr_fiber_finished(fiber))
        vr_fiber_resume(fiber);
    VrValue value = vr_fiber_result(fiber);
    if (!vr_thrown(value))
        return g_strdup(vr_value_text(groovy, value));
    return g_strconcat("throws ", vr_value_class(value), with_message ? ": " : NULL,
                       vr_exception_message(value), NULL);
}

void expect_table(const char *name, unsigned at_least)
{
    g_autofree char *path = g_build_filename(VR_TESTS_DIRECTORY, "groovy", name, NULL), *text = NULL;
    cr_assert(g_file_get_contents(path, &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    unsigned count = 0;
    for (GStrv line = lines; *line; line++) {
        if (!**line || **line == '#')
            continue;
        g_autoptr(GString) source = g_string_new(*line++);
        g_string_replace(source, "↵", "\n", 0);
        g_autofree char *outcome = outcome_of(source->str, false);
        g_autoptr(GString) actual = g_string_new(NULL);
        g_string_printf(actual, "  => «%s»", outcome);
        g_string_replace(actual, "\n", "↵", 0);
        g_string_replace(actual, "\r", "␍", 0);
        cr_expect_str_eq(actual->str, *line, "%s\n%s\nexpected\n%s", source->str, actual->str, *line);
        count++;
    }
    cr_assert_geq(count, at_least);
}

void expect_outcome(const char *source, const char *part)
{
    g_autofree char *outcome = outcome_of(source, true);
    cr_expect(strstr(outcome, part), "%s\ngave: %s", source, outcome);
}

void expect_uncaught(const char *source, const char *part)
{
    g_autofree char *guarded =
        g_strdup_printf("try { try { %s } finally { return 1 } } catch (Throwable t) { 2 }", source);
    expect_outcome(guarded, part);
}

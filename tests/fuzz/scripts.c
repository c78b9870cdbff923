/* The input is checked as a Jenkinsfile, and run as plain Groovy. What follows a form feed is a library's
 * files. */
#include <string.h>

#include "fuzz.h"
#include "varroa/groovy/check.h"
#include "varroa/groovy/interpreter.h"
#include "varroa/jenkinsfile/check.h"

static void check_as_jenkinsfile(const char *text, size_t length)
{
    g_autofree char *whole = g_utf8_make_valid(length ? text : "", (gssize)length);
    g_auto(GStrv) files = g_strsplit(whole, "\f", 4);
    json_auto_t *libraries = g_strv_length(files) < 4
                                 ? NULL
                                 : json_pack("{s{s{ss} s{ss ss}}}", "l", "vars", "v", files[1], "src", "p/A",
                                             files[2], "p/B", files[3]);
    g_autoptr(VrJenkinsfileCheck) check =
        libraries ? vr_jenkinsfile_check_with(files[0], strlen(files[0]), libraries)
                  : vr_jenkinsfile_check(text, length);
    g_autofree char *report = vr_diagnostics_render(check->diagnostics, "f", text, length);
    expect(g_utf8_validate(report, -1, NULL));
}

static void run_as_groovy(const char *text, size_t length)
{
    g_autoptr(GPtrArray) diagnostics = vr_diagnostics_new();
    g_autoptr(VrSyntaxTree) tree = vr_syntax_parse(text, length, diagnostics);
    expect(!tree == vr_diagnostics_have_errors(diagnostics));
    if (!tree || !vr_groovy_check(tree, &(VrCheckHost){0}, NULL, diagnostics))
        return;
    static const VrGroovyHost host = {0};
    g_autoptr(VrGroovy) groovy = vr_groovy_new(&host, NULL);
    VrValue value = vr_script_run(groovy, vr_script_new(groovy, "f", g_steal_pointer(&tree)));
    size_t size;
    const char *result = vr_value_text_sized(groovy, vr_thrown(value) ? vr_catch(value) : value, &size);
    expect(value.kind != VR_VALUE_MISSING && !result[size] && g_utf8_validate(result, -1, NULL));
}

static void fuzz_jenkinsfile(const Input *input)
{
    check_as_jenkinsfile(input->bytes, input->length);
    run_as_groovy(input->bytes, input->length);
}

const Target script_targets[] = {{"jenkinsfile", fuzz_jenkinsfile}, {0}};

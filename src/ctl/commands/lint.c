/* Checking a Jenkinsfile with no server. */
#include <stdio.h>
#include <string.h>

#include "ctl/commands.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/jenkinsfile/check.h"
#include "varroa/model/run.h"

static bool lint_jenkinsfile(VrArgs *args, GError **error)
{
    const char *file = vr_args_word(args, 0) ?: vr_args_get(args, "file") ?: "Jenkinsfile";
    if (vr_args_word(args, 0) && vr_args_has(args, "file"))
        return vr_fail(error, VR_ERROR_USAGE, "name the file once");
    g_autoptr(GBytes) content = vr_file_read(file, VR_SCRIPT_MAX_BYTES, error);
    g_autofree char *text = content ? vr_script_decode(content, error) : NULL;
    if (!text)
        return false;
    g_autoptr(VrJenkinsfileCheck) check = vr_jenkinsfile_check(text, strlen(text));
    g_autofree char *report = vr_diagnostics_render(check->diagnostics, file, text, strlen(text));
    fputs(report, stdout);
    if (vr_diagnostics_have_errors(check->diagnostics))
        return vr_fail(error, VR_ERROR_INVALID, "%s would be refused", file);
    printf("%s is valid.\n", file);
    return true;
}

const VrCommand vr_ctl_lint_jenkinsfile = {
    .name = "lint jenkinsfile",
    .usage = "[--file FILE]",
    .summary = "Check a Jenkinsfile without running it; needs no server",
    .details = "Each error and warning has its line, column and a suggestion. It exits with 1 if there is an "
               "error,\n"
               "and with 0 if there are only warnings.",
    .flags = (const VrFlag[]){{"file", "FILE", "the file, or - for standard input; by default Jenkinsfile",
                               .letter = 'f'},
                              {0}},
    .most_words = 1,
    .run = lint_jenkinsfile,
};

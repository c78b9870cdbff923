/* Checking a Jenkinsfile or a library without running it. */
#include <stdio.h>
#include <string.h>

#include "ctl/commands.h"
#include "ctl/libraries.h"
#include "ctl/output.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/jenkinsfile/check.h"
#include "varroa/model/run.h"

static void print_diagnostics(const GPtrArray *diagnostics, const char *file, const char *text)
{
    g_autofree char *name = vr_text_printable(file, -1, 1000);
    g_autofree char *report = vr_diagnostics_render(diagnostics, name, text, strlen(text));
    fputs(report, stdout);
}

static bool add_local_libraries(json_t *libraries, const VrArgs *args, GError **error)
{
    for (const char *const *each = vr_args_all(args, "library"); *each; each++) {
        g_auto(GStrv) parts = g_strsplit(*each, "=", 2);
        if (!parts[0] || !*parts[0] || !parts[1] || !*parts[1] || !g_utf8_validate(parts[0], -1, NULL))
            return vr_fail(error, VR_ERROR_USAGE, "--library takes NAME=DIR, as in common=../common");
        if (json_object_get(libraries, parts[0]))
            return vr_fail(error, VR_ERROR_USAGE, "--library names %s twice", parts[0]);
        g_autofree char *directory = vr_path_expand(parts[1]);
        json_t *library = vr_library_read(directory, error);
        if (!library)
            return false;
        json_object_set_new(libraries, parts[0], library);
    }
    return true;
}

static bool add_team_libraries(json_t *libraries, VrArgs *args, const char *text, GError **error)
{
    if (!vr_args_has(args, "tenant"))
        return true;
    g_autoptr(VrSession) session = vr_session_open(args, error);
    json_auto_t *asked = vr_jenkinsfile_libraries(text, strlen(text));
    return session && vr_libraries_fetch(session, asked, libraries, error);
}

static bool lint_jenkinsfile(VrArgs *args, GError **error)
{
    const char *file = vr_args_word(args, 0) ?: vr_args_get(args, "file") ?: "Jenkinsfile";
    if (vr_args_word(args, 0) && vr_args_has(args, "file"))
        return vr_fail(error, VR_ERROR_USAGE, "name the file once");
    g_autoptr(GBytes) content = vr_file_read(file, VR_SCRIPT_MAX_BYTES, error);
    g_autofree char *text = content ? vr_script_decode(content, error) : NULL;
    json_auto_t *libraries =
        vr_args_has(args, "library") || vr_args_has(args, "tenant") ? json_object() : NULL;
    if (!text || !add_local_libraries(libraries, args, error) ||
        !add_team_libraries(libraries, args, text, error))
        return false;
    g_autoptr(VrJenkinsfileCheck) check = vr_jenkinsfile_check_with(text, strlen(text), libraries);
    print_diagnostics(check->diagnostics, file, text);
    for (unsigned i = 0; i < check->reports->len; i++) {
        const VrFileReport *report = check->reports->pdata[i];
        print_diagnostics(report->diagnostics, report->file, report->text);
    }
    if (vr_diagnostics_have_errors(check->diagnostics) || check->reports->len)
        return vr_fail(error, VR_ERROR_INVALID, "%s would be refused", file);
    printf("%s is valid.\n", file);
    return true;
}

const VrCommand vr_ctl_lint_jenkinsfile = {
    .name = "lint jenkinsfile",
    .usage = "[--file FILE] [--library NAME=DIR]... [--tenant TEAM]",
    .summary = "Check a Jenkinsfile without running it; needs no server but for --tenant",
    .details =
        "Each error and warning has its line, column and a suggestion. It exits with 1 if there is an "
        "error,\n"
        "and with 0 if there are only warnings. It also checks what the file reaches in its libraries.",
    .flags =
        (const VrFlag[]){
            {"file", "FILE", "the file, or - for standard input; by default Jenkinsfile", .letter = 'f'},
            {"library", "NAME=DIR", "a library on this machine, which counts as implicit", .repeats = true},
            {"tenant", "TEAM", "take this team's libraries from the server"},
            {0}},
    .most_words = 1,
    .run = lint_jenkinsfile,
};

static json_t *describe_report(const VrFileReport *report)
{
    json_t *errors = json_array();
    for (unsigned i = 0; i < report->diagnostics->len; i++) {
        const VrDiagnostic *each = report->diagnostics->pdata[i];
        g_autofree char *message = g_utf8_make_valid(each->message, -1);
        g_autofree char *suggestion = each->suggestion ? g_utf8_make_valid(each->suggestion, -1) : NULL;
        if (each->severity == VR_SEVERITY_ERROR)
            json_array_append_new(errors,
                                  json_pack("{si si ss ss*}", "line", each->at.line, "column",
                                            each->at.column, "message", message, "suggestion", suggestion));
    }
    return json_pack("{ss sb so}", "path", report->path, "accepted", !json_array_size(errors), "errors",
                     errors);
}

static bool lint_library(VrArgs *args, GError **error)
{
    const char *directory = vr_args_get(args, "dir") ?: ".", *output = vr_args_get(args, "output");
    if (output && !vr_str_equal(output, "json") && !vr_str_equal(output, "yaml"))
        return vr_fail(error, VR_ERROR_USAGE, "--output must be json or yaml");
    json_auto_t *library = vr_library_read(directory, error);
    if (!library)
        return false;
    g_autoptr(VrJenkinsfileCheck) check = vr_library_check(directory, library);
    json_auto_t *list = json_pack("{s[]}", "items");
    unsigned refused = 0, count = check->reports->len;
    for (unsigned i = 0; i < count; i++) {
        const VrFileReport *report = check->reports->pdata[i];
        refused += vr_diagnostics_have_errors(report->diagnostics);
        if (output)
            json_array_append_new(json_object_get(list, "items"), describe_report(report));
        else
            print_diagnostics(report->diagnostics, report->file, report->text);
    }
    if (output)
        vr_print_as_data(vr_str_equal(output, "json") ? VR_FORMAT_JSON : VR_FORMAT_YAML, list);
    if (refused)
        return vr_fail(error, VR_ERROR_INVALID,
                       "%u of %u files %s errors, which stop only a pipeline that reaches them", refused,
                       count, refused == 1 ? "has" : "have");
    if (!output)
        printf("%u of %u files are valid.\n", count, count);
    return true;
}

const VrCommand vr_ctl_lint_library = {
    .name = "lint library",
    .usage = "[--dir DIR] [-o json]",
    .summary = "Check every Groovy file of a shared library; needs no server",
    .details = "It checks all that is under vars and src, whether or not a pipeline uses it. It exits with 1 "
               "if any\n"
               "file has an error.",
    .flags = (const VrFlag[]){{"dir", "DIR", "the directory that holds vars and src; by default this one"},
                              {"output", "FORMAT", "json or yaml", .letter = 'o'},
                              {0}},
    .run = lint_library,
};

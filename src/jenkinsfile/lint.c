/* Checking a Jenkinsfile or a library where nothing runs. */
#include <string.h>

#include "inspect.h"
#include "varroa/jenkinsfile/check.h"
#include "varroa/model/library.h"

static void check_library_file(VrSyntaxTree *tree, const char *text, GPtrArray *diagnostics, void *data)
{
    const VrJenkinsfileCheck *check = data;
    VrInspection inspection = {diagnostics, check->codebase, .is_loaded = true, .is_library = true};
    vr_inspect_tree(&inspection, tree);
    json_decref(inspection.parameters);
    g_slist_free(inspection.blocks);
}

static VrJenkinsfileCheck *check_new(void)
{
    VrJenkinsfileCheck *check = g_new0(VrJenkinsfileCheck, 1);
    check->diagnostics = vr_diagnostics_new();
    check->codebase = vr_codebase_new(check_library_file, check);
    return check;
}

/* The value of each is null if only the step or the directive asks for it. */
static json_t *asked_for(const char *text, size_t length, bool *is_complete)
{
    g_autoptr(GPtrArray) diagnostics = vr_diagnostics_new();
    g_autoptr(VrSyntaxTree) tree = length && memmem(text, length, "ibrar", strlen("ibrar"))
                                       ? vr_syntax_parse(text, length, diagnostics)
                                       : NULL;
    json_t *identifiers = tree ? vr_library_annotations(vr_syntax_root(tree)) : json_object();
    *is_complete = !tree || vr_library_steps(vr_syntax_root(tree), identifiers);
    return identifiers;
}

json_t *vr_jenkinsfile_libraries(const char *text, size_t length)
{
    return asked_for(text, length, &(bool){false});
}

static void note_lacking(VrInspection *inspection, const char *text, size_t length, const json_t *libraries)
{
    json_auto_t *identifiers = asked_for(text, length, &inspection->has_all_libraries);
    const char *identifier;
    const json_t *asked;
    json_object_foreach (identifiers, identifier, asked) {
        if (vr_libraries_have(libraries, identifier))
            continue;
        inspection->has_all_libraries = false;
        inspection->lacks_classes |= !json_is_null(asked);
        if (libraries)
            vr_diagnostics_add(
                inspection->diagnostics, VR_SEVERITY_WARNING, (VrPosition){1, 1},
                "give it with --library NAME=DIR",
                "the library \"%.100s\" is not at hand, so any unknown name is taken to be its", identifier);
    }
}

VrJenkinsfileCheck *vr_jenkinsfile_check_with(const char *text, size_t length, const json_t *libraries)
{
    VrJenkinsfileCheck *check = check_new();
    VrInspection inspection = {check->diagnostics, check->codebase, .warns = true};
    const char *name;
    const json_t *library;
    json_object_foreach ((json_t *)libraries, name, library)
        vr_library_add_files(check->codebase, name, library);
    note_lacking(&inspection, text, length, libraries);
    vr_inspect(&inspection, "", text, length);
    check->parameters = inspection.parameters;
    check->has_triggers = inspection.has_triggers;
    check->reports = inspection.reports ?: g_ptr_array_new();
    return check;
}

VrJenkinsfileCheck *vr_jenkinsfile_check(const char *text, size_t length)
{
    return vr_jenkinsfile_check_with(text, length, NULL);
}

VrJenkinsfileCheck *vr_library_check(const char *name, const json_t *library)
{
    VrJenkinsfileCheck *check = check_new();
    vr_library_add_files(check->codebase, name, library);
    check->reports = vr_codebase_check_all(check->codebase);
    return check;
}

void vr_jenkinsfile_check_free(VrJenkinsfileCheck *check)
{
    g_ptr_array_unref(check->diagnostics);
    g_ptr_array_unref(check->reports);
    vr_codebase_free(check->codebase);
    json_decref(check->parameters);
    g_free(check);
}

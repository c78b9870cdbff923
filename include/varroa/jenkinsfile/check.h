/* check.h: all that can be known of a Jenkinsfile without running it. */
#pragma once

#include "varroa/base/json.h"
#include "varroa/groovy/codebase.h"

typedef struct {
    GPtrArray *diagnostics; /* a file is refused if vr_diagnostics_have_errors() */
    /* [{"name", "type", "default"?, "choices"?, "description"?}], as in protocol/interpreter.h's "input".
     * NULL if the file is refused, or computes them, so that only a run can tell. */
    json_t *parameters;
    bool has_triggers;
    GPtrArray
        *reports; /* VrFileReports of the libraries' files that it reaches, and for which it is refused too */
    VrCodebase *codebase;
} VrJenkinsfileCheck;

/* Never NULL. */
VrJenkinsfileCheck *vr_jenkinsfile_check(const char *text, size_t length);
/* The same with @libraries, which is {NAME: the answer to a "library" request} and must outlast the result.
 * Each counts as implicit. A warning names any other that the file asks for. */
VrJenkinsfileCheck *vr_jenkinsfile_check_with(const char *text, size_t length, const json_t *libraries);
/* Checks every file of one such library. Its @reports are for them all, and it has no diagnostics of its own.
 */
VrJenkinsfileCheck *vr_library_check(const char *name, const json_t *library);
/* The libraries that a file asks for by name: {NAME or NAME@VERSION: any}. The caller owns it. */
json_t *vr_jenkinsfile_libraries(const char *text, size_t length);
void vr_jenkinsfile_check_free(VrJenkinsfileCheck *check);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrJenkinsfileCheck, vr_jenkinsfile_check_free)

/* Refuses a name in @given, {NAME: text}, that is not among @parameters, and a bad choice or boolean. With
 * NULL for @parameters it accepts anything. */
bool vr_jenkinsfile_check_params(const json_t *parameters, const json_t *given, GError **error);

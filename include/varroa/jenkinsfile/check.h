/* check.h: all that can be known of a Jenkinsfile without running it. */
#pragma once

#include "varroa/base/json.h"
#include "varroa/groovy/diagnostic.h"

typedef struct {
    GPtrArray *diagnostics; /* a file is refused if vr_diagnostics_have_errors() */
    /* [{"name", "type", "default"?, "choices"?, "description"?}], as in protocol/interpreter.h's "input".
     * NULL if the file is refused, or computes them, so that only a run can tell. */
    json_t *parameters;
    bool has_triggers;
} VrJenkinsfileCheck;

/* Never NULL. */
VrJenkinsfileCheck *vr_jenkinsfile_check(const char *text, size_t length);
void vr_jenkinsfile_check_free(VrJenkinsfileCheck *check);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrJenkinsfileCheck, vr_jenkinsfile_check_free)

/* Refuses a name in @given, {NAME: text}, that is not among @parameters, and a bad choice or boolean. With
 * NULL for @parameters it accepts anything. */
bool vr_jenkinsfile_check_params(const json_t *parameters, const json_t *given, GError **error);

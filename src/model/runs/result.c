#include "varroa/model/result.h"

#include <glib.h>

#include "varroa/base/text.h"

static const char *const state_names[] = {
    [VR_RUN_QUEUED] = "QUEUED",
    [VR_RUN_RUNNING] = "RUNNING",
    [VR_RUN_FINISHED] = "FINISHED",
};

static const struct {
    const char *name;
    int severity;
} results[] = {
    [VR_RESULT_UNSET] = {NULL, 0},
    [VR_RESULT_SUCCESS] = {"SUCCESS", 1},
    [VR_RESULT_UNSTABLE] = {"UNSTABLE", 2},
    [VR_RESULT_FAILURE] = {"FAILURE", 3},
    [VR_RESULT_NOT_BUILT] = {"NOT_BUILT", 4},
    [VR_RESULT_ABORTED] = {"ABORTED", 5},
    [VR_RESULT_INTERRUPTED] = {"INTERRUPTED", 6},
};

const char *vr_run_state_name(VrRunState state)
{
    return state < G_N_ELEMENTS(state_names) ? state_names[state] : NULL;
}

bool vr_run_state_parse(const char *name, VrRunState *state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(state_names); i++) {
        if (vr_str_equal(name, state_names[i])) {
            *state = (VrRunState)i;
            return true;
        }
    }
    return false;
}

const char *vr_result_name(VrResult result)
{
    return result < G_N_ELEMENTS(results) ? results[result].name : NULL;
}

VrResult vr_result_parse(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++) {
        if (vr_str_equal(name, results[i].name))
            return (VrResult)i;
    }
    return VR_RESULT_UNSET;
}

bool vr_result_is_worse(VrResult result, VrResult than)
{
    return results[result].severity > results[than].severity;
}

VrResult vr_result_worst(VrResult a, VrResult b)
{
    return vr_result_is_worse(a, b) ? a : b;
}

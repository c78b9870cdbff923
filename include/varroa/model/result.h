/* result.h: where a run stands, and how it ended. The names are those of the API and the database. */
#pragma once

#include <stdbool.h>

typedef enum {
    VR_RUN_QUEUED,
    VR_RUN_RUNNING,
    VR_RUN_FINISHED,
} VrRunState;

const char *vr_run_state_name(VrRunState state);
/* Writes @state only if @name, which may be NULL, is a state's. */
bool vr_run_state_parse(const char *name, VrRunState *state);

/* The order means nothing: compare with vr_result_is_worse(). */
typedef enum {
    VR_RESULT_UNSET,
    VR_RESULT_SUCCESS,
    VR_RESULT_UNSTABLE,
    VR_RESULT_FAILURE,
    VR_RESULT_NOT_BUILT,
    VR_RESULT_ABORTED,
    VR_RESULT_INTERRUPTED, /* by a fault of its machine or its cell; Jenkins has no such result */
} VrResult;

/* NULL for UNSET. */
const char *vr_result_name(VrResult result);
/* UNSET unless @name, which may be NULL, is exactly a result's. */
VrResult vr_result_parse(const char *name);
/* In Jenkins' order: SUCCESS, UNSTABLE, FAILURE, NOT_BUILT, ABORTED. UNSET is better than all of those, and
 * INTERRUPTED is worse. */
bool vr_result_is_worse(VrResult result, VrResult than);
VrResult vr_result_worst(VrResult a, VrResult b);

/* attempt_result.h: how an assignment ended, as its cell posts it to "finish". */
#pragma once

#include "varroa/protocol/assignment.h"

/* It owns every field, and any pointer may be NULL. */
typedef struct {
    VrResult result; /* UNSET only for a node allocation that was given back in good order */
    char *reason;
    int exit_code;        /* -1 if there is none */
    json_t *repositories; /* with the commits that were checked out */

    /* Not of a pipeline, which has no machine of its own. */
    bool never_began;    /* so it may be tried on another machine */
    bool machine_fault;  /* the machine itself could not run it */
    bool pulled_nothing; /* no image was pulled for it */
    json_t *delays;      /* the milliseconds of each phase before it began, as the run's "startDelay" has */

    /* Not of a node allocation, which has no log of its own. */
    int64_t log_omitted_bytes;
} VrAttemptResult;

#define VR_ATTEMPT_RESULT_INIT ((VrAttemptResult){.exit_code = -1})

void vr_attempt_result_clear(VrAttemptResult *attempt);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrAttemptResult, vr_attempt_result_clear)

/* Copies @reason, which may be NULL or the one that it has. */
void vr_attempt_result_set(VrAttemptResult *attempt, VrResult result, const char *reason);

/* The caller owns the document, which has the fields of that @kind. */
json_t *vr_attempt_result_to_json(const VrAttemptResult *attempt, VrAssignmentKind kind);
/* Ignores unknown keys. Writes @attempt, which must then be cleared, or sets VR_ERROR_INVALID. */
bool vr_attempt_result_from_json(const json_t *document, VrAssignmentKind kind, VrAttemptResult *attempt,
                                 GError **error);

/* policy.h: where a run of one command and a pipeline's steps differ, when things go wrong on a machine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *noun; /* for the work, in messages */
    /* The pause after a transfer's first loss. Each further loss makes it longer. */
    int64_t transfer_backoff_ms;
    /* Reaching a step again makes the next pause short again. */
    bool attaching_resets_backoff;
    /* A stop ends with the connection to its step, and is sent again with each attachment. Otherwise it is
     * sent once, and left to finish. */
    bool repeats_stop;
    /* A container is asked about its memory also when the step has left no exit code. */
    bool diagnoses_missing_exit_code;
    /* Only a fault of the disk counts against a runner. */
    bool blames_only_disk;
} VrAttemptPolicy;

extern const VrAttemptPolicy vr_command_policy, vr_pipeline_policy;

/* Whether a runner that reports this @fault is itself to blame, which counts towards its pause. */
bool vr_policy_blames_runner(const VrAttemptPolicy *policy, const char *fault);
/* The reason for VR_STEP_LOST on that @node. Caller frees. */
char *vr_policy_explain_vanishing(const VrAttemptPolicy *policy, const char *node);

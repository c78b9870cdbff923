#include "policy.h"

#include <glib.h>

const VrAttemptPolicy vr_command_policy = {
    .noun = "build",
    .transfer_backoff_ms = 500,
    .diagnoses_missing_exit_code = true,
};

const VrAttemptPolicy vr_pipeline_policy = {
    .noun = "step",
    .transfer_backoff_ms = 200,
    .attaching_resets_backoff = true,
    .repeats_stop = true,
    /* A pipeline names its own directories, so one that is missing or read-only is no fault of the runner's.
     */
    .blames_only_disk = true,
};

bool vr_policy_blames_runner(const VrAttemptPolicy *policy, const char *fault)
{
    if (!policy->blames_only_disk)
        return true;
    return g_regex_match_simple(
        "no space left|not enough space|disk full|quota exceeded|input/output error|wrote only|write failed",
        fault, G_REGEX_CASELESS, 0);
}

char *vr_policy_explain_vanishing(const VrAttemptPolicy *policy, const char *node)
{
    return g_strdup_printf("the %s's processes vanished from %s without an exit code, as they do in a reboot",
                           policy->noun, node);
}

#include "varroa/protocol/attempt_result.h"

#include "varroa/model/schema.h"

void vr_attempt_result_clear(VrAttemptResult *attempt)
{
    g_free(attempt->reason);
    json_decref(attempt->repositories);
    json_decref(attempt->delays);
    *attempt = VR_ATTEMPT_RESULT_INIT;
}

void vr_attempt_result_set(VrAttemptResult *attempt, VrResult result, const char *reason)
{
    char *copy = g_strdup(reason);
    g_free(attempt->reason);
    attempt->result = result;
    attempt->reason = copy;
}

json_t *vr_attempt_result_to_json(const VrAttemptResult *attempt, VrAssignmentKind kind)
{
    json_t *document = json_pack("{ss* si sO*}", "result", vr_result_name(attempt->result), "exitCode",
                                 attempt->exit_code, "repositories", attempt->repositories);
    vr_json_put_str(document, "reason", attempt->reason);
    if (kind != VR_ASSIGNMENT_PIPELINE)
        json_object_update_new(document, json_pack("{sb sb sb sO*}", "neverBegan", attempt->never_began,
                                                   "machineFault", attempt->machine_fault, "pulledNothing",
                                                   attempt->pulled_nothing, "delays", attempt->delays));
    if (kind != VR_ASSIGNMENT_ALLOCATION)
        vr_json_put(document, "logOmittedBytes", json_integer(attempt->log_omitted_bytes));
    return document;
}

bool vr_attempt_result_from_json(const json_t *document, VrAssignmentKind kind, VrAttemptResult *attempt,
                                 GError **error)
{
    const char *name = vr_json_str(document, "result");
    bool needs_result = name || kind != VR_ASSIGNMENT_ALLOCATION;
    if (needs_result && vr_result_parse(name) == VR_RESULT_UNSET)
        return vr_fail_field(error, "result", "is not a run's result");
    const json_t *exit_code = json_object_get(document, "exitCode");
    if (!json_is_integer(exit_code))
        return vr_fail_field(error, "exitCode", "is not a whole number");
    json_t *repositories = json_object_get(document, "repositories");
    *attempt = (VrAttemptResult){
        .result = vr_result_parse(name),
        .reason = g_strdup(vr_json_str(document, "reason")),
        .exit_code = (int)CLAMP(json_integer_value(exit_code), -1, INT32_MAX),
        .repositories = json_is_array(repositories) ? json_incref(repositories) : NULL,
        .never_began = vr_json_bool(document, "neverBegan"),
        .machine_fault = vr_json_bool(document, "machineFault"),
        .pulled_nothing = vr_json_bool(document, "pulledNothing"),
        .delays = json_incref(json_object_get(document, "delays")),
        .log_omitted_bytes = vr_json_int(document, "logOmittedBytes"),
    };
    return true;
}

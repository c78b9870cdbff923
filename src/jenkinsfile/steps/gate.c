/* Steps that wait for a person or for other builds. */
#include <string.h>

#include "jenkinsfile/flow.h"

static VrValue run_input(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *message = vr_argument_text(step->arguments, "message")
                              ?: "Pipeline has paused and needs your input before proceeding";
    json_auto_t *parameters = vr_parameters_describe(json_object_get(step->arguments, "parameters"));
    json_auto_t *submitters = vr_split_list(vr_json_str(step->arguments, "submitter"), ",");
    if (!json_array_size(submitters) && strchr(vr_json_text(step->arguments, "submitter"), ','))
        return vr_abort(flow, "the submitter of input names nobody; give a name, or leave it out");
    const char *name =
        vr_argument_text(step->arguments, "id") ?: vr_keep(flow, "input-%u", ++flow->input_count);
    /* A directive's value may be of any type, and a slip must not open the gate. */
    const json_t *excludes = json_object_get(step->arguments, "excludeStarter");
    bool excludes_starter = excludes && !json_is_false(excludes);
    vr_say(flow, "%s", message);

    json_auto_t *answer = NULL;
    vr_try(
        vr_flow_request(flow, "input",
                        json_pack("{ss ss ss sO sO* so*}", "name", name, "message", message, "ok",
                                  vr_argument_text(step->arguments, "ok") ?: "Proceed", "parameters",
                                  parameters, "submitters", json_array_size(submitters) ? submitters : NULL,
                                  "excludesStarter", excludes_starter ? json_true() : NULL),
                        &answer));
    const char *user = vr_json_text(answer, "user");
    if (!vr_json_bool(answer, "approved"))
        return vr_interruption(flow, VR_RESULT_ABORTED, vr_keep(flow, "Rejected by %s", user), user);
    vr_say(flow, "Approved by %s", user);

    VrValue values = vr_map_new(step->groovy);
    size_t i;
    const json_t *parameter;
    json_array_foreach (parameters, i, parameter) {
        const char *key = vr_json_text(parameter, "name");
        const json_t *given = json_object_get(json_object_get(answer, "values"), key);
        vr_map_put(step->groovy, values, key, vr_try(vr_parameter_value(flow, parameter, given)));
    }
    if (vr_argument_text(step->arguments, "submitterParameter"))
        vr_map_put(step->groovy, values, vr_json_text(step->arguments, "submitterParameter"),
                   vr_value_string(step->groovy, user));
    /* The directive wants the names. A script gets one value bare, and none as null. */
    if (!step->call || vr_map_size(values) > 1)
        return values;
    return vr_map_size(values) ? vr_map_value_at(values, 0) : VR_NULL;
}

static VrValue run_milestone(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    json_int_t ordinal = json_object_get(step->arguments, "ordinal") ? vr_json_int(step->arguments, "ordinal")
                                                                     : flow->milestone;
    if (flow->branch->parent && !vr_json_bool(step->arguments, "unsafe"))
        return vr_abort(flow, "Using a milestone step inside parallel is not allowed");
    if (ordinal < flow->milestone)
        return vr_abort(
            flow, "milestone %" JSON_INTEGER_FORMAT " is out of order: the next must be %" PRId64 " or more",
            ordinal, flow->milestone);
    flow->milestone = ordinal + 1;
    vr_say(flow, "Trying to pass milestone %" JSON_INTEGER_FORMAT, ordinal);

    json_auto_t *answer = NULL;
    vr_try(vr_flow_request(flow, "milestone", json_pack("{sI}", "ordinal", ordinal), &answer));
    int64_t newer = vr_json_int(answer, "passedBy");
    return newer ? vr_interruption(flow, VR_RESULT_NOT_BUILT, vr_keep(flow, "Superseded by #%" PRId64, newer),
                                   NULL)
                 : VR_NULL;
}

static const VrSymbol steps[] = {
    {"input", "message id ok submitter submitterParameter excludeStarter:bool parameters:[parameter]", 0,
     run_input, VR_IGNORES({"cancel", "the button that rejects an input has a fixed caption"})},
    {"milestone", "ordinal:int unsafe:bool", 0, run_milestone,
     VR_IGNORES({"label", "a milestone is shown by its number"})},
    {0},
};

const VrFamily vr_gate_symbols[] = {{VR_STEPS, "step", steps}, {0}};

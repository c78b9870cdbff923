#include "gates.h"

#include <math.h>
#include <string.h>

bool vr_argument_number(const json_t *arguments, const char *name, double *number)
{
    const json_t *value = json_object_get(arguments, name);
    const char *text = json_string_value(value);
    char *end = NULL;
    *number = text ? g_ascii_strtod(text, &end) : json_number_value(value);
    if (text)
        return end != text && !*end && isfinite(*number);
    return !value || json_is_number(value) || json_object_get(value, VR_UNKNOWN);
}

bool vr_gate_check(const json_t *gate, GError **error)
{
    double threshold;
    if (!json_object_get(gate, "threshold") && !json_object_get(gate, "integerThreshold"))
        return vr_fail(error, VR_ERROR_INVALID, "give a \"threshold\"");
    if (!vr_argument_number(gate, "threshold", &threshold))
        return vr_fail(error, VR_ERROR_INVALID, "\"threshold\" must be a number");
    return true;
}

/* Jenkins has two names for it. If they differ, the lower holds. */
double vr_gate_threshold(const json_t *gate)
{
    double real, whole = (double)vr_json_int(gate, "integerThreshold");
    vr_argument_number(gate, "threshold", &real);
    return real != 0 && whole != 0 ? MIN(real, whole) : real + whole;
}

VrResult vr_gate_miss(VrFlow *flow, const json_t *gate, const char *reason)
{
    const char *level = vr_json_str(gate, "criticality");
    if (!level)
        level = vr_argument_unless_false(gate, "unstable") ? "UNSTABLE" : "FAILURE";
    bool is_mild = vr_str_equal(level, "NOTE") || vr_str_equal(level, "UNSTABLE");
    VrResult stage = is_mild ? VR_RESULT_UNSTABLE : VR_RESULT_FAILURE;
    vr_say(flow, "%s", reason);
    /* NOTE and ERROR are no results, and so leave the build's alone. */
    vr_flow_mark_result(flow, vr_flow_parse_result(level), stage, reason);
    return stage;
}

VrValue vr_reference_find(VrFlow *flow, const char *name, bool passed, json_t **measure)
{
    const char *target = flow->reference.branch ?: vr_env_get(flow, &(VrContext){0}, "CHANGE_TARGET");
    json_auto_t *found = NULL;
    vr_try(vr_flow_request(
        flow, "reference",
        json_pack("{ss ss* ss* ss sb}", "name", name, "job", flow->reference.job, "target", target, "result",
                  vr_result_name(flow->reference.result ?: VR_RESULT_UNSTABLE), "passed", passed),
        &found));
    *measure = json_incref(json_object_get(found, "value"));
    if (*measure)
        vr_say(flow, "Comparing the %s with those of %s #%" PRId64, name, vr_json_text(found, "job"),
               vr_json_int(found, "number"));
    else
        vr_say(flow, "No earlier build has %s to compare with", name);
    return VR_NULL;
}

VrValue vr_measure_keep(VrFlow *flow, const char *name, json_t *measure)
{
    return vr_flow_request(flow, "measure", json_pack("{ss so}", "name", name, "value", measure), NULL);
}

static VrValue run_discover(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *job = vr_argument_text(step->arguments, "referenceJob");
    const char *branch = vr_argument_text(step->arguments, "targetBranch")
                             ?: vr_argument_text(step->arguments, "defaultBranch");
    /* A job that has another name here is most likely a branch of this Pipeline. */
    g_autofree char *last =
        job ? g_uri_unescape_string(strrchr(job, '/') ? strrchr(job, '/') + 1 : job, NULL) : NULL;
    bool is_git = vr_str_equal(step->name, "discoverGitReferenceBuild");
    flow->reference.job = job ? vr_keep(flow, "%s", job) : NULL;
    if (last || branch || (is_git && !vr_env_get(flow, &step->context, "CHANGE_TARGET")))
        flow->reference.branch = vr_keep(flow, "%s", last ?: branch ?: "");
    flow->reference.result = vr_flow_parse_result(vr_json_text(step->arguments, "requiredResult"));
    return VR_NULL;
}

#define REFERENCE "referenceJob requiredResult=" VR_RESULT_NAMES " considerRunningBuild:bool=false"

static const VrSymbol steps[] = {
    {"discoverReferenceBuild", REFERENCE, 0, run_discover},
    {"discoverGitReferenceBuild", REFERENCE " targetBranch defaultBranch", 0, run_discover,
     VR_IGNORES({"latestBuildIfNotFound maxCommits skipUnknownCommits scm",
                 "the reference is always the newest suitable build of its branch"})},
    {0},
};

const VrFamily vr_quality_gate_symbols[] = {{VR_STEPS, "step", steps}, {0}};

/* The job's earlier builds, as `currentBuild` leads to them. */
#include "jenkinsfile/objects/objects.h"

/* Those that need no request. */
static const char *const known[] = {
    "currentResult",          "description", "displayName", "id", "number", "previousBuild",
    "previousCompletedBuild", "result",      NULL,
};

static const json_t *history_of(const VrFlow *flow)
{
    return json_object_get(flow->start, "history");
}

const json_t *vr_history_last(const VrFlow *flow, const char *result)
{
    size_t i;
    const json_t *build;
    json_array_foreach (history_of(flow), i, build) {
        if (!result || vr_str_equal(vr_json_str(build, "result"), result))
            return build;
    }
    return NULL;
}

/* Only a Pipeline's job has numbers of its own. Any other run has its team's. */
bool vr_history_is_empty(const VrFlow *flow)
{
    return vr_json_at(flow->start, "jobKey") || !history_of(flow) ? vr_json_int(flow->start, "number") <= 1
                                                                  : !vr_history_last(flow, NULL);
}

static VrValue build_before(VrFlow *flow, const json_t *build)
{
    if (vr_json_bool(build, "followsGap"))
        return vr_lack(flow,
                       "Varroa does not tell a pipeline of the build before #%" PRId64
                       ", which is too far back; "
                       "use currentBuild.previousSuccessfulBuild, or " VR_ADVICE_JENKINS_CELL,
                       vr_json_int(build, "number"));
    size_t at = 0;
    while (json_array_get(history_of(flow), at++) != build)
        continue;
    return vr_history_value(flow, json_array_get(history_of(flow), at));
}

static VrValue build_get(VrGroovy *groovy, void *build, const char *property)
{
    VrFlow *flow = vr_groovy_data(groovy);
    if (!property || !g_strv_contains(vr_run_properties, property))
        return VR_MISSING;
    if (!g_strv_contains(known, property))
        return vr_groovy_property(groovy, vr_raw_build(flow, vr_json_int(build, "number")), property);
    if (g_str_has_prefix(property, "previous"))
        return build_before(flow, build);
    const char *name = vr_keep(flow, "#%" PRId64, vr_json_int(build, "number"));
    if (vr_str_equal(property, "id"))
        return vr_value_string(groovy, name + 1);
    if (vr_str_equal(property, "displayName"))
        return vr_value_string(groovy, vr_argument_text(build, property) ?: name);
    return vr_value_from_json(
        groovy, json_object_get(build, vr_str_equal(property, "currentResult") ? "result" : property));
}

static VrValue build_call(VrGroovy *groovy, void *build, const VrInvocation *call)
{
    VrFlow *flow = vr_groovy_data(groovy);
    return call->count ? vr_result_compare(flow, vr_flow_parse_result(vr_json_text(build, "result")), call)
                       : build_get(groovy, build, vr_getter_property(flow, call->name));
}

VrValue vr_history_value(VrFlow *flow, const json_t *build)
{
    static const VrObjectClass class = {"RunWrapper", build_get, .call = build_call};
    return build ? vr_object_new(flow->groovy, &class, (void *)build) : VR_NULL;
}

/* What a pipeline says of its job: properties, options and triggers. */
#include <string.h>

#include "flow.h"
#include "varroa/model/cron.h"

static VrValue run_alone(VrFlow *flow, bool supersedes)
{
    const char *resource =
        vr_keep(flow, "job:%s", vr_json_str(flow->start, "jobKey") ?: vr_json_text(flow->start, "job"));
    if (flow->job_lock)
        return VR_NULL;
    vr_try(
        vr_acquire(flow, "lock", json_pack("{ss sb}", "resource", resource, "supersede", supersedes), NULL));
    flow->job_lock = resource;
    return VR_NULL;
}

static void note_trigger(json_t *properties, const json_t *trigger)
{
    const char *cron = vr_json_str(properties, "cron");
    const json_t *threshold = json_object_get(trigger, "threshold");
    if (vr_symbol_is(trigger, "cron"))
        vr_json_put(properties, "cron",
                    json_sprintf("%s%s%s", cron ?: "", cron ? "\n" : "", vr_json_text(trigger, "spec")));
    else if (vr_symbol_is(trigger, "pollSCM"))
        vr_json_put_str(properties, "pollSCM", vr_json_str(trigger, "scmpoll_spec"));
    else if (vr_symbol_is(trigger, "upstream"))
        vr_json_put(properties, "upstream",
                    json_pack("{so ss*}", "jobs",
                              vr_split_list(vr_json_str(trigger, "upstreamProjects"), ","), "threshold",
                              json_string_value(threshold) ?: vr_json_str(threshold, "name")));
}

/* As in Jenkins, what is no number is no limit. */
static json_int_t limit_of(const json_t *strategy, const char *name)
{
    int64_t number = vr_json_int(strategy, name);
    vr_text_to_int(vr_json_str(strategy, name), 1, INT32_MAX, &number);
    return number;
}

VrValue vr_job_apply(VrFlow *flow, const json_t *property)
{
    json_t *properties = flow->properties = flow->properties ?: json_object();
    const json_t *strategy = json_object_get(property, "strategy"), *trigger;
    size_t i;
    if (vr_symbol_is(property, "disableConcurrentBuilds"))
        vr_json_put_str(properties, "concurrency",
                        vr_json_bool(property, "abortPrevious") ? "abort" : "wait");
    if (vr_symbol_is(property, "disableResume"))
        vr_notify(flow, "disableResume", json_object());
    if (vr_symbol_is(property, "buildDiscarder"))
        vr_json_put(properties, "keep",
                    json_pack("{sI sI sI sI}", "runs", limit_of(strategy, "numToKeepStr"), "days",
                              limit_of(strategy, "daysToKeepStr"), "artifactRuns",
                              limit_of(strategy, "artifactNumToKeepStr"), "artifactDays",
                              limit_of(strategy, "artifactDaysToKeepStr")));
    if (vr_symbol_is(property, "pipelineTriggers"))
        json_object_del(properties, "cron");
    json_array_foreach (json_object_get(property, "triggers"), i, trigger)
        note_trigger(properties, trigger);
    if (!vr_symbol_is(property, "parameters"))
        return VR_NULL;
    vr_json_put(properties, "parameters",
                vr_parameters_describe(json_object_get(property, "parameterDefinitions")));
    return vr_parameters_declare(flow, json_object_get(properties, "parameters"));
}

VrValue vr_job_commit(VrFlow *flow)
{
    flow->properties = flow->properties ?: json_object();
    if (vr_json_at(flow->start, "jobKey"))
        vr_try(vr_ask(flow, "properties", json_deep_copy(flow->properties), NULL));
    const char *concurrency = vr_json_str(flow->properties, "concurrency");
    return concurrency ? run_alone(flow, vr_str_equal(concurrency, "abort")) : VR_NULL;
}

static VrValue run_properties(VrStepCall *step)
{
    size_t i;
    const json_t *property;
    json_array_foreach (json_object_get(step->arguments, "properties"), i, property)
        vr_try(vr_job_apply(step->flow, property));
    return vr_job_commit(step->flow);
}

/* Time zones are files, which only the operator can read. */
static bool check_cron(const json_t *arguments, GError **error)
{
    json_auto_t *lines =
        vr_split_list(vr_json_str(arguments, "spec") ?: vr_json_str(arguments, "scmpoll_spec"), "\r\n");
    size_t i;
    const json_t *line;
    json_array_foreach (lines, i, line) {
        if (!g_str_has_prefix(json_string_value(line), "TZ=") &&
            !vr_check_cron(json_string_value(line), error))
            return false;
    }
    return true;
}

static bool check_stash_count(const json_t *arguments, GError **error)
{
    int64_t count = vr_json_int(arguments, "buildCount");
    return (count >= 0 && count <= 50) || vr_fail(error, VR_ERROR_INVALID, "buildCount must be from 0 to 50");
}

static const VrSymbol steps[] = {{"properties", "properties!:[property]", 0, run_properties}, {0}};

/* "options" has these too, but for the first two, which are sections there. */
static const VrSymbol properties[] = {
    {"parameters", "parameterDefinitions!:[parameter]", .class = "ParametersDefinitionProperty"},
    {"pipelineTriggers", "triggers!:[trigger]", .class = "PipelineTriggersJobProperty"},
    {"disableConcurrentBuilds", "abortPrevious:bool", .class = "DisableConcurrentBuildsJobProperty"},
    {"buildDiscarder", "strategy!:discarder", .class = "BuildDiscarderProperty"},
    {"disableResume", "", .class = "DisableResumeJobProperty"},
    {"durabilityHint", "hint!=PERFORMANCE_OPTIMIZED|SURVIVABLE_NONATOMIC|MAX_SURVIVABILITY", VR_IS_IGNORED},
    {"overrideIndexTriggers", "enableTriggers!:bool", VR_IS_IGNORED},
    {"preserveStashes", "buildCount:int", VR_IS_IGNORED, .check = check_stash_count},
    {"rateLimitBuilds", "throttle!:any", VR_IS_IGNORED},
    {"copyArtifactPermission", "projectNames!", VR_IS_IGNORED, .class = "CopyArtifactPermissionProperty"},
    {"githubProjectProperty", "projectUrlStr displayName", VR_IS_IGNORED, .class = "GithubProjectProperty"},
    {"gitLabConnection", "gitLabConnection *", VR_IS_IGNORED, .class = "GitLabConnectionProperty"},
    {"RebuildSettings", "*", VR_IS_IGNORED},
    {0},
};

static const VrSymbol options[] = {
    {"skipDefaultCheckout", "skipDefaultCheckout:bool", VR_IN_STAGE},
    {"checkoutToSubdirectory", "subdirectory!", VR_IN_STAGE},
    {"skipStagesAfterUnstable", ""},
    {"parallelsAlwaysFailFast", ""},
    {"newContainerPerStage", ""},
    {"quietPeriod", "quietPeriod!:int", VR_IS_IGNORED},
    {"disableRestartFromStage", "", VR_IS_IGNORED},
    {0},
};

static const VrSymbol discarders[] = {
    {"logRotator",
     "numToKeepStr:any daysToKeepStr:any artifactNumToKeepStr:any artifactDaysToKeepStr:any ~removeLastBuild",
     .class = "LogRotator"},
    {0},
};

static const VrSymbol triggers[] = {
    {"cron", "spec!", .check = check_cron, .class = "TimerTrigger"},
    {"pollSCM", "scmpoll_spec! ~ignorePostCommitHooks", .check = check_cron, .class = "SCMTrigger"},
    {"upstream", "upstreamProjects! threshold:any"},
    {"parameterizedCron", "parameterizedSpecification!", VR_IS_IGNORED},
    {"githubPush", "", VR_IS_IGNORED, .class = "GitHubPushTrigger"},
    {"bitbucketPush", "*", VR_IS_IGNORED},
    {"gitlab", "*", VR_IS_IGNORED, .class = "GitLabPushTrigger"},
    {"issueCommentTrigger", "commentPattern!", VR_IS_IGNORED},
    {0},
};

const VrFamily vr_job_symbols[] = {
    {VR_STEPS, "step", steps},
    {"property", "job option", properties},
    {"option", "declarative option", options, .is_directive = true},
    {"discarder", "build discarder", discarders},
    {"trigger", "trigger", triggers},
    {0},
};

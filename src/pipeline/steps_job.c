/* What a pipeline says of its job: properties, options and triggers. */
#include <string.h>

#include "flow.h"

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

VrValue vr_job_apply(VrFlow *flow, const json_t *property)
{
    if (vr_symbol_is(property, "disableConcurrentBuilds"))
        return run_alone(flow, vr_json_bool(property, "abortPrevious"));
    if (!vr_symbol_is(property, "parameters"))
        return VR_NULL;
    json_auto_t *described = vr_parameters_describe(json_object_get(property, "parameterDefinitions"));
    return vr_parameters_declare(flow, described);
}

static VrValue run_properties(VrStepCall *step)
{
    size_t i;
    const json_t *property;
    json_array_foreach (json_object_get(step->arguments, "properties"), i, property)
        vr_try(vr_job_apply(step->flow, property));
    return VR_NULL;
}

/* "*", "H", "H(a-b)", "a" or "a-b", and all but "a" may have "/step". */
static bool is_cron_term(const char *term, int64_t least, int64_t most)
{
    g_auto(GStrv) halves = g_strsplit(term, "/", 2);
    int64_t step, first, last;
    if (!*term || (halves[1] && !vr_text_to_int(halves[1], 1, most - least + 1, &step)))
        return false;
    char *range = halves[0];
    if (vr_str_equal(range, "*") || vr_str_equal(range, "H"))
        return true;
    bool is_hashed = g_str_has_prefix(range, "H(") && g_str_has_suffix(range, ")");
    if (is_hashed) {
        range[strlen(range) - 1] = '\0';
        range += 2;
    }
    g_auto(GStrv) ends = g_strsplit(range, "-", 2);
    if (!vr_text_to_int(ends[0], least, most, &first))
        return false;
    return ends[1] ? vr_text_to_int(ends[1], first, most, &last) : !is_hashed && !halves[1];
}

static bool check_cron_line(const char *line, GError **error)
{
    static const char *const aliases[] = {"@yearly", "@annually", "@monthly", "@weekly",
                                          "@daily",  "@midnight", "@hourly",  NULL};
    static const struct {
        const char *name;
        int least, most;
    } fields[] = {
        {"minute", 0, 59}, {"hour", 0, 23}, {"day of the month", 1, 31}, {"month", 1, 12}, {"weekday", 0, 7}};
    if (*line == '#' || g_str_has_prefix(line, "TZ=") || g_strv_contains(aliases, line))
        return true;
    json_auto_t *words = vr_split_list(line, " \t");
    if (json_array_size(words) != G_N_ELEMENTS(fields))
        return vr_fail(error, VR_ERROR_INVALID, "\"%s\" must have five fields, as \"H 4 * * 1-5\" has", line);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_auto(GStrv) terms = g_strsplit(json_string_value(json_array_get(words, i)), ",", -1);
        for (char **term = terms; *term; term++) {
            if (!is_cron_term(*term, fields[i].least, fields[i].most))
                return vr_fail(error, VR_ERROR_INVALID,
                               "\"%s\" is not a valid %s: use *, H, or a number or range from %d to %d",
                               *term, fields[i].name, fields[i].least, fields[i].most);
        }
    }
    return true;
}

static bool check_cron(const json_t *arguments, GError **error)
{
    json_auto_t *lines =
        vr_split_list(vr_json_str(arguments, "spec") ?: vr_json_str(arguments, "scmpoll_spec"), "\r\n");
    size_t i;
    const json_t *line;
    json_array_foreach (lines, i, line) {
        if (!check_cron_line(json_string_value(line), error))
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
    {"pipelineTriggers", "triggers!:[trigger]", VR_IS_IGNORED, .class = "PipelineTriggersJobProperty"},
    {"disableConcurrentBuilds", "abortPrevious:bool", .class = "DisableConcurrentBuildsJobProperty"},
    {"buildDiscarder", "strategy!:discarder", VR_IS_IGNORED, .class = "BuildDiscarderProperty"},
    {"disableResume", "", VR_IS_IGNORED},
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
     "numToKeepStr:any daysToKeepStr:any ~artifactNumToKeepStr ~artifactDaysToKeepStr ~removeLastBuild",
     VR_IS_IGNORED, .class = "LogRotator"},
    {0},
};

static const VrSymbol triggers[] = {
    {"cron", "spec!", .check = check_cron, .class = "TimerTrigger"},
    {"pollSCM", "scmpoll_spec! ignorePostCommitHooks:bool", .check = check_cron, .class = "SCMTrigger"},
    {"upstream", "upstreamProjects! threshold:any"},
    {"parameterizedCron", "parameterizedSpecification!"},
    {"githubPush", "", .class = "GitHubPushTrigger"},
    {"bitbucketPush", "*"},
    {"gitlab", "*", .class = "GitLabPushTrigger"},
    {"issueCommentTrigger", "commentPattern!"},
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

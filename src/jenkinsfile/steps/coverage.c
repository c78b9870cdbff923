/* Coverage publishers, which keep their files as artifacts, and steps that only decorate Jenkins' pages.
 * Varroa does not measure coverage, so whatever would judge a build by it is refused. */
#include "publishers.h"

static VrValue keep_files(VrStepCall *step, const char *patterns)
{
    json_t *request =
        vr_files_request(step->flow, vr_env_expand(step->flow, &step->context, patterns), NULL, true);
    vr_json_put_str(request, "prefix", "coverage");
    json_auto_t *answer = NULL;
    vr_try(vr_flow_request(step->flow, "archive", request, &answer));
    int64_t count = vr_json_int(answer, "files");
    vr_say(step->flow, "[%s] Kept %" PRId64 " file(s) that match '%s' as artifacts", step->name, count,
           patterns);
    return vr_value_integer(count);
}

static bool skips_failure(VrStepCall *step, const char *override)
{
    VrResult result = vr_flow_result_seen(step->flow);
    if (!vr_result_is_worse(result, VR_RESULT_UNSTABLE) || vr_json_bool(step->arguments, override))
        return false;
    vr_say(step->flow, "[%s] Skipped, because the result is %s and %s is not set", step->name,
           vr_result_name(result), override);
    return true;
}

static VrValue run_jacoco(VrStepCall *step)
{
    if (skips_failure(step, "runAlways"))
        return VR_NULL;
    vr_try(keep_files(step, vr_argument_text(step->arguments, "execPattern") ?: "**/*.exec"));
    return VR_NULL;
}

static VrValue run_cobertura(VrStepCall *step)
{
    VrResult worst = vr_json_bool(step->arguments, "onlyStable") ? VR_RESULT_SUCCESS : VR_RESULT_UNSTABLE;
    const char *patterns = vr_json_text(step->arguments, "coberturaReportFile");
    if (vr_result_is_worse(vr_flow_result_seen(step->flow), worst) ||
        vr_try(keep_files(step, patterns)).integer ||
        !vr_argument_unless_false(step->arguments, "failNoReports"))
        return VR_NULL;
    return vr_abort(step->flow, "No coverage results were found using the pattern '%s'", patterns);
}

/* Each has three percentages: healthy, unhealthy, and the one below which the build is unstable. Unless it is
 * told otherwise, the plugin fails a build that is unhealthy. */
static bool check_targets(const json_t *arguments, GError **error)
{
    bool judges_health = !json_object_get(arguments, "failUnhealthy");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)arguments, name, value) {
        if (!json_is_string(value) || !g_str_has_suffix(name, "Targets"))
            continue;
        g_auto(GStrv) parts = g_strsplit(json_string_value(value), ",", 3);
        guint count = g_strv_length(parts);
        if (count > 2 && g_ascii_strtod(parts[2], NULL) > 0)
            return vr_fail(
                error, VR_ERROR_INVALID,
                "Varroa does not measure coverage, so it cannot judge %s; make its third number 0, "
                "or " VR_ADVICE_JENKINS_CELL,
                name);
        if (count > 1 && judges_health && g_ascii_strtod(parts[1], NULL) > 0)
            return vr_fail(
                error, VR_ERROR_INVALID,
                "Varroa does not measure coverage, so it cannot judge %s; give failUnhealthy: false, "
                "or " VR_ADVICE_JENKINS_CELL,
                name);
    }
    return true;
}

static VrValue run_record_coverage(VrStepCall *step)
{
    if (skips_failure(step, "enabledForFailure"))
        return VR_NULL;
    size_t i;
    const json_t *tool;
    json_array_foreach (json_object_get(step->arguments, "tools"), i, tool) {
        bool is_jacoco = vr_str_equal(vr_json_str(tool, "parser") ?: "JACOCO", "JACOCO");
        vr_try(keep_files(step, vr_argument_text(tool, "pattern")
                                    ?: is_jacoco ? "**/jacoco.xml"
                                                 : "**/cobertura.xml"));
    }
    return VR_NULL;
}

#define ONLY_KEPT "coverage files are kept, and not read"
#define JACOCO "execPattern runAlways:bool changeBuildStatus:bool=false buildOverBuild:bool=false"
#define JACOCO_IGNORES                                                                                       \
    VR_IGNORES({"classPattern sourcePattern inclusionPattern exclusionPattern sourceInclusionPattern "       \
                "sourceExclusionPattern skipCopyOfSrcFiles",                                                 \
                ONLY_KEPT},                                                                                  \
               {"minimumInstructionCoverage minimumBranchCoverage minimumComplexityCoverage "                \
                "minimumLineCoverage minimumMethodCoverage minimumClassCoverage maximumInstructionCoverage " \
                "maximumBranchCoverage maximumComplexityCoverage maximumLineCoverage maximumMethodCoverage " \
                "maximumClassCoverage",                                                                      \
                "without changeBuildStatus it judges nothing, in Jenkins too"})
#define COBERTURA                                                                                            \
    "coberturaReportFile! failNoReports:bool onlyStable:bool failUnhealthy:bool=false "                      \
    "failUnstable:bool=false autoUpdateHealth:bool=false autoUpdateStability:bool=false "                    \
    "conditionalCoverageTargets lineCoverageTargets methodCoverageTargets"
#define COBERTURA_IGNORES                                                                                    \
    VR_IGNORES({"maxNumberOfBuilds sourceEncoding zoomCoverageChart enableNewApi", ONLY_KEPT})
#define NO_REFERENCE "no gate compares a build with another"
#define NO_BADGES "a run's page has no badges"

static const VrSymbol steps[] = {
    {"jacoco", JACOCO, VR_NEEDS_NODE, run_jacoco, JACOCO_IGNORES},
    {"cobertura", COBERTURA, VR_NEEDS_NODE, run_cobertura, check_targets, COBERTURA_IGNORES},
    {"recordCoverage", "tools!:[coverage] enabledForFailure:bool failOnError:bool=false", VR_NEEDS_NODE,
     run_record_coverage,
     VR_IGNORES({"id name ignoreParsingErrors", ONLY_KEPT},
                {"sourceCodeRetention sourceDirectories sourceCodeEncoding", VR_NO_SOURCE_PAGES},
                {"skipPublishingChecks checksName checksAnnotationScope", VR_NO_CHECKS})},
    {"discoverGitReferenceBuild", "*", .ignored = NO_REFERENCE},
    {"discoverReferenceBuild", "*", .ignored = NO_REFERENCE},
    {"fingerprint", "targets:any *", .ignored = VR_NO_FINGERPRINTS},
    {"addBadge", "text:any *", .ignored = NO_BADGES},
    {"addHtmlBadge", "html:any *", .ignored = NO_BADGES},
    {"addInfoBadge", "text:any *", .ignored = NO_BADGES},
    {"addWarningBadge", "text:any *", .ignored = NO_BADGES},
    {"addErrorBadge", "text:any *", .ignored = NO_BADGES},
    {"addShortText", "text:any *", .ignored = NO_BADGES},
    {0},
};

static const VrSymbol builders[] = {
    {"JacocoPublisher", JACOCO, 0, run_jacoco, JACOCO_IGNORES},
    {"CoberturaPublisher", COBERTURA, 0, run_cobertura, check_targets, COBERTURA_IGNORES},
    {0},
};
static const VrSymbol tools[] = {{"CoverageTool", "parser=JACOCO|COBERTURA pattern", VR_IS_PLAIN}, {0}};

const VrFamily vr_coverage_symbols[] = {{VR_STEPS, "step", steps},
                                        {"builder", "build step", builders, .is_directive = true},
                                        {"coverage", "coverage tool", tools, .is_directive = true},
                                        {0}};

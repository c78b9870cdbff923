/* Coverage publishers, which keep their files as artifacts, and steps that only decorate Jenkins' pages.
 * Varroa does not measure coverage, so whatever would judge a build by it is refused. */
#include <string.h>

#include "flow.h"

static VrValue keep_files(VrStepCall *step, const char *patterns)
{
    json_t *request =
        vr_files_request(step->flow, vr_env_expand(step->flow, &step->context, patterns), NULL, true);
    vr_json_put_str(request, "prefix", "coverage");
    json_auto_t *answer = NULL;
    vr_try(vr_ask(step->flow, "archive", request, &answer));
    int64_t count = vr_json_int(answer, "files");
    vr_say(step->flow, "[%s] Kept %" PRId64 " file(s) that match '%s' as artifacts", step->name, count,
           patterns);
    return vr_value_integer(count);
}

static VrValue run_jacoco(VrStepCall *step)
{
    vr_try(keep_files(step, vr_argument_text(step->arguments, "execPattern") ?: "**/*.exec"));
    return VR_NULL;
}

static VrValue run_cobertura(VrStepCall *step)
{
    VrResult worst = vr_json_bool(step->arguments, "onlyStable") ? VR_RESULT_SUCCESS : VR_RESULT_UNSTABLE;
    const char *patterns = vr_json_text(step->arguments, "coberturaReportFile");
    if (vr_result_seen(step->flow) > worst || vr_try(keep_files(step, patterns)).integer ||
        !vr_argument_unless_false(step->arguments, "failNoReports"))
        return VR_NULL;
    const char *reason =
        vr_keep(step->flow, "No coverage results were found using the pattern '%s'", patterns);
    vr_say(step->flow, "%s", reason);
    vr_result_mark(step->flow, VR_RESULT_FAILURE, VR_RESULT_UNSET, reason);
    return VR_NULL;
}

/* Each has three percentages: healthy, unhealthy, and the one below which the build is unstable. */
static bool check_targets(const json_t *arguments, GError **error)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)arguments, name, value) {
        const char *last = json_is_string(value) && g_str_has_suffix(name, "Targets")
                               ? strrchr(json_string_value(value), ',')
                               : NULL;
        if (last && g_ascii_strtod(last + 1, NULL) > 0)
            return vr_fail(error, VR_ERROR_INVALID,
                           "Varroa does not measure coverage, so it cannot judge %s; end it with 0, "
                           "or " VR_ADVICE_JENKINS_CELL,
                           name);
    }
    return true;
}

static VrValue run_record_coverage(VrStepCall *step)
{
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

#define JACOCO                                                                                               \
    "execPattern changeBuildStatus:bool=false buildOverBuild:bool=false ~classPattern ~sourcePattern "       \
    "~inclusionPattern "                                                                                     \
    "~exclusionPattern ~sourceInclusionPattern ~sourceExclusionPattern ~skipCopyOfSrcFiles ~runAlways "      \
    "~minimumInstructionCoverage ~minimumBranchCoverage ~minimumComplexityCoverage ~minimumLineCoverage "    \
    "~minimumMethodCoverage ~minimumClassCoverage ~maximumInstructionCoverage ~maximumBranchCoverage "       \
    "~maximumComplexityCoverage ~maximumLineCoverage ~maximumMethodCoverage ~maximumClassCoverage"
#define COBERTURA                                                                                            \
    "coberturaReportFile! failNoReports:bool onlyStable:bool failUnhealthy:bool=false "                      \
    "failUnstable:bool=false "                                                                               \
    "autoUpdateHealth:bool=false autoUpdateStability:bool=false conditionalCoverageTargets "                 \
    "lineCoverageTargets "                                                                                   \
    "methodCoverageTargets ~maxNumberOfBuilds ~sourceEncoding ~zoomCoverageChart ~enableNewApi"

static const VrSymbol steps[] = {
    {"jacoco", JACOCO, VR_NEEDS_NODE, run_jacoco},
    {"cobertura", COBERTURA, VR_NEEDS_NODE, run_cobertura, check_targets},
    {"recordCoverage",
     "tools!:[coverage] failOnError:bool=false ~id ~name ~sourceCodeRetention ~sourceDirectories "
     "~sourceCodeEncoding "
     "~skipPublishingChecks ~checksName ~checksAnnotationScope ~enabledForFailure ~ignoreParsingErrors",
     VR_NEEDS_NODE, run_record_coverage},
    {"discoverGitReferenceBuild", "*", VR_IS_IGNORED},
    {"discoverReferenceBuild", "*", VR_IS_IGNORED},
    {"fingerprint", "~targets *", VR_IS_IGNORED},
    {"addBadge", "~text *", VR_IS_IGNORED},
    {"addHtmlBadge", "~html *", VR_IS_IGNORED},
    {"addInfoBadge", "~text *", VR_IS_IGNORED},
    {"addWarningBadge", "~text *", VR_IS_IGNORED},
    {"addErrorBadge", "~text *", VR_IS_IGNORED},
    {"addShortText", "~text *", VR_IS_IGNORED},
    {0},
};

static const VrSymbol builders[] = {{"JacocoPublisher", JACOCO, 0, run_jacoco},
                                    {"CoberturaPublisher", COBERTURA, 0, run_cobertura, check_targets},
                                    {0}};
static const VrSymbol tools[] = {{"CoverageTool", "parser=JACOCO|COBERTURA pattern", VR_IS_PLAIN}, {0}};

const VrFamily vr_coverage_symbols[] = {{VR_STEPS, "step", steps},
                                        {"builder", "build step", builders, .is_directive = true},
                                        {"coverage", "coverage tool", tools, .is_directive = true},
                                        {0}};

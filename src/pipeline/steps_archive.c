/* Files that outlive a node: stashes, artifacts and reports. */
#include <string.h>

#include "flow.h"

static VrValue ask_count(VrFlow *flow, const char *op, json_t *request)
{
    json_auto_t *answer = NULL;
    vr_try(vr_ask(flow, op, request, &answer));
    return vr_value_integer(vr_json_int(answer, "files"));
}

static VrValue run_stash(VrStepCall *step)
{
    const char *name = vr_json_text(step->arguments, "name");
    json_t *request = vr_files_request(step->flow, vr_argument_text(step->arguments, "includes") ?: "**",
                                       vr_json_str(step->arguments, "excludes"),
                                       vr_argument_unless_false(step->arguments, "useDefaultExcludes"));
    vr_json_put_str(request, "name", name);
    int64_t count = vr_try(ask_count(step->flow, "stash", request)).integer;
    if (!count && !vr_json_bool(step->arguments, "allowEmpty"))
        return vr_abort(step->flow, "No files included in stash \"%s\"", name);
    vr_say(step->flow, "Stashed %" PRId64 " file(s)", count);
    return VR_NULL;
}

static VrValue run_unstash(VrStepCall *step)
{
    return vr_ask(step->flow, "unstash",
                  json_pack("{ss ss ss}", "node", step->context.agent.handle, "directory",
                            step->context.directory, "name", vr_json_text(step->arguments, "name")),
                  NULL);
}

static VrValue run_archive_artifacts(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *patterns = vr_json_text(step->arguments, "artifacts");
    bool has_failed = vr_result_seen(flow) > VR_RESULT_UNSTABLE;
    if (has_failed && vr_json_bool(step->arguments, "onlyIfSuccessful")) {
        vr_say(flow, "Skipped archiving because build is not successful");
        return VR_NULL;
    }
    vr_say(flow, "Archiving artifacts");
    json_t *request = vr_files_request(flow, patterns, vr_json_str(step->arguments, "excludes"),
                                       vr_argument_unless_false(step->arguments, "defaultExcludes"));
    vr_json_put(request, "caseSensitive",
                json_boolean(vr_argument_unless_false(step->arguments, "caseSensitive")));
    if (vr_try(ask_count(flow, "archive", request)).integer || has_failed)
        return VR_NULL;
    if (!vr_json_bool(step->arguments, "allowEmptyArchive"))
        return vr_abort(flow, "No artifacts found that match the file pattern \"%s\". Configuration error?",
                        patterns);
    vr_say(flow, "No artifacts found that match the file pattern \"%s\"", patterns);
    return VR_NULL;
}

static VrValue run_archive(VrStepCall *step)
{
    const char *patterns = vr_json_text(step->arguments, "includes");
    json_t *request = vr_files_request(step->flow, patterns, vr_json_str(step->arguments, "excludes"), true);
    if (!vr_try(ask_count(step->flow, "archive", request)).integer)
        vr_say(step->flow, "No files found to archive for pattern \"%s\"; continuing.", patterns);
    return VR_NULL;
}

VrValue vr_tests_record(VrFlow *flow, const char *patterns, const json_t *options)
{
    json_auto_t *report = NULL;
    vr_try(vr_ask(flow, "report", vr_files_request(flow, patterns, NULL, true), &report));
    json_int_t passed = vr_json_int(report, "passed"), failed = vr_json_int(report, "failed");
    /* Jenkins counts a report that it cannot read as a failed test. */
    failed += vr_json_int(report, "broken");
    json_int_t skipped = vr_json_int(report, "skipped"), total = passed + failed + skipped;
    if (!total && !vr_json_bool(options, "allowEmptyResults"))
        return vr_abort(flow, "%s",
                        vr_json_int(report, "files")
                            ? "None of the test reports contained any result"
                            : "No test report files were found. Configuration error?");
    if (failed && !vr_json_bool(options, "skipMarkingStageUnstable"))
        vr_result_mark(
            flow, vr_json_bool(options, "skipMarkingBuildUnstable") ? VR_RESULT_UNSET : VR_RESULT_UNSTABLE,
            VR_RESULT_UNSTABLE, vr_keep(flow, "%" JSON_INTEGER_FORMAT " of the tests failed", failed));
    return vr_record_new(flow, "TestResultSummary",
                         json_pack("{sI sI sI sI}", "totalCount", total, "passCount", passed, "failCount",
                                   failed, "skipCount", skipped));
}

static VrValue run_junit(VrStepCall *step)
{
    vr_say(step->flow, "Recording test results");
    return vr_tests_record(
        step->flow, vr_env_expand(step->flow, &step->context, vr_json_text(step->arguments, "testResults")),
        step->arguments);
}

static VrValue run_publish_html(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const json_t *target = json_object_get(step->arguments, "target");
    const char *name = vr_env_expand(flow, &step->context, vr_json_text(target, "reportName"));
    const char *directory = vr_agent_path(
        flow, &step->context, vr_env_expand(flow, &step->context, vr_json_text(target, "reportDir")));
    bool may_be_missing = vr_json_bool(target, "allowMissing");
    vr_say(flow, "[htmlpublisher] Archiving HTML reports...");

    int64_t count = 0;
    if (vr_try(vr_agent_exists(flow, directory)).boolean) {
        g_autofree char *prefix =
            g_strcanon(g_strdup(*name ? name : "report"), G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-", '_');
        json_t *request = vr_files_request(flow, vr_argument_text(target, "includes") ?: "**/*", NULL, true);
        vr_json_put_str(request, "directory", directory);
        vr_json_put_str(request, "prefix", prefix);
        count = vr_try(ask_count(flow, "archive", request)).integer;
    }
    /* As in Jenkins, this fails the build and lets it go on. */
    if (!count && !may_be_missing) {
        const char *reason = vr_keep(flow, "The HTML directory '%s' is missing or empty", directory);
        vr_say(flow, "ERROR: %s", reason);
        vr_result_mark(flow, VR_RESULT_FAILURE, VR_RESULT_UNSET, reason);
    }
    return VR_NULL;
}

/* Where an analyser writes by default. NULL for those that Jenkins reads from the log, and Varroa does not.
 */
static const char *default_pattern(const json_t *tool)
{
    static const char *const patterns[][2] = {
        {"checkStyle", "**/checkstyle-result.xml"},
        {"pmdParser", "**/pmd.xml"},
        {"cpd", "**/cpd.xml"},
        {"spotBugs", "**/spotbugsXml.xml"},
        {"findBugs", "**/findbugsXml.xml"},
        {"sarif", "**/*.sarif"},
        {"esLint", ""},
        {"detekt", ""},
        {"ktLint", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++) {
        if (vr_symbol_is(tool, patterns[i][0]))
            return patterns[i][1];
    }
    return NULL;
}

static json_t *list_tools(const json_t *arguments)
{
    json_t *tools = json_array();
    json_array_extend(tools, json_object_get(arguments, "tools"));
    json_array_append(tools, json_object_get(arguments, "tool"));
    return tools;
}

static bool check_issues(const json_t *arguments, GError **error)
{
    json_auto_t *tools = list_tools(arguments);
    bool judges =
        json_array_size(json_object_get(arguments, "qualityGates")) || vr_json_bool(arguments, "failOnError");
    size_t i;
    const json_t *tool;
    json_array_foreach (tools, i, tool) {
        if (judges && vr_json_str(tool, VR_SYMBOL) && !default_pattern(tool))
            return vr_fail(
                error, VR_ERROR_INVALID,
                "Varroa does not read the findings of %s, so it cannot judge them; remove that tool, "
                "or " VR_ADVICE_JENKINS_CELL,
                vr_json_str(tool, VR_SYMBOL));
    }
    return vr_arguments_one_of(arguments, "tool", "tools", error);
}

static void judge(VrFlow *flow, const json_t *gates, int64_t findings)
{
    size_t i;
    const json_t *gate;
    json_array_foreach (gates, i, gate) {
        int64_t threshold = vr_json_int(gate, "threshold");
        if (threshold <= 0 || findings < threshold)
            continue;
        const char *level = vr_json_str(gate, "criticality")
                                ?: vr_argument_unless_false(gate, "unstable") ? "UNSTABLE"
                                                                              : "FAILURE";
        bool is_stage_only = vr_str_equal(level, "NOTE") || vr_str_equal(level, "ERROR");
        VrResult result = vr_result_parse(level)
                              ?: vr_str_equal(level, "NOTE") ? VR_RESULT_UNSTABLE
                                                             : VR_RESULT_FAILURE;
        const char *reason =
            vr_keep(flow, "Quality gate missed: %" PRId64 " findings, with a threshold of %" PRId64, findings,
                    threshold);
        vr_say(flow, "%s", reason);
        vr_result_mark(flow, is_stage_only ? VR_RESULT_UNSET : result, result, reason);
    }
}

static VrValue run_record_issues(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    if (vr_result_seen(flow) > VR_RESULT_UNSTABLE && !vr_json_bool(step->arguments, "enabledForFailure")) {
        vr_say(flow, "Skipping execution of recorder since overall result is '%s'",
               vr_result_name(vr_result_seen(flow)));
        return VR_NULL;
    }
    json_auto_t *tools = list_tools(step->arguments);
    const json_t *gates = json_object_get(step->arguments, "qualityGates"), *tool;
    bool aggregates = vr_json_bool(step->arguments, "aggregatingResults");
    int64_t total = 0;
    size_t i;
    json_array_foreach (tools, i, tool) {
        const char *name = vr_json_text(tool, VR_SYMBOL), *fallback = default_pattern(tool);
        const char *pattern = vr_env_expand(flow, &step->context, vr_argument_text(tool, "pattern") ?: fallback ?: "");
        if (!fallback || !*pattern) {
            vr_say(flow,
                   "[%s] Nothing is recorded: Varroa reads only report files in the formats that it knows",
                   name);
            continue;
        }
        json_auto_t *report = NULL;
        vr_try(vr_ask(flow, "report", vr_files_request(flow, pattern, NULL, true), &report));
        int64_t files = vr_json_int(report, "files"), findings = vr_json_int(report, "findings");
        vr_say(flow, "[%s] %" PRId64 " finding(s) in %" PRId64 " file(s) that match '%s'", name, findings,
               files, pattern);
        if (!files && vr_json_bool(step->arguments, "failOnError"))
            vr_result_mark(flow, VR_RESULT_FAILURE, VR_RESULT_FAILURE,
                           vr_keep(flow, "No file matches '%s'", pattern));
        total += findings;
        if (!aggregates)
            judge(flow, gates, findings);
    }
    if (aggregates)
        judge(flow, gates, total);
    return VR_NULL;
}

#define ARTIFACTS                                                                                            \
    "artifacts! excludes allowEmptyArchive:bool onlyIfSuccessful:bool defaultExcludes:bool "                 \
    "caseSensitive:bool ~fingerprint ~followSymlinks"
#define TESTS                                                                                                \
    "testResults! allowEmptyResults:bool skipMarkingBuildUnstable:bool skipMarkingStageUnstable:bool "       \
    "skipOldReports:bool=false ~keepLongStdio ~stdioRetention ~keepProperties ~keepTestNames "               \
    "~healthScaleFactor ~checksName ~skipPublishingChecks ~testDataPublishers"
#define ANALYSER                                                                                             \
    "pattern ~id ~name ~reportEncoding ~skipSymbolicLinks ~useRankAsPriority ~highThreshold "                \
    "~normalThreshold"

static const VrSymbol steps[] = {
    {"stash", "name! includes excludes useDefaultExcludes:bool allowEmpty:bool", VR_NEEDS_NODE, run_stash},
    {"unstash", "name!", VR_NEEDS_NODE, run_unstash},
    {"archiveArtifacts", ARTIFACTS, VR_NEEDS_NODE, run_archive_artifacts},
    {"archive", "includes! excludes", VR_NEEDS_NODE, run_archive},
    {"junit", TESTS, VR_NEEDS_NODE, run_junit},
    {"publishHTML", "target!:html", VR_NEEDS_NODE, run_publish_html},
    {"recordIssues",
     "tool:analyser tools:[analyser] enabledForFailure:bool aggregatingResults:bool failOnError:bool "
     "qualityGates:[gate] ~id ~name ~sourceCodeEncoding ~sourceCodeRetention ~sourceDirectory "
     "~sourceDirectories "
     "~skipBlames ~skipPublishingChecks ~skipPostProcessing ~publishAllIssues ~checksAnnotationScope "
     "~healthy "
     "~unhealthy ~minimumSeverity ~trendChartType ~ignoreQualityGate ~quiet",
     VR_NEEDS_NODE, run_record_issues, check_issues},
    {0},
};

static const VrSymbol builders[] = {
    {"ArtifactArchiver", ARTIFACTS, 0, run_archive_artifacts},
    {"JUnitResultArchiver", TESTS, 0, run_junit},
    {0},
};

static const VrSymbol targets[] = {
    {"HtmlPublisherTarget",
     "reportDir! reportName! includes allowMissing:bool ~reportFiles ~reportTitles ~keepAll "
     "~alwaysLinkToLastBuild ~useWrapperFileDirectly ~escapeUnderscores ~icon ~numberOfWorkers",
     VR_IS_PLAIN},
    {0},
};

static const VrSymbol analysers[] = {
    {"checkStyle", ANALYSER},
    {"pmdParser", ANALYSER},
    {"cpd", ANALYSER},
    {"spotBugs", ANALYSER},
    {"findBugs", ANALYSER},
    {"sarif", ANALYSER},
    {"esLint", ANALYSER},
    {"detekt", ANALYSER},
    {"ktLint", ANALYSER},
    {"java", "*", VR_IS_IGNORED},
    {"javaDoc", "*", VR_IS_IGNORED},
    {"mavenConsole", "*", VR_IS_IGNORED},
    {"kotlin", "*", VR_IS_IGNORED},
    {"gcc", "*", VR_IS_IGNORED},
    {"clang", "*", VR_IS_IGNORED},
    {"msBuild", "*", VR_IS_IGNORED},
    {"taskScanner", "*", VR_IS_IGNORED},
    {0},
};

static const VrSymbol gates[] = {
    {"QualityGate",
     "threshold!:int type=TOTAL unstable:bool criticality=NOTE|UNSTABLE|ERROR|FAILURE ~integerThreshold",
     VR_IS_PLAIN},
    {0},
};

const VrFamily vr_archive_symbols[] = {
    {VR_STEPS, "step", steps},
    {"builder", "build step", builders, .is_directive = true},
    {"html", "HTML target", targets, .is_directive = true},
    {"analyser", "analysis tool", analysers},
    {"gate", "quality gate", gates, .is_directive = true},
    {0},
};

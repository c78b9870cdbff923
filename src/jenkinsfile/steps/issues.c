/* recordIssues: the findings of static analysis, and the quality gates that judge them. A gate passes only if
 * every report that it should count was read. */
#include <math.h>

#include "publishers.h"

typedef struct {
    const char *name, *format;
    const char *pattern; /* where it writes by default, or NULL */
} Analyser;

typedef struct {
    int64_t findings;
    const char *gap; /* why there may be more, or NULL */
} Tally;

/* NULL for the tools whose output Varroa does not read. */
static const Analyser *find_analyser(const json_t *tool)
{
    static const Analyser analysers[] = {
        {"checkStyle", "Checkstyle", "**/checkstyle-result.xml"},
        {"pmdParser", "PMD", "**/pmd.xml"},
        {"cpd", "CPD", "**/cpd.xml"},
        {"spotBugs", "SpotBugs", "**/spotbugsXml.xml"},
        {"findBugs", "SpotBugs", "**/findbugsXml.xml"},
        {"sarif", "SARIF", "**/*.sarif"},
        {"esLint", "Checkstyle"},
        {"detekt", "Checkstyle"},
        {"ktLint", "Checkstyle"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(analysers); i++) {
        if (vr_symbol_is(tool, analysers[i].name))
            return &analysers[i];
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

static bool check_judged_tool(const json_t *tool, GError **error)
{
    const char *name = vr_json_str(tool, VR_SYMBOL);
    const Analyser *analyser = find_analyser(tool);
    if (name && !analyser)
        return vr_fail(error, VR_ERROR_INVALID,
                       "Varroa does not read the findings of %s, so it cannot judge them; remove that tool, "
                       "or " VR_ADVICE_JENKINS_CELL,
                       name);
    if (analyser && !analyser->pattern && !json_object_get(tool, "pattern"))
        return vr_fail(
            error, VR_ERROR_INVALID,
            "Varroa cannot judge the findings of %s without its report; have it write Checkstyle's "
            "format, and give that file as its pattern",
            name);
    return true;
}

static bool check_issues(const json_t *arguments, GError **error)
{
    json_auto_t *tools = list_tools(arguments);
    bool judges =
        json_array_size(json_object_get(arguments, "qualityGates")) || vr_json_bool(arguments, "failOnError");
    for (size_t i = 0; judges && i < json_array_size(tools); i++) {
        if (!check_judged_tool(json_array_get(tools, i), error))
            return false;
    }
    if (json_is_array(json_object_get(arguments, "tools")) && json_array_size(tools) == 0)
        return vr_fail(error, VR_ERROR_INVALID, "\"tools\" is empty; name at least one");
    return vr_arguments_one_of(arguments, "tool", "tools", error);
}

/* False for what is no number. An absent one is 0. */
static bool read_threshold(const json_t *gate, const char *name, double *threshold)
{
    const json_t *value = json_object_get(gate, name);
    const char *text = json_string_value(value);
    char *end = NULL;
    *threshold = text ? g_ascii_strtod(text, &end) : json_number_value(value);
    if (text)
        return end != text && !*end && isfinite(*threshold);
    return !value || json_is_number(value) || json_object_get(value, VR_UNKNOWN);
}

static bool check_gate(const json_t *gate, GError **error)
{
    double threshold;
    if (!json_object_get(gate, "threshold") && !json_object_get(gate, "integerThreshold"))
        return vr_fail(error, VR_ERROR_INVALID, "give a \"threshold\"");
    if (!read_threshold(gate, "threshold", &threshold))
        return vr_fail(error, VR_ERROR_INVALID, "\"threshold\" must be a number");
    return true;
}

/* Jenkins has two names for it. If they differ, the stricter holds. */
static double threshold_of(const json_t *gate)
{
    double real, whole = (double)vr_json_int(gate, "integerThreshold");
    read_threshold(gate, "threshold", &real);
    return real > 0 && whole > 0 ? MIN(real, whole) : MAX(real, whole);
}

/* Gives the result of the stage. */
static VrResult miss(VrFlow *flow, const json_t *gate, const char *reason)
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

/* Gives the worst result of the gates that were missed. */
static VrResult judge(VrFlow *flow, const json_t *gates, const Tally *tally)
{
    VrResult worst = VR_RESULT_UNSET;
    size_t i;
    const json_t *gate;
    json_array_foreach (gates, i, gate) {
        double threshold = threshold_of(gate);
        const char *reason = NULL;
        if (threshold <= 0)
            vr_say(flow, "A quality gate is off, because its threshold is not above 0");
        else if ((double)tally->findings >= threshold)
            reason = vr_keep(flow, "Quality gate missed: %" PRId64 " findings, with a threshold of %.10g",
                             tally->findings, threshold);
        else if (tally->gap)
            reason = vr_keep(flow, "Quality gate missed, because it cannot be judged: %s", tally->gap);
        VrResult result = reason ? miss(flow, gate, reason) : VR_RESULT_UNSET;
        worst = vr_result_worst(worst, result);
    }
    return worst;
}

/* Steals @request. */
static VrValue read_reports(VrFlow *flow, const Analyser *analyser, const char *patterns, json_t *request,
                            Tally *tally)
{
    json_auto_t *answer = NULL;
    vr_json_put_str(request, "format", analyser->format);
    vr_try(vr_flow_request(flow, "report", request, &answer));
    int64_t files = vr_json_int(answer, "files"), broken = vr_json_int(answer, "broken");
    int64_t unread = broken + vr_json_int(answer, "others");
    tally->findings = vr_json_int(answer, "findings");
    vr_say(flow, "[%s] %" PRId64 " finding(s) in %" PRId64 " file(s) that match '%s'", analyser->name,
           tally->findings, files - unread, patterns);
    if (!files)
        tally->gap = vr_keep(flow, "no file matches '%s'", patterns);
    if (unread)
        tally->gap = vr_keep(flow, "%" PRId64 " file(s) that match '%s' could not be read as %s reports",
                             unread, patterns, analyser->format);
    if (broken || (unread && unread == files))
        vr_flow_mark_result(flow, VR_RESULT_UNSTABLE, VR_RESULT_UNSTABLE, tally->gap);
    return VR_NULL;
}

VrValue vr_issues_record(VrFlow *flow, const char *name, const char *format, const char *patterns)
{
    return read_reports(flow, &(Analyser){name, format}, patterns,
                        vr_files_request(flow, patterns, NULL, true), &(Tally){0});
}

static VrValue record_tool(VrStepCall *step, const json_t *tool, Tally *tally)
{
    VrFlow *flow = step->flow;
    const Analyser *analyser = find_analyser(tool);
    const char *given = analyser ? vr_argument_text(tool, "pattern") ?: analyser->pattern : NULL;
    const char *patterns = vr_env_expand(flow, &step->context, given ?: "");
    if (!*patterns) {
        tally->gap = vr_keep(flow, "%s names no report that Varroa reads", vr_json_text(tool, VR_SYMBOL));
        vr_say(flow, "Nothing is recorded: %s", tally->gap);
        return VR_NULL;
    }
    json_t *request = vr_files_request(flow, patterns, NULL, true);
    vr_json_put_str(request, "encoding", vr_argument_text(tool, "reportEncoding"));
    if (vr_json_bool(tool, "skipSymbolicLinks"))
        vr_json_put(request, "followLinks", json_false());
    return read_reports(flow, analyser, patterns, request, tally);
}

static VrValue run_record_issues(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    if (vr_result_is_worse(vr_flow_result_seen(flow), VR_RESULT_UNSTABLE) &&
        !vr_json_bool(step->arguments, "enabledForFailure")) {
        vr_say(flow, "Skipping execution of recorder since overall result is '%s'",
               vr_result_name(vr_flow_result_seen(flow)));
        return VR_NULL;
    }
    json_auto_t *tools = list_tools(step->arguments);
    const json_t *gates = json_object_get(step->arguments, "qualityGates");
    bool aggregates = vr_json_bool(step->arguments, "aggregatingResults"), has_failed = false;
    Tally total = {0};
    for (size_t i = 0; i < json_array_size(tools); i++) {
        Tally tally = {0};
        vr_try(record_tool(step, json_array_get(tools, i), &tally));
        if (tally.gap && vr_json_bool(step->arguments, "failOnError")) {
            vr_say(flow, "ERROR: %s", tally.gap);
            vr_flow_mark_result(flow, VR_RESULT_FAILURE, VR_RESULT_FAILURE, tally.gap);
        }
        total = (Tally){total.findings + tally.findings, total.gap ?: tally.gap};
        if (!aggregates)
            has_failed |= judge(flow, gates, &tally) == VR_RESULT_FAILURE;
    }
    if (aggregates)
        has_failed = judge(flow, gates, &total) == VR_RESULT_FAILURE;
    if (has_failed && vr_json_bool(step->arguments, "stopBuild"))
        return vr_abort(flow, "Stopping the build, because a quality gate was missed");
    return VR_NULL;
}

#define ONE_LIST "all findings are shown in one list"
#define ANALYSER "pattern reportEncoding skipSymbolicLinks:bool"
#define LABELS                                                                                               \
    {                                                                                                        \
        "id name icon", ONE_LIST                                                                             \
    }
#define ANY_SEVERITY "gates count the findings of every severity"
#define UNREAD "Varroa does not read that tool's output"

static const VrSymbol steps[] = {
    {"recordIssues",
     "tool:analyser tools:[analyser] enabledForFailure:bool aggregatingResults:bool failOnError:bool "
     "qualityGates:[gate] stopBuild:bool",
     VR_NEEDS_NODE, run_record_issues, check_issues,
     VR_IGNORES({"id name icon trendChartType", ONE_LIST},
                {"sourceCodeEncoding sourceCodeRetention sourceDirectory sourceDirectories skipBlames "
                 "skipPostProcessing",
                 VR_NO_SOURCE_PAGES},
                {"skipPublishingChecks publishAllIssues checksAnnotationScope", VR_NO_CHECKS},
                {"healthy unhealthy minimumSeverity", VR_NO_HEALTH_SCORE},
                {"ignoreQualityGate skipDeltaCalculation", "findings are not compared with another build's"},
                {"quiet", "the log always says what was counted"})},
    {0},
};

static const VrSymbol analysers[] = {
    {"checkStyle", ANALYSER, VR_IGNORES(LABELS)},
    {"pmdParser", ANALYSER, VR_IGNORES(LABELS)},
    {"cpd", ANALYSER, VR_IGNORES(LABELS, {"highThreshold normalThreshold", ANY_SEVERITY})},
    {"spotBugs", ANALYSER, VR_IGNORES(LABELS, {"useRankAsPriority", ANY_SEVERITY})},
    {"findBugs", ANALYSER, VR_IGNORES(LABELS, {"useRankAsPriority", ANY_SEVERITY})},
    {"sarif", ANALYSER, VR_IGNORES(LABELS)},
    {"esLint", ANALYSER, VR_IGNORES(LABELS)},
    {"detekt", ANALYSER, VR_IGNORES(LABELS)},
    {"ktLint", ANALYSER, VR_IGNORES(LABELS)},
    {"java", "*", .ignored = UNREAD},
    {"javaDoc", "*", .ignored = UNREAD},
    {"mavenConsole", "*", .ignored = UNREAD},
    {"kotlin", "*", .ignored = UNREAD},
    {"gcc", "*", .ignored = UNREAD},
    {"clang", "*", .ignored = UNREAD},
    {"msBuild", "*", .ignored = UNREAD},
    {"taskScanner", "*", .ignored = UNREAD},
    {0},
};

static const VrSymbol gates[] = {
    {"QualityGate",
     "threshold:any integerThreshold:int type=TOTAL unstable:bool criticality=NOTE|UNSTABLE|ERROR|FAILURE",
     VR_IS_PLAIN, .check = check_gate},
    {0},
};

const VrFamily vr_issue_symbols[] = {
    {VR_STEPS, "step", steps},
    {"analyser", "analysis tool", analysers},
    {"gate", "quality gate", gates, .is_directive = true},
    {0},
};

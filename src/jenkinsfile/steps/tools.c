/* Installations that a Runner or Cloud declares. Varroa installs nothing. */
#include <string.h>

#include "publishers.h"

VrValue vr_tool_home(VrFlow *flow, const VrAgent *agent, const char *name)
{
    if (vr_map_has(agent->tools, name))
        return vr_map_get(agent->tools, name);
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < vr_map_size(agent->tools); i++)
        g_string_append_printf(known, "%s\"%s\"", i ? ", " : "",
                               vr_value_text(flow->groovy, vr_map_key_at(agent->tools, i)));
    return vr_abort(flow,
                    "the node %s has no tool named \"%s\" (it has %s); give its home under spec.tools of the "
                    "Runner or Cloud",
                    vr_value_text(flow->groovy, vr_map_get(agent->variables, "NODE_NAME")), name,
                    known->len ? known->str : "none");
}

VrValue vr_tool_use(VrFlow *flow, VrContext *context, const char *type, const char *name)
{
    static const struct {
        const char *type, *homes[2], *programs;
    } layouts[] = {
        {"maven", {"M2_HOME", "MAVEN_HOME"}, "bin"},
        {"jdk", {"JAVA_HOME"}, "bin"},
        {"gradle", {"GRADLE_HOME"}, "bin"},
        {"ant", {"ANT_HOME"}, "bin"},
        {"nodejs", {"NODEJS_HOME"}, "bin"},
        {"go", {"GOROOT"}, "bin"},
        {"dockerTool", {NULL}, "bin"},
        {"dotnetsdk", {"DOTNET_ROOT"}, "."},
        {"terraform", {"TERRAFORM_HOME"}, "."},
    };
    /* Jenkins' git installations are for its own checkouts, and change no variable. */
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        if (!vr_str_equal(layouts[i].type, type))
            continue;
        const char *home = vr_value_text(flow->groovy, vr_try(vr_tool_home(flow, &context->agent, name)));
        bool is_flat = vr_str_equal(type, "nodejs") && !context->agent.is_unix;
        for (size_t j = 0; j < G_N_ELEMENTS(layouts[i].homes) && layouts[i].homes[j]; j++)
            vr_env_set(flow, context, layouts[i].homes[j], home);
        vr_env_set(
            flow, context, "PATH+TOOL",
            vr_flow_path(flow, context, vr_keep(flow, "%s/%s", home, is_flat ? "." : layouts[i].programs)));
    }
    return VR_NULL;
}

static VrValue run_tool(VrStepCall *step)
{
    return vr_tool_home(step->flow, &step->context.agent, vr_json_text(step->arguments, "name"));
}

static VrValue use_if_given(VrStepCall *step, const char *type, const char *argument)
{
    const char *name = vr_argument_text(step->arguments, argument);
    return name ? vr_tool_use(step->flow, &step->context, type, name) : VR_NULL;
}

static VrValue run_nodejs(VrStepCall *step)
{
    vr_try(use_if_given(step, "nodejs", "nodeJSInstallationName"));
    return vr_step_body(step);
}

static VrValue run_with_ant(VrStepCall *step)
{
    vr_try(use_if_given(step, "jdk", "jdk"));
    vr_try(use_if_given(step, "ant", "installation"));
    return vr_step_body(step);
}

/* As in Jenkins, a script named mvn adds the options, and MAVEN_CONFIG takes them to a project's mvnw. */
static VrValue wrap_maven(VrStepCall *step)
{
    static const char *const paths[][2] = {
        {"mavenLocalRepo", "-Dmaven.repo.local="},
        {"mavenSettingsFilePath", "--settings "},
        {"globalMavenSettingsFilePath", "--global-settings "},
    };
    VrFlow *flow = step->flow;
    VrContext *context = &step->context;
    g_autoptr(GString) options = g_string_new("--batch-mode --show-version");
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        const char *path = vr_argument_text(step->arguments, paths[i][0]);
        if (path)
            g_string_append_printf(
                options, " %s%s", paths[i][1],
                vr_exec_quote(flow, vr_flow_path(flow, context, vr_env_expand(flow, context, path))));
    }
    bool is_unix = context->agent.is_unix;
    const char *directory = vr_step_scratch(step),
               *path = vr_exec_quote(flow, vr_env_get(flow, context, "PATH") ?: "");
    const char *file =
        vr_flow_path(flow, context, vr_keep(flow, "%s/%s", directory, is_unix ? "mvn" : "mvn.cmd"));
    const char *script =
        is_unix
            ? vr_keep(flow,
                      "#!/bin/sh\nmvn=$(PATH=%s command -v mvn) || { echo 'mvn: not found' >&2; exit 127; }\n"
                      "unset MAVEN_CONFIG\nexec \"$mvn\" %s \"$@\"\n",
                      path, options->str)
            : vr_keep(flow,
                      "@setlocal\r\n@set MAVEN_CONFIG=\r\n@for %%%%p in (%s) do @set "
                      "\"PATH=%%%%~p\"\r\n@call mvn %s %%*\r\n",
                      path, options->str);
    vr_try(vr_flow_write_file(flow, file, script, strlen(script), true));
    vr_env_set(flow, context, "MAVEN_CONFIG", options->str);
    const char *quoted = vr_exec_quote(flow, file);
    const char *prepare = vr_keep(flow, "chmod 700 %s\ntest -x %s || echo noexec", quoted, quoted);
    VrValue said =
        is_unix ? vr_try(vr_exec_quietly(flow, context, "make a program of the Maven wrapper", prepare))
                : VR_NULL;
    if (g_str_has_suffix(vr_value_text(step->groovy, said), "noexec")) {
        if (vr_argument_text(step->arguments, paths[0][0]) ||
            vr_argument_text(step->arguments, paths[1][0]) || vr_argument_text(step->arguments, paths[2][0]))
            vr_try(vr_exec_quietly(flow, context,
                                   "give Maven its options, which takes 3.9 where remoteFS is noexec",
                                   "mvn=$(command -v mvn) || exit 0\ngrep -q MAVEN_ARGS \"$mvn\""));
        vr_env_set(flow, context, "MAVEN_ARGS",
                   vr_keep(flow, "%s %s", options->str, vr_env_get(flow, context, "MAVEN_ARGS") ?: ""));
        vr_env_set(flow, context, "MVN_CMD", "mvn");
        return VR_NULL;
    }
    vr_env_set(flow, context, "PATH+MAVEN", directory);
    vr_env_set(flow, context, "MVN_CMD", file);
    return VR_NULL;
}

static const json_t *find_publisher(const json_t *arguments, const char *name)
{
    size_t i;
    const json_t *option;
    json_array_foreach (json_object_get(arguments, "options"), i, option) {
        if (vr_symbol_is(option, name))
            return option;
    }
    return NULL;
}

static bool publishes(const json_t *arguments, const char *name, bool by_default)
{
    const json_t *publisher = find_publisher(arguments, name);
    if (publisher)
        return !vr_json_bool(publisher, "disabled") && !vr_json_bool(publisher, "archiveFilesDisabled");
    return by_default && !vr_str_equal(vr_json_str(arguments, "publisherStrategy"), "EXPLICIT");
}

static VrValue publish_maven(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    json_auto_t *lenient = json_pack("{sb}", "allowEmptyResults", true);
    /* Besides Surefire and Failsafe, the Invoker and Karma plugins write such directories. */
    if (publishes(step->arguments, "junitPublisher", true))
        vr_try(vr_tests_record(flow,
                               "**/target/surefire-reports/*.xml,**/target/*-reports/TEST*.xml,**/target/"
                               "failsafe-reports/failsafe-summary.xml",
                               lenient));
    if (publishes(step->arguments, "spotbugsPublisher", false))
        vr_try(vr_issues_record(flow, "spotbugsPublisher", "SpotBugs", "**/target/spotbugsXml.xml"));
    if (publishes(step->arguments, "findbugsPublisher", false))
        vr_try(vr_issues_record(flow, "findbugsPublisher", "SpotBugs", "**/target/findbugsXml.xml"));
    if (!publishes(step->arguments, "artifactsPublisher", true))
        return VR_NULL;
    return vr_flow_request(
        flow, "archive",
        vr_files_request(flow, "**/target/*.jar,**/target/*.war,**/target/*.ear,**/target/*.hpi", NULL, true),
        NULL);
}

static VrValue provide_settings(VrStepCall *step, const char *config, const char *path)
{
    const char *id = vr_argument_text(step->arguments, config);
    if (id)
        vr_json_put_str(step->arguments, path,
                        vr_value_text(step->groovy, vr_try(vr_config_file_provide(step, id, NULL, false))));
    return VR_NULL;
}

static VrValue run_with_maven(VrStepCall *step)
{
    vr_try(use_if_given(step, "jdk", "jdk"));
    vr_try(use_if_given(step, "maven", "maven"));
    vr_try(provide_settings(step, "mavenSettingsConfig", "mavenSettingsFilePath"));
    vr_try(provide_settings(step, "globalMavenSettingsConfig", "globalMavenSettingsFilePath"));
    vr_try(wrap_maven(step));
    const char *options = vr_argument_text(step->arguments, "mavenOpts");
    if (options)
        vr_env_set(step->flow, &step->context, "MAVEN_OPTS",
                   vr_env_expand(step->flow, &step->context, options));

    VrValue outcome = vr_step_body(step);
    VrValue published = vr_is_interruption(outcome) ? VR_NULL : publish_maven(step);
    return vr_thrown(published) && !vr_thrown(outcome) ? published : outcome;
}

#define ON_NODE (VR_TAKES_BODY | VR_NEEDS_NODE)

static const VrSymbol steps[] = {
    {"tool", "name!", VR_NEEDS_NODE, run_tool,
     VR_IGNORES({"type", "a node's tools are found by name alone"})},
    {"withMaven",
     "maven jdk mavenOpts mavenLocalRepo mavenSettingsFilePath globalMavenSettingsFilePath "
     "mavenSettingsConfig globalMavenSettingsConfig "
     "publisherStrategy=IMPLICIT|EXPLICIT options:[publisher]",
     ON_NODE, run_with_maven,
     VR_IGNORES({"traceability", "Maven always shows its version"},
                {"tempBinDir", "the wrapper of mvn is always in a private directory"})},
    {"withAnt", "installation jdk", ON_NODE, run_with_ant},
    {"withGradle", "", ON_NODE, .ignored = "it only decorates Gradle's output; its block still runs"},
    {"nodejs", "nodeJSInstallationName!", ON_NODE, run_nodejs},
    {0},
};

static const VrSymbol tools[] = {
    {"maven", "name!"},
    {"jdk", "name!"},
    {"gradle", "name!"},
    {"ant", "name!"},
    {"nodejs", "name!"},
    {"go", "name!"},
    {"dockerTool", "name!"},
    {"dotnetsdk", "name!"},
    {"terraform", "name!"},
    {"git", "name!", .ignored = "it sets no variable, in Jenkins too"},
    {0},
};

#define HEALTH                                                                                               \
    {                                                                                                        \
        "healthy unHealthy thresholdLimit", VR_NO_HEALTH_SCORE                                               \
    }
#define SCOPES                                                                                               \
    "includeSnapshotVersions:bool includeReleaseVersions:bool includeScopeCompile:bool "                     \
    "includeScopeRuntime:bool includeScopeTest:bool includeScopeProvided:bool"

/* None takes "*", so that a threshold is refused by its name. */
static const VrSymbol publishers[] = {
    {"junitPublisher", "disabled:bool",
     VR_IGNORES({"ignoreAttachments keepLongStdio", VR_SAME_TEST_DETAILS},
                {"healthScaleFactor", VR_NO_HEALTH_SCORE})},
    {"artifactsPublisher", "disabled:bool archiveFilesDisabled:bool",
     VR_IGNORES({"fingerprintFilesDisabled", VR_NO_FINGERPRINTS})},
    {"findbugsPublisher", "disabled:bool", VR_IGNORES(HEALTH)},
    {"spotbugsPublisher", "disabled:bool", VR_IGNORES(HEALTH)},
    {"jacocoPublisher", "disabled:bool", .ignored = "Varroa does not measure coverage"},
    {"openTasksPublisher",
     "disabled:bool pattern excludePattern highPriorityTaskIdentifiers normalPriorityTaskIdentifiers "
     "lowPriorityTaskIdentifiers ignoreCase:bool asRegexp:bool healthy unHealthy thresholdLimit",
     .ignored = "Varroa does not look for open tasks"},
    {"dependenciesFingerprintPublisher", "disabled:bool " SCOPES, .ignored = VR_NO_FINGERPRINTS},
    {"pipelineGraphPublisher",
     "disabled:bool skipDownstreamTriggers:bool ignoreUpstreamTriggers:bool lifecycleThreshold " SCOPES,
     .ignored = "no job can be started by its Maven dependencies"},
    {0},
};

const VrFamily vr_tool_symbols[] = {
    {VR_STEPS, "step", steps},
    {"tool", "tool type", tools, .is_directive = true},
    {"publisher", "Maven publisher", publishers},
    {0},
};

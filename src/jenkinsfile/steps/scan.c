/* OWASP Dependency-Check. Varroa does not read its findings, so a threshold is refused. */
#include <string.h>

#include "jenkinsfile/flow.h"

/* The scanner's exit codes for a scan that wrote its report. */
enum {
    HAD_EXCEPTIONS = 14,
    OVER_CVSS_LIMIT = 15
};

/* In a file, so that the key is not among a process's arguments. */
static VrValue append_key(VrStepCall *step, const char *id, GString *command)
{
    VrFlow *flow = step->flow;
    json_auto_t *credential = NULL;
    vr_try(vr_credential_get(flow, id, "secret", &credential));
    const char *file =
        vr_flow_path(flow, &step->context, vr_keep(flow, "%s/nvd.properties", vr_step_scratch(step)));
    const char *text = vr_keep(flow, "nvd.api.key=%s\n", vr_json_text(credential, "secret"));
    g_string_append_printf(command, " --propertyfile %s", vr_exec_quote(flow, file));
    return vr_flow_write_file(flow, file, text, strlen(text), true);
}

static VrValue compose(VrStepCall *step, GString *command)
{
    VrFlow *flow = step->flow;
    const char *given = vr_json_text(step->arguments, "additionalArguments");
    VrValue home =
        vr_try(vr_tool_home(flow, &step->context.agent, vr_json_text(step->arguments, "odcInstallation")));
    const char *program = vr_keep(flow, "%s/bin/dependency-check.%s", vr_value_text(step->groovy, home),
                                  step->context.agent.is_unix ? "sh" : "bat");
    g_string_append(command, vr_exec_quote(flow, vr_flow_path(flow, &step->context, program)));
    VrValue name = vr_groovy_property(step->groovy, vr_global_get(flow, "currentBuild"), "fullDisplayName");
    if (!strstr(given, "--project"))
        g_string_append_printf(command, " --project %s",
                               vr_exec_quote(flow, vr_value_text(step->groovy, name)));
    if (!strstr(given, "--scan") && !strstr(given, "-s "))
        g_string_append_printf(command, " --scan %s", vr_exec_quote(flow, step->context.directory));
    if (!strstr(given, "--format") && !strstr(given, "-f "))
        g_string_append(command, " --format XML");
    vr_try(vr_exec_append_words(flow, given, command));
    const char *id = vr_argument_text(step->arguments, "nvdCredentialsId");
    return id ? append_key(step, id, command) : VR_NULL;
}

static const char *explain(int64_t status)
{
    if (status == OVER_CVSS_LIMIT)
        return "found a vulnerability that reaches --failOnCVSS";
    return status == HAD_EXCEPTIONS ? "could not analyse everything, so --failOnCVSS was not judged"
                                    : "failed";
}

static VrValue run_scan(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    g_autoptr(GString) command = g_string_new(NULL);
    vr_try(compose(step, command));
    json_t *request = vr_exec_request(flow, &step->context, command->str);
    json_object_del(request, "quiet");
    json_auto_t *answer = NULL;
    vr_try(vr_flow_request(flow, "exec", request, &answer));
    int64_t status = vr_json_int(answer, "status");
    /* After an exception, the scanner does not look at its limit. */
    bool has_limit = strstr(command->str, "failOnCVSS");
    if (status == HAD_EXCEPTIONS && !has_limit) {
        const char *warning = "Dependency-Check could not analyse everything (exit code 14)";
        vr_say(flow, "WARNING: %s", warning);
        vr_flow_mark_result(flow, VR_RESULT_UNSTABLE, VR_RESULT_UNSTABLE, warning);
        return VR_NULL;
    }
    if (status == 0)
        return VR_NULL;
    const char *reason =
        vr_keep(flow, "Dependency-Check %s (exit code %" PRId64 ")", explain(status), status);
    vr_flow_mark_result(flow, VR_RESULT_FAILURE, VR_RESULT_UNSET, reason);
    if (vr_json_bool(step->arguments, "stopBuild"))
        return vr_abort(flow, "%s", reason);
    vr_say(flow, "ERROR: %s", reason);
    return VR_NULL;
}

static VrValue run_publish(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *pattern = vr_argument_text(step->arguments, "pattern") ?: "**/dependency-check-report.xml";
    json_t *request = vr_files_request(flow, pattern, NULL, true);
    vr_json_put_str(request, "prefix", "dependency-check");
    json_auto_t *answer = NULL;
    vr_try(vr_flow_request(flow, "archive", request, &answer));
    if (vr_json_int(answer, "files"))
        return VR_NULL;
    const char *reason = vr_keep(flow, "No Dependency-Check report matches '%s'", pattern);
    vr_say(flow, "%s", reason);
    if (!vr_json_bool(step->arguments, "skipNoReportFiles"))
        vr_flow_mark_result(flow, VR_RESULT_UNSTABLE, VR_RESULT_UNSTABLE, reason);
    return VR_NULL;
}

static const VrSymbol steps[] = {
    {"dependencyCheck",
     "odcInstallation! additionalArguments nvdCredentialsId stopBuild:bool skipOnScmChange:bool=false "
     "skipOnUpstreamChange:bool=false",
     VR_NEEDS_NODE, run_scan, VR_IGNORES({"debug", "the log always shows the scanner's command"})},
    /* Only a threshold can make it stop the build. */
    {"dependencyCheckPublisher", "pattern skipNoReportFiles:bool stopBuild:bool", VR_NEEDS_NODE, run_publish},
    {0},
};

const VrFamily vr_scan_symbols[] = {{VR_STEPS, "step", steps}, {0}};

/* Steps whose settings Jenkins keeps for the whole controller. Here each is one of the team's credentials. */
#include <string.h>

#include "http.h"
#include "varroa/base/crypto.h"

#define POLL_MS 5000

struct VrAnalysis {
    const char *server, *token, *task;
};

/* A scanner leaves its task's id in a file. */
static VrValue note_analysis(VrStepCall *step, const char *server, const char *token)
{
    VrFlow *flow = step->flow;
    json_auto_t *files = NULL;
    vr_try(vr_ask(flow, "find", vr_files_request(flow, "**/report-task.txt", NULL, true), &files));
    const char *file = json_string_value(json_array_get(files, 0));
    const char *text = file ? vr_value_text(step->groovy, vr_try(vr_agent_read_text(flow, file))) : "";
    const char *task = strstr(text, "ceTaskId=");
    if (!task) {
        vr_say(flow,
               "WARN: Unable to locate 'report-task.txt' in the workspace. Did the SonarScanner succeed?");
        return VR_NULL;
    }
    task += strlen("ceTaskId=");
    flow->analysis = vr_groovy_alloc(step->groovy, sizeof *flow->analysis);
    *flow->analysis = (VrAnalysis){server, token, vr_keep(flow, "%.*s", (int)strcspn(task, "\r\n"), task)};
    return VR_NULL;
}

static VrValue run_with_sonar(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *name = vr_argument_text(step->arguments, "installationName") ?: "SonarQube";
    json_auto_t *installation = NULL, *other = NULL;
    vr_try(vr_credential_get(flow, name, "password", &installation));
    if (vr_argument_text(step->arguments, "credentialsId"))
        vr_try(vr_credential_get(flow, vr_json_text(step->arguments, "credentialsId"), "secret", &other));
    const char *url = vr_json_text(installation, "username");
    const char *server = vr_keep(flow, "%.*s", (int)strlen(url) - g_str_has_suffix(url, "/"), url);
    const char *token =
        vr_keep(flow, "%s", vr_json_str(other, "secret") ?: vr_json_text(installation, "password"));
    if (!g_str_has_prefix(server, "http"))
        return vr_abort(flow, "the credential for \"%s\" needs the SonarQube server's URL as its username",
                        name);

    /* Servers before version 10 read sonar.login. */
    json_auto_t *properties =
        json_pack("{ss ss ss}", "sonar.host.url", server, "sonar.token", token, "sonar.login", token);
    g_autofree char *text = vr_json_dump(properties, 0);
    vr_env_set(flow, &step->context, "SONAR_CONFIG_NAME", name);
    vr_env_set(flow, &step->context, "SONAR_HOST_URL", server);
    vr_env_set(flow, &step->context, "SONAR_MAVEN_GOAL", "sonar:sonar");
    vr_env_set_secret(flow, &step->context, "SONAR_AUTH_TOKEN", token);
    vr_env_set_secret(flow, &step->context, "SONARQUBE_SCANNER_PARAMS", text);
    VrValue outcome = vr_try(vr_step_body(step));
    if (!vr_json_bool(step->arguments, "envOnly"))
        vr_try(note_analysis(step, server, token));
    return outcome;
}

static VrValue ask_sonar(VrFlow *flow, const VrAnalysis *analysis, const char *route, const char *id,
                         json_t **answer)
{
    g_autofree char *escaped = g_uri_escape_string(id, NULL, FALSE);
    VrPipelineRequest request = {"GET", vr_keep(flow, "%s/api/%s%s", analysis->server, route, escaped),
                                 .login = vr_keep(flow, "%s:", analysis->token), .timeout_seconds = 60};
    VrPipelineResponse response;
    vr_try(vr_pipeline_fetch(flow, &request, &response));
    *answer = response.status == 200 ? json_loads(response.content, 0, NULL) : NULL;
    return *answer ? VR_NULL
                   : vr_abort(flow, "SonarQube answered %s with status %d: %.200s", request.url,
                              response.status, response.content);
}

/* Gives the id of the analysis. Jenkins is told by a webhook; this asks. */
static VrValue await_task(VrFlow *flow, const VrAnalysis *analysis)
{
    for (;;) {
        json_auto_t *answer = NULL;
        vr_try(ask_sonar(flow, analysis, "ce/task?id=", analysis->task, &answer));
        const char *status = vr_json_text(answer, "task.status");
        if (vr_str_equal(status, "SUCCESS"))
            return vr_value_string(flow->groovy, vr_json_text(answer, "task.analysisId"));
        if (!vr_str_equal(status, "PENDING") && !vr_str_equal(status, "IN_PROGRESS"))
            return vr_throw(flow->groovy, "IllegalStateException", "SonarQube analysis '%s' failed: %s",
                            analysis->task, status);
        vr_try(vr_ask(flow, "sleep", json_pack("{si}", "ms", POLL_MS), NULL));
    }
}

static VrValue run_wait_for_gate(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    if (!flow->analysis)
        return vr_throw(step->groovy, "IllegalStateException",
                        "there is no SonarQube analysis to wait for; run one inside withSonarQubeEnv first");
    VrAnalysis analysis = *flow->analysis;
    json_auto_t *credential = NULL, *answer = NULL;
    if (vr_argument_text(step->arguments, "credentialsId"))
        vr_try(
            vr_credential_get(flow, vr_json_text(step->arguments, "credentialsId"), "secret", &credential));
    analysis.token = vr_json_str(credential, "secret") ?: analysis.token;
    const char *id = vr_value_text(step->groovy, vr_try(await_task(flow, &analysis)));
    vr_try(ask_sonar(flow, &analysis, "qualitygates/project_status?analysisId=", id, &answer));
    const char *status = vr_json_text(answer, "projectStatus.status");
    vr_say(flow, "SonarQube task '%s' completed. Quality gate is '%s'", analysis.task, status);
    if (vr_json_bool(step->arguments, "abortPipeline") && !vr_str_equal(status, "OK"))
        return vr_abort(flow, "Pipeline aborted due to quality gate failure: %s", status);
    return vr_record_new(flow, "QGStatus", json_pack("{ss}", "status", status));
}

VrValue vr_config_file_provide(VrStepCall *step, const char *id, const char *target, bool expands)
{
    VrFlow *flow = step->flow;
    json_auto_t *credential = NULL;
    vr_try(vr_credential_get(flow, id, "file", &credential));
    g_autoptr(GBytes) bytes = vr_base64_decode(vr_json_text(credential, "file")) ?: g_bytes_new(NULL, 0);
    size_t length;
    const char *content = g_bytes_get_data(bytes, &length) ?: "";
    if (expands) {
        content = vr_env_expand(flow, &step->context, vr_keep(flow, "%.*s", (int)length, content));
        length = strlen(content);
    }
    const char *path =
        vr_agent_path(flow, &step->context,
                      target ? vr_env_expand(flow, &step->context, target)
                             : vr_keep(flow, "%s/config-%u", vr_step_scratch(step), ++flow->temporary_count));
    vr_try(vr_agent_write(flow, path, content, length, !target));
    return vr_value_string(step->groovy, path);
}

static VrValue run_config_files(VrStepCall *step)
{
    size_t i;
    const json_t *file;
    json_array_foreach (json_object_get(step->arguments, "managedFiles"), i, file) {
        VrValue path = vr_try(vr_config_file_provide(step, vr_json_text(file, "fileId"),
                                                     vr_argument_text(file, "targetLocation"),
                                                     vr_json_bool(file, "replaceTokens")));
        if (vr_argument_text(file, "variable"))
            vr_env_set(step->flow, &step->context, vr_json_text(file, "variable"),
                       vr_value_text(step->groovy, path));
    }
    return vr_step_body(step);
}

static VrValue run_with_aws(VrStepCall *step)
{
    static const char *const variables[][2] = {
        {"region", "AWS_DEFAULT_REGION"},    {"region", "AWS_REGION"},
        {"profile", "AWS_DEFAULT_PROFILE"},  {"profile", "AWS_PROFILE"},
        {"endpointUrl", "AWS_ENDPOINT_URL"},
    };
    VrFlow *flow = step->flow;
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        if (vr_argument_text(step->arguments, variables[i][0]))
            vr_env_set(flow, &step->context, variables[i][1], vr_json_text(step->arguments, variables[i][0]));
    if (vr_argument_text(step->arguments, "credentials")) {
        json_auto_t *credential = NULL;
        vr_try(
            vr_credential_get(flow, vr_json_text(step->arguments, "credentials"), "password", &credential));
        vr_env_set(flow, &step->context, "AWS_ACCESS_KEY_ID", vr_json_text(credential, "username"));
        vr_env_set_secret(flow, &step->context, "AWS_SECRET_ACCESS_KEY",
                          vr_json_text(credential, "password"));
    }
    return vr_step_body(step);
}

static const VrSymbol steps[] = {
    {"withSonarQubeEnv", "installationName credentialsId envOnly:bool", VR_TAKES_BODY | VR_NEEDS_NODE,
     run_with_sonar},
    {"waitForQualityGate", "abortPipeline:bool credentialsId ~webhookSecretId", 0, run_wait_for_gate},
    {"configFileProvider", "managedFiles!:[config-file]", VR_TAKES_BODY | VR_NEEDS_NODE, run_config_files},
    {"withAWS", "credentials region profile endpointUrl", VR_TAKES_BODY | VR_IS_OPTION, run_with_aws},
    {0},
};

static const VrSymbol files[] = {{"configFile", "fileId! variable targetLocation replaceTokens:bool"}, {0}};

const VrFamily vr_service_symbols[] = {
    {VR_STEPS, "step", steps}, {"config-file", "configuration file", files}, {0}};
